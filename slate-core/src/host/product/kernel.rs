//! The microkernel of gemm, and its loop down the slivers of A.

use std::array::from_fn;

use pulp::Simd;

use super::prefetch::{Prefetcher, Stretch};
use crate::scalar::Scalar;
use crate::scalar::simd::{LINE, Lanes, Vector, compiled_for, has_many_registers, prefetch_line, width, zeros};

/// The number of terms in one turn of the microkernel's loop.
pub(super) const UNROLLED: usize = 4;

/// A register tile of `N` columns, each of `V` SIMD vectors.
type Tile<R, S, const V: usize, const N: usize> = [[Vector<R, S>; V]; N];

/// The shape of the register tile, which fills three quarters of the registers.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub rows: usize,
    pub cols: usize,
}

impl Shape {
    pub const fn of<R: Lanes, S: Simd>() -> Self {
        match width::<R, S>() {
            // A complex element takes two rows, so their number must be even.
            1 => Self { rows: 4, cols: 8 },
            lanes if has_many_registers::<R, S>() => Self { rows: 3 * lanes, cols: 8 },
            lanes => Self { rows: 2 * lanes, cols: 6 },
        }
    }
}

/// One sliver of B.
#[derive(Clone, Copy)]
pub(super) enum Sliver<R> {
    Packed(*const R),
    /// The first of `cols` columns, in B's own storage.
    InPlace {
        first: *const R,
        ld: usize,
        cols: usize,
    },
}

/// The real product `out = alpha a b + beta out`, in `count` whole tiles that lie one below the other.
#[derive(Clone, Copy)]
pub(super) struct Tiles<R> {
    pub count: usize,
    pub depth: usize,
    pub alpha: R,
    /// The first sliver of A, and the distance to the next one.
    pub a: (*const R, usize),
    pub b: Sliver<R>,
    pub beta: R,
    /// The first element of the result, and its leading dimension.
    pub out: (*mut R, usize),
    /// The first element and the leading dimension of an array to prefetch, which has the result's shape.
    pub upcoming: (*const R, usize),
}

impl<R: Scalar> Tiles<R> {
    /// Computes the tiles. This is a function of its own, so that the callers' variables leave it all registers.
    ///
    /// # Safety
    /// The slivers have `depth` terms, the result is valid for all tiles, and no other thread uses it.
    #[inline(never)]
    pub unsafe fn run<S: Simd>(&self, simd: S, prefetcher: &mut Prefetcher) {
        compiled_for(
            simd,
            #[inline(always)]
            // SAFETY: the caller's guarantees are passed on.
            || unsafe {
                if const { width::<R, S>() == 1 } {
                    self.of_shape::<S, 4, 8>(simd, prefetcher)
                } else if const { has_many_registers::<R, S>() } {
                    self.of_shape::<S, 3, 8>(simd, prefetcher)
                } else {
                    self.of_shape::<S, 2, 6>(simd, prefetcher)
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn of_shape<S: Simd, const V: usize, const N: usize>(&self, simd: S, prefetcher: &mut Prefetcher) {
        // SAFETY: the caller's guarantees are passed on. A short sliver repeats its last column.
        unsafe {
            match self.b {
                Sliver::Packed(first) => self.each::<S, V, N, N>(simd, from_fn(|j| first.add(j)), prefetcher),
                Sliver::InPlace { first, ld, cols } => {
                    self.each::<S, V, N, 1>(simd, from_fn(|j| first.add(j.min(cols - 1) * ld)), prefetcher)
                }
            }
        }
    }

    /// Consecutive elements of a column of `b` lie `STEP` apart.
    #[inline(always)]
    unsafe fn each<S: Simd, const V: usize, const N: usize, const STEP: usize>(
        &self,
        simd: S,
        b: [*const R; N],
        prefetcher: &mut Prefetcher,
    ) {
        let rows = V * width::<R, S>();
        for tile in 0..self.count {
            let mut column = self.upcoming.0.wrapping_add(tile * rows);
            for _ in 0..N {
                (0..=rows * size_of::<R>() / LINE)
                    .for_each(|line| prefetch_line(column.wrapping_byte_add(line * LINE)));
                column = column.wrapping_add(self.upcoming.1);
            }
            // SAFETY: the caller guarantees the operands and the result for `count` tiles.
            unsafe {
                let a = self.a.0.add(tile * self.a.1);
                let sums = product::<R, S, V, N, STEP>(simd, self.depth, a, b, prefetcher.next_stretch());
                let out = (self.out.0.add(tile * rows), self.out.1);
                let zero = zeros::<R, S>();
                let [alpha, beta] = [R::splat(simd, self.alpha), R::splat(simd, self.beta)];
                if self.beta.is_one() {
                    update::<R, S, V, N>(
                        sums,
                        out,
                        #[inline(always)]
                        |sum, old| R::fma(simd, alpha, sum, old.read_unaligned()),
                    );
                } else if self.beta.is_zero() {
                    update::<R, S, V, N>(
                        sums,
                        out,
                        #[inline(always)]
                        |sum, _| R::fma(simd, alpha, sum, zero),
                    );
                } else {
                    update::<R, S, V, N>(
                        sums,
                        out,
                        #[inline(always)]
                        |sum, old| R::fma(simd, alpha, sum, R::fma(simd, beta, old.read_unaligned(), zero)),
                    );
                }
            }
        }
    }
}

/// Returns the product of a packed sliver of A with `N` columns of B.
///
/// # Safety
/// The sliver has `depth` columns, and each column of B has `depth` elements.
#[inline(always)]
unsafe fn product<R: Lanes, S: Simd, const V: usize, const N: usize, const STEP: usize>(
    simd: S,
    depth: usize,
    a: *const R,
    b: [*const R; N],
    mut ahead: Stretch,
) -> Tile<R, S, V, N> {
    let a = a.cast::<[Vector<R, S>; V]>();
    let mut sums = [[zeros::<R, S>(); V]; N];
    // SAFETY: every index is less than `depth`, which the caller guarantees is the length of both operands.
    unsafe {
        // A pointer is advanced because, with an index, the compiler computes each address on an execution port that
        // the multiply-adds need.
        let mut columns = a;
        for group in 0..depth / UNROLLED {
            ahead.step();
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

/// Sets each vector of the array at `out` to `value(sum, its address)`.
///
/// # Safety
/// The destination is valid for the whole tile, and no other thread uses it.
#[inline(always)]
unsafe fn update<R: Lanes, S: Simd, const V: usize, const N: usize>(
    sums: Tile<R, S, V, N>,
    (mut out, ld): (*mut R, usize),
    value: impl Fn(Vector<R, S>, *mut Vector<R, S>) -> Vector<R, S>,
) {
    for column in sums {
        for (v, sum) in column.into_iter().enumerate() {
            let to = out.cast::<Vector<R, S>>().wrapping_add(v);
            // SAFETY: the caller guarantees that this thread may write the tile's columns at `out`.
            unsafe { to.write_unaligned(value(sum, to)) };
        }
        out = out.wrapping_add(ld);
    }
}
