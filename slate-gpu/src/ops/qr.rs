//! The QR factorization of a panel, and the Householder form of a given Q.
//!
//! The vendors' `geqrf` is not used. rocSOLVER's squares a column without scaling it, and the columns of a panel of
//! low rank shrink until their squares underflow.

use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;

use super::gemm::multiply;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The columns that one kernel factors: `NARROW` in `kernels.cu`.
pub const NARROW: usize = 8;

pub fn factor<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, t: Block<T>) {
    let (m, n, one, zero, scratch) = (v.rows(), v.cols(), T::one(), T::zero(), gpu.lane().scratch.cast::<T>());
    let (taus, [first, second]) =
        (scratch.carve(2 * n * n, n, 1), [0, 1].map(|index| scratch.carve(index * n * n, n, n)));
    let form_t = |v: Block<T>, taus: Block<T>, t: Block<T>| {
        let gram = first.carve(0, v.cols(), v.cols());
        multiply(gpu, one, v.h(), v, zero, gram);
        triangular_factors(gpu, gram, taus, t);
    };
    for cols in panels(0..n, NARROW) {
        let (strip, right, taus) =
            (v.sub(cols.start..m, cols.clone()), v.sub(cols.start..m, cols.end..n), taus.row_range(cols.clone()));
        let ([r, t], threads) =
            ([r, t].map(|square| square.sub(cols.clone(), cols.clone())), Threads::Together(strip.rows()));
        // SAFETY: see the folder's note.
        unsafe {
            launch!(
                gpu,
                T,
                c"factor_strip",
                threads,
                strip.ptr(),
                strip.rows(),
                strip.cols(),
                v.ld(),
                r.ptr(),
                r.ld(),
                taus.ptr()
            )
        };
        if !right.is_empty() {
            form_t(strip, taus, t);
            let [projection, weights] = [first, second].map(|buffer| buffer.carve(0, strip.cols(), right.cols()));
            multiply(gpu, one, strip.h(), right, zero, projection);
            multiply(gpu, one, t.h(), projection, zero, weights);
            multiply(gpu, -one, strip, weights, one, right);
        }
    }
    // SAFETY: see the folder's note.
    unsafe { launch!(gpu, T, c"split_panel", Threads::Plane(n, n), v.ptr(), v.ld(), r.ptr(), r.ld(), n) };
    form_t(v, taus, t);
}

/// For square blocks side by side, sets each T from its `Vᴴ V` and its taus.
pub fn triangular_factors<T: Scalar>(gpu: &Gpu, grams: Block<T>, taus: Block<T>, t: Block<T>) {
    let (n, count) = (t.rows(), t.cols() / t.rows());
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
            Threads::Together(n),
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
