//! The base cases of the recursive triangular solve and Cholesky factorization.

use slate_core::device::Triangle;
use slate_core::layout::{Block, Uplo};
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MAX_SUBSTITUTION_BLOCKS;

use super::parameters::strides;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The number of rows that a thread block solves at a time. It must match the kernel's `SOLVED_ROWS`.
const SOLVED_ROWS: usize = 16;

pub fn substitute<T: Scalar>(gpu: &Gpu, Triangle { block: a, uplo }: Triangle<T>, b: Block<T>) {
    let (down, across) = strides(a);
    let [conjugated, upper] = [a.is_conjugated(), uplo == Uplo::Upper].map(usize::from);
    let threads =
        Threads::Blocks([b.rows().div_ceil(SOLVED_ROWS).min(MAX_SUBSTITUTION_BLOCKS), 1], [SOLVED_ROWS, a.rows()]);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(gpu, T, c"substitute", threads, a.ptr(), down, across, conjugated, upper, b.ptr(), b.rows(), b.ld())
    };
}

pub fn cholesky<T: Scalar>(gpu: &Gpu, a: Block<T>, first: usize, failure: Block<f64>) {
    let threads = Threads::Blocks([1, 1], [a.rows(), a.rows().div_ceil(4)]);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"cholesky", threads, a.ptr(), a.rows(), a.ld(), first, failure.ptr()) };
}
