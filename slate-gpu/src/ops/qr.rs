//! The QR factorization of a panel, and the Householder form of a given Q.
//!
//! The vendors' `geqrf` is not used. rocSOLVER's squares a column without scaling it, and the columns of a panel of
//! low rank shrink until their squares underflow.

use slate_core::device::{PanelMethod, Sizing};
use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;

use super::gemm::multiply;
use super::tsqr::Tsqr;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};
use crate::trials::Method;

/// The columns of a strip. A block of `factor_column` has `COLUMN_LANES` threads for each.
const STRIP: usize = 32;
const COLUMN_LANES: usize = 16;

/// The rows that such a block takes at once.
const BLOCK_ROWS: usize = 4 * COLUMN_LANES;

/// Every block adds up the sums of all, so there are no more than a large GPU runs at once.
const BLOCKS_AT_ONCE: usize = 128;

/// Strips are factored in slices, or else a column at a time, and applied to the rest of the panel by products.
pub fn factor<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, t: Block<T>, method: PanelMethod) {
    assert!(method != PanelMethod::Unblocked, "a GPU applies its strips as block reflectors");
    let m = v.rows();
    let n = v.cols();
    let one = T::one();
    let zero = T::zero();
    let scratch = gpu.lane().scratch.cast::<T>();
    // A `Scaled` takes the room of two elements.
    let room = 2 * (BLOCKS_AT_ONCE + 1) * STRIP;
    let sums = [0, room].map(|start| scratch.carve(start, room, 1));
    let [first, second, taus] = [0, 1, 2].map(|index| scratch.carve(2 * room + index * n * n, n, n));
    let width = STRIP.min(gpu.tuning().leaf);
    let rest_of_scratch = scratch.row_range(2 * room + 3 * n * n..scratch.len());
    let tsqr = Tsqr::new(gpu, (m, width.min(n)), rest_of_scratch)
        .filter(|_| method == PanelMethod::Fastest && gpu.may_use(Method::SlicedQr, T::PRECISION));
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
            // Vᴴ V, and the projection of the rest.
            let products = first.carve(0, t.rows(), rest.cols());
            let weights = second.carve(0, t.rows(), right.cols());
            multiply(gpu, one, strip.h(), rest, zero, products);
            triangular_factors(gpu, products, taus, t);
            multiply(gpu, one, t.h(), products.col_range(t.rows()..rest.cols()), zero, weights);
            multiply(gpu, -one, strip, weights, one, right);
        }
    }
    // SAFETY: see the folder's note.
    unsafe { launch!(gpu, T, c"split_panel", Threads::Plane(n, n), v.ptr(), v.ld(), r.ptr(), r.ld(), n, width) };
    multiply(gpu, one, v.h(), v, zero, first);
    triangular_factors(gpu, first, taus, t);
}

fn factor_strip<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, taus: Block<T>, sums: [Block<T>; 2]) {
    let rows = v.rows();
    let ld = v.ld();
    let r_ld = r.ld();
    let [strip, r, taus] = [v, r, taus].map(|block| block.ptr());
    let threads = Threads::Blocks([rows.div_ceil(BLOCK_ROWS).min(BLOCKS_AT_ONCE), 1], [COLUMN_LANES, v.cols()]);
    for next in 0..=v.cols() {
        let [before, after] = [next + 1, next].map(|step| sums[step % 2].ptr());
        // SAFETY: see the folder's note.
        unsafe { launch!(gpu, T, c"factor_column", threads, strip, rows, ld, next, before, after, r, r_ld, taus) };
    }
}

/// For square blocks side by side, sets each T from its `Vᴴ V` and its taus.
pub fn triangular_factors<T: Scalar>(gpu: &Gpu, grams: Block<T>, taus: Block<T>, t: Block<T>) {
    let n = t.rows();
    let count = t.cols() / t.rows();
    // SAFETY: see the folder's note.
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
    // SAFETY: see the folder's note.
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
