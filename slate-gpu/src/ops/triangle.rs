//! The leaves of recursions on triangles.

use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use super::elementwise::strides;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

pub fn substitute<T: Scalar>(gpu: &Gpu, a: Block<T>, upper: bool, b: Block<T>) {
    let ((down, across), [conjugated, upper], threads) =
        (strides(a), [a.is_conjugated(), upper].map(usize::from), Threads::Lines(b.rows(), 1));
    let (n, rows) = (a.rows(), b.rows());
    // SAFETY: see the folder's note.
    unsafe {
        launch!(gpu, T, c"substitute", threads, a.ptr(), down, across, conjugated, upper, n, b.ptr(), rows, b.ld())
    };
}

pub fn cholesky<T: Scalar>(gpu: &Gpu, a: Block<T>, first: usize, failure: Block<f64>) {
    let threads = Threads::Blocks([1, 1], [a.rows(), a.rows().div_ceil(4)]);
    // SAFETY: see the folder's note.
    unsafe { launch!(gpu, T, c"cholesky", threads, a.ptr(), a.rows(), a.ld(), first, failure.ptr()) };
}
