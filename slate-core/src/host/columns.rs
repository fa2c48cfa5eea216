//! Level-2 kernels that process `C` adjacent columns at once, so that the columns share each load from the vectors.
//!
//! The length of the vectors that a kernel is given determines how many rows it covers.

use std::array::from_fn;

use std::ops::Range;

use pulp::Simd;

use crate::layout::Block;
use crate::scalar::Scalar;
use crate::scalar::simd::{LINE, Vector, prefetch_line, vectors, vectors_mut, width, zeros};
use crate::tuning::host::PREFETCH_BYTES;

/// A pointer to `C` columns of a matrix A, whose first elements lie `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Columns<T, S, const C: usize> {
    simd: S,
    top: *mut T,
    stride: usize,
}

impl<T: Scalar, S: Simd, const C: usize> Columns<T, S, C> {
    /// # Safety
    /// The columns are as long as the vectors that will be passed, and do not overlap those vectors. This thread may
    /// read the columns, and may write them if it calls `update`.
    #[inline(always)]
    pub unsafe fn new(simd: S, top: *mut T, stride: usize) -> Self {
        Self { simd, top, stride }
    }

    #[inline(always)]
    fn element(self, i: usize, c: usize) -> *mut T {
        self.top.wrapping_add(i + c * self.stride)
    }

    #[inline(always)]
    fn load(self, vector: usize, c: usize) -> Vector<T, S> {
        // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as long as the
        // vectors.
        unsafe { self.element(vector * width::<T, S>(), c).cast::<Vector<T, S>>().read_unaligned() }
    }

    #[inline(always)]
    fn splat(self, factors: [T; C]) -> [Vector<T, S>; C] {
        let mut splats = [zeros::<T, S>(); C];
        for c in 0..C {
            splats[c] = T::splat(self.simd, factors[c]);
        }
        splats
    }

    /// Returns `xᴴ A`.
    #[inline(always)]
    pub fn dots(self, x: &[T]) -> [T; C] {
        let (head, tail) = vectors::<T, S>(self.simd, x);
        // Two sets of sums hide the latency of the multiply-add.
        let mut sums = [[zeros::<T, S>(); C]; 2];
        let (pairs, odd) = head.as_chunks::<2>();
        for (i, pair) in pairs.iter().enumerate() {
            for (half, sums) in sums.iter_mut().enumerate() {
                for (c, sum) in sums.iter_mut().enumerate() {
                    *sum = T::conj_fma(self.simd, pair[half], self.load(2 * i + half, c), *sum);
                }
            }
        }
        let one = T::splat(self.simd, T::one());
        let mut totals = [T::zero(); C];
        for (c, total) in totals.iter_mut().enumerate() {
            if let [last] = *odd {
                sums[1][c] = T::conj_fma(self.simd, last, self.load(head.len() - 1, c), sums[1][c]);
            }
            *total = T::lane_sum(self.simd, T::fma(self.simd, one, sums[0][c], sums[1][c]));
            for (i, x) in (x.len() - tail.len()..).zip(tail) {
                // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as
                // long as the vectors.
                *total += x.conjugate() * unsafe { *self.element(i, c) };
            }
        }
        totals
    }

    /// `y += A factors`.
    #[inline(always)]
    pub fn accumulate(self, factors: [T; C], y: &mut [T]) {
        let splats = self.splat(factors);
        let len = y.len();
        let (head, tail) = vectors_mut::<T, S>(self.simd, y);
        for (i, y) in head.iter_mut().enumerate() {
            let mut sum = *y;
            for (c, &factor) in splats.iter().enumerate() {
                sum = T::fma(self.simd, factor, self.load(i, c), sum);
            }
            *y = sum;
        }
        for (i, y) in (len - tail.len()..).zip(tail) {
            // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as long as
            // the vectors.
            (0..C).for_each(|c| *y += factors[c] * unsafe { *self.element(i, c) });
        }
    }

