//! Products of a matrix with a few vectors. The matrix is read once and in place, since packing it would take longer
//! than the arithmetic.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use super::columns::{Columns, by_groups};
use crate::device::{Gemm, Masked};
use crate::layout::{Block, Mask, intersect};
use crate::scalar::Scalar;
use crate::scalar::simd::dispatch;
use crate::tuning::host::MAX_GEMV_VECTORS;

/// The number of matrix columns that are read at once.
const COLUMNS_AT_ONCE: usize = 4;

/// Returns whether [`multiply`] should compute this product.
pub(super) fn suits<T: Scalar>(&Gemm { a, c, masked, .. }: &Gemm<T>) -> bool {
    c.cols() <= MAX_GEMV_VECTORS && !matches!(masked, Masked::C(_)) && (a.is_transposed() || !a.is_conjugated())
}

/// Computes a rectangle of the product's `c` on the calling thread.
///
/// # Safety
/// The blocks are in host memory, and no other thread uses that rectangle or writes the operands.
pub(super) unsafe fn multiply<T: Scalar>(product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
    let &Gemm { alpha, a, b, beta, c, masked, .. } = product;
    let mask = if let Masked::A(mask) = masked { mask } else { Mask::everything(a) };
    // A transposed matrix is applied with the kernel for `xᴴ A`, which conjugates the vector. The conjugations here
    // compensate for that.
    let conjugate_if = |x: T, is_conjugated: bool| if is_conjugated { x.conjugate() } else { x };
    let is_only_transposed = a.is_transposed() && !a.is_conjugated();
    let vector = |j: usize| {
        // SAFETY: the caller guarantees that the operands are in host memory, and that no thread writes them.
        let element = |k: usize| conjugate_if(unsafe { *b.at(k, j) }, b.is_conjugated() != is_only_transposed);
        Vector { x: (0..b.rows()).map(element).collect(), y: vec![T::zero(); a.rows()] }
    };
    let mut vectors = Vec::from_iter(cols.clone().map(vector));

    let stored = match a.is_transposed() {
        true => Stored { a: a.stored(), mask: mask.t(), rows: 0..a.cols(), cols: rows.clone() },
        false => Stored { a, mask, rows: rows.clone(), cols: 0..a.cols() },
    };
    // SAFETY: the caller guarantees that the operands are in host memory, and that no thread writes them.
    dispatch!(|simd| unsafe {
        by_groups!(COLUMNS_AT_ONCE, stored.cols.clone(), |j, C| stored.add_terms::<_, C>(
            simd,
            j,
            a.is_transposed(),
            &mut vectors
        ))
    });

    for (j, Vector { y, .. }) in cols.zip(vectors) {
        // SAFETY: the caller guarantees exclusive access to this rectangle of `c`.
        for (result, &sum) in unsafe { c.row_range(rows.clone()).col_mut(j) }.iter_mut().zip(&y[rows.clone()]) {
            let term = alpha * conjugate_if(sum, a.is_conjugated());
            *result = if beta.is_zero() { term } else { term + beta * *result };
        }
    }
}

/// An input vector `x`, and the accumulator `y` for its product with the matrix.
struct Vector<T> {
    x: Vec<T>,
    y: Vec<T>,
}

/// A rectangle of the matrix, in the orientation in which it is stored.
struct Stored<T> {
    a: Block<T>,
    mask: Mask,
    rows: Range<usize>,
    cols: Range<usize>,
}

impl<T: Scalar> Stored<T> {
    /// Accumulates the contribution of the `C` columns from `first` on. The columns are processed together in the rows
    /// that the mask keeps for all of them, and one at a time in the other rows.
    #[inline(always)]
    unsafe fn add_terms<S: Simd, const C: usize>(
        &self,
        simd: S,
        first: usize,
        by_dots: bool,
        vectors: &mut [Vector<T>],
    ) {
        let kept: [Range<usize>; C] = from_fn(|c| intersect(&self.rows, &self.mask.rows_of(first + c)));
        let common = intersect(&kept[0], &kept[C - 1]);
        // SAFETY: the caller guarantees that the operands are in host memory, and that no thread writes them.
        unsafe {
            self.add_rectangle::<S, C>(simd, common.clone(), first, by_dots, vectors);
            for (j, own) in (first..).zip(kept) {
                let fringes =
                    if common.is_empty() { [own, 0..0] } else { [own.start..common.start, common.end..own.end] };
                for rows in fringes {
                    self.add_rectangle::<S, 1>(simd, rows, j, by_dots, vectors);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn add_rectangle<S: Simd, const C: usize>(
        &self,
        simd: S,
        rows: Range<usize>,
        first: usize,
        by_dots: bool,
        vectors: &mut [Vector<T>],
    ) {
        if rows.is_empty() {
            return;
        }
        // SAFETY: the rectangle lies within the matrix, which is only read.
        let columns = unsafe { Columns::<T, S, C>::new(simd, self.a.at(rows.start, first), self.a.ld()) };
        for Vector { x, y } in vectors {
            if by_dots {
                for (sum, dot) in y[first..].iter_mut().zip(columns.dots(&x[rows.clone()])) {
                    *sum += dot;
                }
            } else {
                columns.accumulate(from_fn(|c| x[first + c]), &mut y[rows.clone()]);
            }
        }
    }
}
