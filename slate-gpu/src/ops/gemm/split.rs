//! Splits the sum over k of a product whose result has too few tiles to fill the GPU, such as `Vᴴ V` for a tall V.
//!
//! The parts are one strided batch, and a kernel adds them in a fixed order. Some vendors' libraries would split such a
//! product only with atomic additions, whose order differs from run to run.

use slate_core::device::Gemm;
use slate_core::layout::Block;
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::{MAX_PARTS, MIN_PART_IN_TILES};

use super::super::parameters::{layout, strides};
use super::blas::multiply_batched;
use super::tiles_in;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// Computes an unmasked product that suits the vendor's BLAS, in as many parts as help and as fit in `scratch`.
pub fn multiply_in_parts<T: Scalar>(gpu: &Gpu, Gemm { alpha, a, b, beta, c, .. }: Gemm<T>, scratch: Block<T>) {
    let k = a.cols();
    let wanted = gpu.tuning.get().filling_tiles.div_ceil(tiles_in(c.rows(), c.cols())).min(MAX_PARTS);
    let count = wanted.min(k / (MIN_PART_IN_TILES * gpu.tuning.get().tile)).min(scratch.len() / c.len());
    if count < 2 {
        return super::multiply(gpu, alpha, a, b, beta, c);
    }
    // An even length keeps the parts aligned as the vendors' fast kernels need.
    let len = k / count / 2 * 2;
    let parts_of_a = (a.col_range(0..len), len * strides(a).1);
    let parts_of_b = (b.row_range(0..len), len * strides(b).0);
    let partials = (scratch.carve(0, c.rows(), c.cols()), c.len());
    multiply_batched(gpu, count, T::one(), parts_of_a, parts_of_b, T::zero(), partials);

    let depth = k - count * len;
    let first = if depth > 0 { count * len } else { 0 };
    let threads = Threads::Lines(c.rows(), c.cols());
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            T,
            c"add_partials",
            threads,
            alpha,
            scratch.ptr(),
            count,
            a.col_range(first..k).ptr(),
            layout(a),
            b.row_range(first..k).ptr(),
            layout(b),
            depth,
            beta,
            c.ptr(),
            c.rows(),
            c.cols(),
            c.ld()
        )
    };
}
