//! A rank's terms of a Hermitian matrix times a vector. The vendors' hemv takes no staircase.

use slate_core::device::Hemv;
use slate_core::scalar::Scalar;

use super::parameters::encoded;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// `HEMV_THREADS` and the greatest `HEMV_WIDTH` of the kernel.
const THREADS: usize = 64;
const WIDEST: usize = 16;

/// The most blocks that share a strip of columns.
const MOST_DOWN: usize = 16;

pub fn run<T: Scalar>(gpu: &Gpu, Hemv { a, mask, x, y, partial, .. }: Hemv<T>) {
    let rows = a.rows();
    let cols = a.cols();
    let mask = encoded(mask);
    let scratch = gpu.lane().scratch.cast::<T>();
    let down = rows.div_ceil(2 * THREADS).min(MOST_DOWN).min(scratch.len() / cols);
    let across = partial.cols().min(cols.div_ceil(WIDEST));
    if down == 0 {
        gpu.fail(&format!("{cols} local columns are too many for the reduction in one stage"));
    }
    let ld = a.ld();
    let apart = partial.ld();
    let [a, x, y, by_row, by_col] = [a, x, y, partial, scratch].map(|block| block.ptr());
    let for_terms = Threads::Blocks([down, across], [THREADS, 1]);
    let for_sums = Threads::Blocks([(rows + cols).div_ceil(32), 1], [32, 8]);
    // SAFETY: see the folder's note.
    unsafe {
        launch!(gpu, T, c"hemv_terms", for_terms, a, rows, cols, ld, mask, x, by_row, apart, by_col);
        launch!(gpu, T, c"hemv_sums", for_sums, by_row, rows, apart, across, by_col, cols, down, y);
    }
}
