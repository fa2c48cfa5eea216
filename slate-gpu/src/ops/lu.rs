//! Gaussian elimination in a strip of a panel, with one kernel launch for each column.

use std::ops::Range;

use slate_core::layout::Block;
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MAX_LU_BLOCKS;

use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The maximum number of threads in a block, which is the `__launch_bounds__` of `eliminate_column`.
const BLOCK_ROWS: usize = 256;

pub fn eliminate<T: Scalar>(gpu: &Gpu, a: Block<T>, cols: Range<usize>, pivots: Block<f64>) {
    assert!(pivots.rows() == 2 && pivots.is_packed());
    let strip = a.sub(cols.start..a.rows(), cols.clone());
    let across = strip.rows().next_power_of_two().min(BLOCK_ROWS);
    let threads = Threads::Blocks([strip.rows().div_ceil(across).min(MAX_LU_BLOCKS), 1], [across, 1]);
    // The candidates and their rows are double-buffered: each step reads one buffer and writes the other.
    let scratch = gpu.lane().scratch;
    let buffer_bytes = scratch.len() / 4;
    let candidates = [0, 1].map(|index| scratch.at(index * buffer_bytes, 0));
    let rows = [2, 3].map(|index| scratch.at(index * buffer_bytes, 0));
    for next in 0..=cols.len() {
        let [before, after] = [(next + 1) % 2, next % 2];
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe {
            launch!(
                gpu,
                T,
                c"eliminate_column",
                threads,
                strip.ptr(),
                strip.rows(),
                strip.cols(),
                strip.ld(),
                next,
                candidates[before],
                rows[before],
                candidates[after],
                rows[after],
                cols.start,
                pivots.at(0, cols.start)
            );
        }
    }
    let threads = Threads::Lines(a.cols(), 1);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(gpu, T, c"interchange_rows", threads, a.ptr(), a.cols(), a.ld(), cols.start, cols.end, pivots.ptr())
    };
}
