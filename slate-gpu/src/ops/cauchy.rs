//! Multiplies by a Cauchy-like matrix. A kernel generates each term's dense factor in the lane's scratch buffer, and
//! the vendor's gemm applies the factor.

use slate_core::device::{Cauchy, Effect};
use slate_core::scalar::Scalar;

use super::gemm::multiply;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

pub fn run<R: Scalar>(gpu: &Gpu, product: &Cauchy<R>) {
    for term in product.terms.iter() {
        let [xs, ys] = [term.from, term.to].map(|group| product.points(group));
        let factor = gpu.lane().scratch.cast::<R>().carve(0, xs.rows(), ys.rows());
        let rows = factor.rows();
        let cols = factor.cols();
        let threads = Threads::Plane(rows, cols);
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe {
            launch!(
                gpu,
                R,
                c"cauchy_factor",
                threads,
                xs.ptr(),
                ys.ptr(),
                xs.ld(),
                term.scale,
                factor.ptr(),
                rows,
                cols
            )
        };
        let beta = if term.effect == Effect::Adds { R::one() } else { R::zero() };
        multiply(gpu, R::one(), product.columns(term.from), factor, beta, product.columns(term.to));
    }
}
