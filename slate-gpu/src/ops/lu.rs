//! Gaussian elimination in a strip of a panel, with one launch for each column.

use std::ops::Range;

use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The kernel's launch bound.
const BLOCK_ROWS: usize = 256;

/// Every block compares the candidates of all, so there are no more than a large GPU runs at once.
const BLOCKS_AT_ONCE: usize = 128;

pub fn eliminate<T: Scalar>(gpu: &Gpu, a: Block<T>, cols: Range<usize>, pivots: Block<f64>) {
    assert!(pivots.rows() == 2 && pivots.is_packed());
    let strip = a.sub(cols.start..a.rows(), cols.clone());
    let across = strip.rows().next_power_of_two().min(BLOCK_ROWS);
    let threads = Threads::Blocks([strip.rows().div_ceil(across).min(BLOCKS_AT_ONCE), 1], [across, 1]);
    // Steps take turns at two of each.
    let scratch = gpu.lane().scratch;
    let room = scratch.len() / 4;
    let candidates = [0, 1].map(|turn| scratch.at(turn * room, 0));
    let rows = [2, 3].map(|turn| scratch.at(turn * room, 0));
    for next in 0..=cols.len() {
        let [before, after] = [(next + 1) % 2, next % 2];
        // SAFETY: see the folder's note.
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
    // SAFETY: see the folder's note.
    unsafe {
        launch!(gpu, T, c"interchange_rows", threads, a.ptr(), a.cols(), a.ld(), cols.start, cols.end, pivots.ptr())
    };
}