    /// Does [`Self::accumulate`] and [`Self::dots`] in one pass over the columns, with prefetching. Near the end, it
    /// prefetches the top of the columns at `next`, which have the same stride.
    #[inline(always)]
    pub fn accumulate_and_dots(self, factors: [T; C], y: &mut [T], x: &[T], next: *const T) -> [T; C] {
        // Software prefetching helps because the hardware prefetcher restarts at each page boundary.
        let ahead = (PREFETCH_BYTES / size_of::<T>()).min(y.len());
        let splats = self.splat(factors);
        let len = y.len();
        let (head, tail) = vectors_mut::<T, S>(self.simd, y);
        let mut sums = [zeros::<T, S>(); C];
        for (i, (y, &x)) in head.iter_mut().zip(vectors::<T, S>(self.simd, x).0).enumerate() {
            if (i * size_of::<Vector<T, S>>()).is_multiple_of(LINE) {
                let row = i * width::<T, S>() + ahead;
                let coming = if row < len { self.element(row, 0).cast_const() } else { next.wrapping_add(row - len) };
                (0..C).for_each(|c| prefetch_line(coming.wrapping_add(c * self.stride)));
            }
            let mut sum = *y;
            for c in 0..C {
                let element = self.load(i, c);
                sum = T::fma(self.simd, splats[c], element, sum);
                sums[c] = T::conj_fma(self.simd, x, element, sums[c]);
            }
            *y = sum;
        }
        let mut totals = [T::zero(); C];
        for c in 0..C {
            totals[c] = T::lane_sum(self.simd, sums[c]);
            for (i, y) in (len - tail.len()..).zip(&mut *tail) {
                // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as
                // long as the vectors.
                let element = unsafe { *self.element(i, c) };
                *y += factors[c] * element;
                totals[c] += x[i].conjugate() * element;
            }
        }
        totals
    }

    /// `A += Σ xs[r] factors[r]ᵀ`.
    #[inline(always)]
    pub fn update<const R: usize>(self, xs: [&[T]; R], factors: [[T; C]; R]) {
        let len = xs[0].len();
        let heads: [&[Vector<T, S>]; R] = from_fn(|r| vectors::<T, S>(self.simd, &xs[r][..len]).0);
        let mut splats = [[zeros::<T, S>(); C]; R];
        for r in 0..R {
            splats[r] = self.splat(factors[r]);
        }
        let whole = len / width::<T, S>();
        #[expect(clippy::needless_range_loop, reason = "it indexes each of the heads")]
        for i in 0..whole {
            let xs: [Vector<T, S>; R] = from_fn(|r| heads[r][i]);
            for c in 0..C {
                let mut sum = self.load(i, c);
                for (&x, splats) in xs.iter().zip(&splats) {
                    sum = T::fma(self.simd, splats[c], x, sum);
                }
                // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as
                // long as the vectors.
                unsafe { self.element(i * width::<T, S>(), c).cast::<Vector<T, S>>().write_unaligned(sum) };
            }
        }
        for i in whole * width::<T, S>()..len {
            for (x, factors) in xs.iter().zip(&factors) {
                for (c, &factor) in factors.iter().enumerate() {
                    // SAFETY: the caller of `new` guaranteed that this thread may use the columns, and that they are as
                    // long as the vectors.
                    unsafe { *self.element(i, c) += factor * x[i] };
                }
            }
        }
    }
}

/// `xᴴ y`.
#[inline(always)]
pub(super) fn dot<T: Scalar, S: Simd>(simd: S, x: &[T], y: &[T]) -> T {
    assert_eq!(x.len(), y.len());
    // SAFETY: `y` is one column of the right length, and is only read.
    unsafe { Columns::<T, S, 1>::new(simd, y.as_ptr().cast_mut(), 0) }.dots(x)[0]
}

/// `y += alpha x`.
#[inline(always)]
pub(super) fn axpy<T: Scalar, S: Simd>(simd: S, alpha: T, x: &[T], y: &mut [T]) {
    assert_eq!(x.len(), y.len());
    // SAFETY: `y` is one column of the right length.
    unsafe { Columns::<T, S, 1>::new(simd, y.as_mut_ptr(), 0) }.update([x], [[alpha]]);
}

/// Runs `$body` for each group of columns in `$range`. In the body, `$j` is the group's first column and the constant
/// `$C` is its size. Groups have `$group` columns, and the leftover columns go one at a time.
macro_rules! by_groups {
    ($group:expr, $range:expr, |$j:ident, $C:ident| $body:expr) => {{
        let std::ops::Range { start: mut $j, end } = $range;
        while $j + $group <= end {
            const $C: usize = $group;
            $body;
            $j += $group;
        }
        while $j < end {
            const $C: usize = 1;
            $body;
            $j += 1;
        }
    }};
}
pub(super) use by_groups;

/// Subtracts `factor(j)` times column j of `a` from `y`, for each j in `cols`.
///
/// # Safety
/// `a` is in host memory, is not a transposed or conjugated view, and has as many rows as `y`. The columns `cols` do
/// not overlap `y`.
#[inline(always)]
pub(super) unsafe fn subtract<T: Scalar, S: Simd>(
    simd: S,
    y: &mut [T],
    a: Block<T>,
    cols: Range<usize>,
    factor: impl Fn(usize) -> T,
) {
    by_groups!(4, cols, |j, C| {
        // SAFETY: the caller guarantees that these columns are as long as `y` and do not overlap it.
        unsafe { Columns::<T, S, C>::new(simd, a.at(0, j), a.ld()) }.accumulate(from_fn(|c| -factor(j + c)), y);
    });
}
