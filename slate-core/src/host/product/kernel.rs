//! The innermost loop of gemm.

use pulp::Simd;

use crate::scalar::simd::{Lanes, Vector, zeros};

/// A tile of `N` columns of `V` vectors.
pub(super) type Tile<R, S, const V: usize, const N: usize> = [[Vector<R, S>; V]; N];

/// The product of a packed sliver of A with `N` columns of B, whose elements lie `STEP` apart.
///
/// # Safety
/// The sliver and the columns are `depth` long.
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
    // SAFETY: passed on to the caller.
    unsafe {
        // With an index instead, the compiler works out each address on a port that the multiply-adds need.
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
    // SAFETY: passed on to the caller.
    let column = unsafe { column.read_unaligned() };
    for j in 0..N {
        // SAFETY: as above.
        let factor = R::splat(simd, unsafe { *b[j].add(offset) });
        for v in 0..V {
            sums[j][v] = R::fma(simd, factor, column[v], sums[j][v]);
        }
    }
}

/// Sets the columns at `out`, which start `ld` apart, to the tile.
///
/// # Safety
/// They are the calling thread's.
#[inline(always)]
pub(super) unsafe fn store<R: Lanes, S: Simd, const V: usize, const N: usize>(
    tile: Tile<R, S, V, N>,
    out: *mut R,
    ld: usize,
) {
    for (j, column) in tile.into_iter().enumerate() {
        // SAFETY: passed on to the caller.
        unsafe { out.add(j * ld).cast::<[Vector<R, S>; V]>().write_unaligned(column) };
    }
}

/// Adds `alpha` times the tile to such columns.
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
            // SAFETY: passed on to the caller.
            unsafe {
                let to = out.add(j * ld).cast::<Vector<R, S>>().add(v);
                to.write_unaligned(R::fma(simd, R::splat(simd, alpha), sum, to.read_unaligned()));
            }
        }
    }
}
