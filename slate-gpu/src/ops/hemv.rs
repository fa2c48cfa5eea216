//! A rank's terms of a Hermitian matrix times a vector. The vendors' hemv takes no staircase.

use slate_core::device::Hemv;
use slate_core::scalar::Scalar;

use super::elementwise::encoded;
use super::qr::NARROW;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

pub fn run<T: Scalar>(gpu: &Gpu, Hemv { a, mask, x, y, partial, .. }: Hemv<T>) {
    let (rows, cols, lanes) = (a.rows(), a.cols(), partial.cols().min(a.cols().div_ceil(NARROW)));
    let ([a, x, y, sums], [ld, apart]) = ([a, x, y, partial].map(|block| block.ptr()), [a.ld(), partial.ld()]);
    // SAFETY: see the folder's note.
    unsafe {
        launch!(
            gpu,
            T,
            c"hemv_terms",
            Threads::Teams(rows, lanes),
            a,
            rows,
            cols,
            ld,
            encoded(mask),
            x,
            y,
            sums,
            apart
        );
        launch!(gpu, T, c"sum_columns", Threads::Lines(rows, 1), sums, rows, lanes, apart, y);
    }
}
