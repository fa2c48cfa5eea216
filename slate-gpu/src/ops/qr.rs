//! The QR factorization of a panel, by the vendor's solver, and the Householder form of a given Q.

use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use super::gemm::{multiply, narrowed};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};
use crate::vendor::Qr;

pub fn factor<T: Scalar>(gpu: &Gpu, v: Block<T>, r: Block<T>, t: Block<T>) {
    let (n, lane) = (v.cols(), gpu.lane());
    let scratch = lane.scratch.cast::<T>();
    let (gram, tau, info) = (scratch.carve(0, n, n), scratch.carve(n * n, n, 1), scratch.carve(n * n + n, 1, 1));
    let [rows, cols, lda] = [v.rows(), n, v.ld()].map(|size| narrowed(gpu, size));
    // `info` is never read: it reports only bad arguments, which the status does too.
    let qr = Qr {
        precision: T::PRECISION,
        rows,
        cols,
        a: v.ptr().cast(),
        lda,
        tau: tau.ptr().cast(),
        info: info.ptr().cast(),
    };
    // SAFETY: see the folder's note.
    unsafe {
        gpu.must(gpu.api.dialect.factor(lane.solver, qr, &|len| gpu.solver_workspace(len.max(1) * size_of::<T>())));
        launch!(gpu, T, c"split_panel", Threads::Plane(n, n), v.ptr(), v.ld(), r.ptr(), r.ld(), n);
    }
    multiply(gpu, T::one(), v.h(), v, T::zero(), gram);
    triangular_factors(gpu, gram, tau, t);
}

/// For square blocks side by side, sets each T from its packed `Vᴴ V` and its taus.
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
