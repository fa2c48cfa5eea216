//! The microkernel of the back-transformation through the band. It applies real rank-4 updates to rows that are three
//! SIMD vectors wide. The 4 x 3 vectors of an update's `yᵀ rows` stay in registers.

use pulp::Simd;

use crate::scalar::simd::{Lanes, Vector, has_many_registers, zeros};

/// The number of SIMD vectors in a row of a stripe.
pub(super) const VECTORS: usize = 3;

/// The rank of an update.
pub(super) const RANK: usize = 4;

pub(super) type Row<R, S> = [Vector<R, S>; VECTORS];

/// The product `yᵀ rows` of one update.
type Projection<R, S> = [Row<R, S>; RANK];

/// Applies a sequence of updates `rows += v (yᵀ rows)`, from the last to the first.
///
/// For each update, `coefficients` holds `window` rows of y and then `window` rows of v. Update u acts on the `window`
/// rows from `RANK * u` on, clipped to the end of `rows`. `prefetch` is called with u before each update.
#[inline(always)]
pub(super) fn rank_updates<R: Lanes, S: Simd>(
    simd: S,
    coefficients: &[[R; RANK]],
    window: usize,
    rows: &mut [Row<R, S>],
    prefetch: impl Fn(usize),
) {
    let count = (coefficients.len() / (2 * window)).min(rows.len().div_ceil(RANK));
    let y = |u: usize| &coefficients[2 * u * window..][..window];
    let v = |u: usize| &coefficients[(2 * u + 1) * window..][..window];
    let mut ready = None;
    for u in (0..count).rev() {
        prefetch(u);
        let top = RANK * u;
        let end = rows.len().min(top + window);
        let projection = match ready {
            Some(projection) => projection,
            None => project::<R, S>(simd, y(u), &rows[top..end]),
        };
        let mut done = 0;
        if const { has_many_registers::<R, S>() } && u > 0 {
            // There are enough registers for the next update's projection too. It accumulates each row as soon as that
            // row has been updated.
            let mut next = project::<R, S>(simd, y(u - 1), &rows[top - RANK..top]);
            done = (end - top).min(window - RANK);
            for ((row, v), y) in rows[top..top + done].iter_mut().zip(v(u)).zip(&y(u - 1)[RANK..]) {
                *row = updated::<R, S>(simd, *row, v, &projection);
                add_row::<R, S>(simd, y, *row, &mut next);
            }
            ready = Some(next);
        } else {
            ready = None;
        }
        for (row, v) in rows[top + done..end].iter_mut().zip(&v(u)[done..]) {
            *row = updated::<R, S>(simd, *row, v, &projection);
        }
    }
}

#[inline(always)]
fn updated<R: Lanes, S: Simd>(simd: S, mut row: Row<R, S>, v: &[R; RANK], projection: &Projection<R, S>) -> Row<R, S> {
    for (product, &v) in projection.iter().zip(v) {
        let v = R::splat(simd, v);
        for (sum, &w) in row.iter_mut().zip(product) {
            *sum = R::fma(simd, v, w, *sum);
        }
    }
    row
}

#[inline(always)]
fn add_row<R: Lanes, S: Simd>(simd: S, y: &[R; RANK], row: Row<R, S>, projection: &mut Projection<R, S>) {
    for (product, &y) in projection.iter_mut().zip(y) {
        let y = R::splat(simd, y);
        for (sum, z) in product.iter_mut().zip(row) {
            *sum = R::fma(simd, y, z, *sum);
        }
    }
}

#[inline(always)]
fn project<R: Lanes, S: Simd>(simd: S, y: &[[R; RANK]], rows: &[Row<R, S>]) -> Projection<R, S> {
    let mut products = [[zeros::<R, S>(); VECTORS]; RANK];
    #[cfg(target_arch = "x86_64")]
    if size_of::<Vector<R, S>>() == 32 && !rows.is_empty() {
        let y = &y[..rows.len()];
        // SAFETY: only AVX2 has vectors of that size, and the lengths are equal and not zero.
        unsafe { project_with_avx2(y, rows.as_ptr().cast(), products.as_mut_ptr().cast()) };
        return products;
    }
    for (&row, y) in rows.iter().zip(y) {
        add_row::<R, S>(simd, y, row, &mut products);
    }
    products
}

/// The loop of `project` in assembly. That loop needs all 16 of AVX2's registers, and the compiler spills one of the
/// sums, which halves the speed.
///
/// # Safety
/// The processor has AVX2 and FMA. `y` is not empty, `rows` has as many rows as `y`, and `products` has space for four
/// rows.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn project_with_avx2<R>(y: &[[R; RANK]], rows: *const u8, products: *mut u8) {
    macro_rules! kernel {
        ($precision:literal) => {
            kernel!($precision, [0: 0 1 2] [1: 3 4 5] [2: 6 7 8] [3: 9 10 11])
        };
        ($p:literal, $([$k:literal: $first:literal $second:literal $third:literal])+) => {
            kernel!($p, $([$k: $first 12, $second 13, $third 14])+)
        };
        ($p:literal, $([$k:literal: $($sum:literal $z:literal),+])+) => {
            std::arch::asm!(
                $($(concat!("vxorps xmm", $sum, ", xmm", $sum, ", xmm", $sum),)+)+
                ".p2align 5",
                "2:",
                "vmovups ymm12, [{rows}]",
                "vmovups ymm13, [{rows} + 32]",
                "vmovups ymm14, [{rows} + 64]",
                $(
                    concat!("vbroadcasts", $p, " ymm15, [{y} + {size} * ", $k, "]"),
                    $(concat!("vfmadd231p", $p, " ymm", $sum, ", ymm15, ymm", $z),)+
                )+
                "add {rows}, 96",
                "add {y}, {size} * 4",
                "dec {count}",
                "jnz 2b",
                $($(concat!("vmovups [{products} + 32 * ", $sum, "], ymm", $sum),)+)+
                rows = inout(reg) rows => _,
                y = inout(reg) y.as_ptr() => _,
                count = inout(reg) y.len() => _,
                products = in(reg) products,
                size = const size_of::<R>(),
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
                out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                options(nostack),
            )
        };
    }
    // SAFETY: the caller guarantees AVX2 and FMA, and the lengths of the three arrays.
    unsafe { if size_of::<R>() == 4 { kernel!("s") } else { kernel!("d") } }
}
