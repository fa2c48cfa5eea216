//! Gaussian elimination as one device operation, on one thread. It is the reference that a GPU's kernel is compared
//! with.

use std::ops::Range;

use super::vectors::{Largest, axpy, divide, iamax};
use crate::layout::Block;
use crate::scalar::Scalar;

pub(super) fn eliminate<T: Scalar>(a: Block<T>, cols: Range<usize>, pivots: Block<f64>) {
    for j in cols.clone() {
        // SAFETY: the operation owns its blocks, and slices that are live at the same time are different columns.
        unsafe {
            let Largest { index, size } = iamax(&a.col(j)[j..]).expect("the column has a diagonal");
            pivots.col_mut(j).copy_from_slice(&[(j + index) as f64, size]);
            (0..a.cols()).for_each(|k| a.col_mut(k).swap(j, j + index));
            let (&mut pivot, below) = a.col_mut(j)[j..].split_first_mut().expect("the column has a diagonal");
            if size != 0.0 {
                divide(below, pivot);
            }
            for k in j + 1..cols.end {
                axpy(-a.col(k)[j], below, &mut a.col_mut(k)[j + 1..]);
            }
        }
    }
}
