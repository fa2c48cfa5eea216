//! Computes a rank's part of a Hermitian matrix-vector product. The vendors' hemv cannot be used, because a rank's part
//! of a triangle has the shape of a staircase.

use slate_core::device::Hemv;
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MAX_HEMV_BLOCKS_PER_STRIP;

use super::parameters::encoded;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The kernel's `HEMV_THREADS`.
const THREADS: usize = 64;
/// The largest value of the kernel's `HEMV_WIDTH`.
const WIDEST: usize = 16;

pub fn run<T: Scalar>(gpu: &Gpu, Hemv { a, mask, x, y, partial, .. }: Hemv<T>) {
    let rows = a.rows();
    let cols = a.cols();
    let mask = encoded(mask);
    let scratch = gpu.lane().scratch.cast::<T>();
    let down = rows.div_ceil(2 * THREADS).min(MAX_HEMV_BLOCKS_PER_STRIP).min(scratch.len() / cols);
    let across = partial.cols().min(cols.div_ceil(WIDEST));
    if down == 0 {
        gpu.fail(&format!("{cols} local columns are too many for the reduction in one stage"));
    }
    let ld = a.ld();
    let partial_ld = partial.ld();
    let [a, x, y, by_row, by_col] = [a, x, y, partial, scratch].map(|block| block.ptr());
    let for_terms = Threads::Blocks([down, across], [THREADS, 1]);
    let for_sums = Threads::Blocks([(rows + cols).div_ceil(32), 1], [32, 8]);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(gpu, T, c"hemv_terms", for_terms, a, rows, cols, ld, mask, x, by_row, partial_ld, by_col);
        launch!(gpu, T, c"hemv_sums", for_sums, by_row, rows, partial_ld, across, by_col, cols, down, y);
    }
}
