//! The QR factorization of a panel, and the Householder form of a given Q.
//!
//! The vendors' `geqrf` is not used. rocSOLVER's `geqrf` squares a column's elements without scaling them, and the
//! columns of a low-rank panel shrink until their squares underflow.

use slate_core::device::{Gemm, PanelMethod};
use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MAX_QR_BLOCKS;

use super::gemm::{multiply, multiply_in_parts};
use super::tsqr::Tsqr;
use crate::gpu::launch::{Threads, launch};
use crate::gpu::{Gpu, MayUse, Method};

/// The maximum number of columns in a strip.
const STRIP: usize = 32;
/// The number of threads that a thread block of `factor_column` has for each column.
const COLUMN_LANES: usize = 16;

/// The number of rows that a thread block of `factor_column` handles at a time.
const BLOCK_ROWS: usize = 4 * COLUMN_LANES;

/// Factors the panel `v`, as `Op::PanelQr` describes. Each strip of columns is factored by TSQR if possible, and
/// otherwise one column at a time. Its reflectors are then applied to the rest of the panel by gemm.
pub fn factor<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, t: Block<T>, method: PanelMethod, may_use: MayUse<'_>) {
    assert!(method != PanelMethod::Unblocked, "a GPU applies its strips as block reflectors");
    let m = v.rows();
    let n = v.cols();
    let one = T::one();
    let zero = T::zero();
    let scratch = gpu.lane().scratch.cast::<T>();
    // Each of the kernel's `Scaled` values occupies two elements.
    let sums_len = 2 * (MAX_QR_BLOCKS + 1) * STRIP;
    let sums = [0, sums_len].map(|start| scratch.carve(start, sums_len, 1));
    let [first, second, taus] = [0, 1, 2].map(|index| scratch.carve(2 * sums_len + index * n * n, n, n));
    let width = STRIP.min(gpu.tuning.get().leaf);
    let rest_of_scratch = scratch.row_range(2 * sums_len + 3 * n * n..scratch.len());
    let tsqr = Tsqr::new(gpu, (m, width.min(n)), rest_of_scratch)
        .filter(|_| method == PanelMethod::Fastest && may_use(Method::SlicedQr));
    for cols in panels(0..n, width) {
        let rest = v.sub(cols.start..m, cols.start..n);
        let strip = rest.col_range(0..cols.len());
        let right = rest.col_range(cols.len()..rest.cols());
        let [r, t] = [r, t].map(|square| square.sub(cols.clone(), cols.clone()));
        let taus = taus.sub(cols, 0..1);
        match tsqr {
            Some(tsqr) => tsqr.factor(strip, r, taus),
            None => factor_strip(gpu, strip, r, taus, sums),
        }
        if !right.is_empty() {
            // One product gives both Vᴴ V, and Vᴴ times the columns to the right.
            let products = first.carve(0, t.rows(), rest.cols());
            let weights = second.carve(0, t.rows(), right.cols());
            multiply_in_parts(gpu, Gemm::new(one, strip.h(), rest, zero, products), rest_of_scratch);
            triangular_factors(gpu, products, taus, t);
            multiply(gpu, one, t.h(), products.col_range(t.rows()..rest.cols()), zero, weights);
            multiply(gpu, -one, strip, weights, one, right);
        }
    }
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"split_panel", Threads::Plane(n, n), v.ptr(), v.ld(), r.ptr(), r.ld(), n, width) };
    multiply_in_parts(gpu, Gemm::new(one, v.h(), v, zero, first), rest_of_scratch);
    triangular_factors(gpu, first, taus, t);
}

/// Factors a strip with one kernel launch for each column. The launches alternate between the two `sums` buffers.
fn factor_strip<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, taus: Block<T>, sums: [Block<T>; 2]) {
    let rows = v.rows();
    let ld = v.ld();
    let r_ld = r.ld();
    let [strip, r, taus] = [v, r, taus].map(|block| block.ptr());
    let threads = Threads::Blocks([rows.div_ceil(BLOCK_ROWS).min(MAX_QR_BLOCKS), 1], [COLUMN_LANES, v.cols()]);
    for next in 0..=v.cols() {
        let [before, after] = [next + 1, next].map(|step| sums[step % 2].ptr());
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe { launch!(gpu, T, c"factor_column", threads, strip, rows, ld, next, before, after, r, r_ld, taus) };
    }
}

/// Computes the triangular factor T of each block reflector from its `Vᴴ V` and its taus. The square matrices are
/// stored side by side in `grams` and `t`.
pub fn triangular_factors<T: Scalar>(gpu: &Gpu, grams: Block<T>, taus: Block<T>, t: Block<T>) {
    let n = t.rows();
    let count = t.cols() / t.rows();
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            T,
            c"triangular_factors",
            Threads::Lines(n, count),
            grams.ptr(),
            grams.ld(),
            taus.ptr(),
            t.ptr(),
            t.ld(),
            n,
            count
        )
    };
}

pub fn reconstruct<T: Scalar>(gpu: &Gpu, q: Block<T>, u_inverse: Block<T>, r: Block<T>, t: Block<T>) {
    let n = q.cols();
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            T,
            c"reconstruct",
            Threads::Blocks([1, 1], [n.min(32), n.min(16)]),
            q.ptr(),
            q.ld(),
            u_inverse.ptr(),
            u_inverse.ld(),
            r.ptr(),
            r.ld(),
            t.ptr(),
            t.ld(),
            n
        )
    };
}
