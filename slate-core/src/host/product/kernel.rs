//! The microkernel of gemm.

use pulp::Simd;

use crate::scalar::simd::{Lanes, Vector, zeros};

/// A register tile of `N` columns, each of `V` SIMD vectors.
pub(super) type Tile<R, S, const V: usize, const N: usize> = [[Vector<R, S>; V]; N];

/// Returns the product of a packed sliver of A with `N` columns of B. Consecutive elements of a column of B lie `STEP`
/// apart.
///
/// # Safety
/// The sliver has `depth` columns, and each column of B has `depth` elements.
#[inline(always)]
pub(super) unsafe fn product<R: Lanes, S: Simd, const V: usize, const N: usize, const STEP: usize>(
    simd: S,
    depth: usize,
    a: *const R,
    b: [*const R; N],
) -> Tile<R, S, V, N> {
    const UNROLLED: usize = 4;
    let a = a.cast::<[Vector<R, S>; V]>();
    let mut sums = [[zeros::<R, S>(); V]; N];
    // SAFETY: every index is less than `depth`, which the caller guarantees is the length of both operands.
    unsafe {
        // A pointer is advanced because, with an index, the compiler computes each address on an execution port that
        // the multiply-adds need.
        let mut columns = a;
        for group in 0..depth / UNROLLED {
            for k in 0..UNROLLED {
                add_term(simd, columns.add(k), b, (group * UNROLLED + k) * STEP, &mut sums);
            }
            columns = columns.add(UNROLLED);
        }
        for k in depth / UNROLLED * UNROLLED..depth {
            add_term(simd, a.add(k), b, k * STEP, &mut sums);
        }
    }
    sums
}

#[inline(always)]
unsafe fn add_term<R: Lanes, S: Simd, const V: usize, const N: usize>(
    simd: S,
    column: *const [Vector<R, S>; V],
    b: [*const R; N],
    offset: usize,
    sums: &mut Tile<R, S, V, N>,
) {
    // SAFETY: the caller passes a column within the sliver of A.
    let column = unsafe { column.read_unaligned() };
    for j in 0..N {
        // SAFETY: the caller passes an `offset` within the columns of B.
        let factor = R::splat(simd, unsafe { *b[j].add(offset) });
        for v in 0..V {
            sums[j][v] = R::fma(simd, factor, column[v], sums[j][v]);
        }
    }
}

/// Stores the tile at `out`, with leading dimension `ld`.
///
/// # Safety
/// The destination is valid for the whole tile, and no other thread uses it.
#[inline(always)]
pub(super) unsafe fn store<R: Lanes, S: Simd, const V: usize, const N: usize>(
    tile: Tile<R, S, V, N>,
    out: *mut R,
    ld: usize,
) {
    for (j, column) in tile.into_iter().enumerate() {
        // SAFETY: the caller guarantees that this thread may write the tile's columns at `out`.
        unsafe { out.add(j * ld).cast::<[Vector<R, S>; V]>().write_unaligned(column) };
    }
}

/// Adds `alpha` times the tile to the columns at `out`, with leading dimension `ld`.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub(super) unsafe fn add<R: Lanes, S: Simd, const V: usize, const N: usize>(
    simd: S,
    alpha: R,
    tile: Tile<R, S, V, N>,
    out: *mut R,
    ld: usize,
) {
    for (j, column) in tile.into_iter().enumerate() {
        for (v, sum) in column.into_iter().enumerate() {
            // SAFETY: the caller guarantees that this thread may write the tile's columns at `out`.
            unsafe {
                let to = out.add(j * ld).cast::<Vector<R, S>>().add(v);
                to.write_unaligned(R::fma(simd, R::splat(simd, alpha), sum, to.read_unaligned()));
            }
        }
    }
}
