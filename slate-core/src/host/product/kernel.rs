//! The innermost loop of gemm.

use pulp::Simd;

use crate::scalar::simd::{Lanes, Vector, zeros};

/// Sets a tile of `V` vectors by `N` columns, which start `ld` apart, to the product of two packed slivers.
///
/// # Safety
/// The slivers are `depth` long, and the tile is the calling thread's.
#[inline(always)]
pub(super) unsafe fn tile<R: Lanes, S: Simd, const V: usize, const N: usize>(
    simd: S,
    depth: usize,
    [a, b]: [*const R; 2],
    out: *mut R,
    ld: usize,
) {
    const UNROLLED: usize = 4;
    let (a, b) = (a.cast::<[Vector<R, S>; V]>(), b.cast::<[R; N]>());
    let mut sums = [[zeros::<R, S>(); V]; N];
    // SAFETY: passed on to the caller.
    unsafe {
        for group in 0..depth / UNROLLED {
            for k in 0..UNROLLED {
                add_term(simd, a.add(group * UNROLLED + k).read_unaligned(), &*b.add(group * UNROLLED + k), &mut sums);
            }
        }
        for k in depth / UNROLLED * UNROLLED..depth {
            add_term(simd, a.add(k).read_unaligned(), &*b.add(k), &mut sums);
        }
        for (j, sums) in sums.into_iter().enumerate() {
            out.add(j * ld).cast::<[Vector<R, S>; V]>().write_unaligned(sums);
        }
    }
}

#[inline(always)]
fn add_term<R: Lanes, S: Simd, const V: usize, const N: usize>(
    simd: S,
    column: [Vector<R, S>; V],
    row: &[R; N],
    sums: &mut [[Vector<R, S>; V]; N],
) {
    for j in 0..N {
        let factor = R::splat(simd, row[j]);
        for v in 0..V {
            sums[j][v] = R::fma(simd, factor, column[v], sums[j][v]);
        }
    }
}
