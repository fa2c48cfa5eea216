//! The base cases of the recursive trsm and potrf: substitution and Cholesky factorization, one column at a time.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use std::ops::Range;

use pulp::Simd;

use super::columns::subtract;
use super::elementwise::split;
use crate::device::Triangle;
use crate::layout::{Block, Uplo, panels};
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, real, reciprocal};
use crate::tasks::Team;
use crate::tuning::host::SUBSTITUTION_BYTES;

/// Subtracts `factor(k)` times column k of `b` from column `j`, for each k in `others`. Returns column `j`.
#[inline(always)]
fn eliminate<'a, T: Scalar, S: Simd>(
    simd: S,
    b: Block<T>,
    j: usize,
    others: Range<usize>,
    factor: impl Fn(usize) -> T,
) -> &'a mut [T] {
    // SAFETY: the operation owns `b`, no other chunk uses these rows, and `others` does not contain `j`.
    unsafe {
        let column = b.col_mut(j);
        subtract(simd, column, b, others, factor);
        column
    }
}

pub(super) fn substitute<T: Scalar>(team: &Team, Triangle { block: a, uplo }: Triangle<T>, b: Block<T>) {
    let n = a.rows();
    // SAFETY: the operation owns `a`, and all chunks only read it.
    let element =
        move |i: usize, j: usize| unsafe { if a.is_conjugated() { (*a.at(i, j)).conjugate() } else { *a.at(i, j) } };
    split(team, b.rows(), n * n / 4, move |rows| {
        let inverses: Vec<T> = (0..n).map(|j| reciprocal(element(j, j))).collect();
        dispatch!(
            |simd| for piece in panels(rows, SUBSTITUTION_BYTES / size_of::<T>()).map(|rows| b.row_range(rows)) {
                for step in 0..n {
                    let (j, solved) = if uplo == Uplo::Upper { (step, 0..step) } else { (n - 1 - step, n - step..n) };
                    for x in eliminate(simd, piece, j, solved, |k| element(k, j)) {
                        *x *= inverses[j];
                    }
                }
            }
        );
    });
}

pub(super) fn cholesky<T: Scalar>(a: Block<T>, first: usize, failure: Block<f64>) {
    dispatch!(|simd| for j in 0..a.rows() {
        // SAFETY: the operation owns `a`, and the elements read are in columns before the one that is written.
        let column = eliminate(simd, a.row_range(j..a.rows()), j, 0..j, |k| unsafe { (*a.at(j, k)).conjugate() });
        let pivot = column[0].parts().0;
        let root = if pivot > 0.0 { pivot.sqrt() } else { 1.0 };
        // SAFETY: the operation owns `failure`, and runs on one thread.
        let failure = unsafe { &mut *failure.ptr() };
        if (pivot <= 0.0 || pivot.is_nan()) && *failure == 0.0 {
            *failure = (first + j) as f64;
        }
        column.iter_mut().for_each(|x| *x *= real(1.0 / root));
        column[0] = real(root);
    });
}
