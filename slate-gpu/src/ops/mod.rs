//! The operations of the device trait, as kernels and calls of the vendors' libraries.
//!
//! An operation owns its blocks, and each launch passes the parameters of its kernel in `kernels/`. That is the
//! reason for every `unsafe` block in this folder.

mod elementwise;
mod gemm;
mod hemv;
mod parameters;
mod qr;
mod sweeps;
mod triangle;

pub use gemm::multiply;
pub use sweeps::scratch as sweeps_scratch;

use slate_core::device::Op;
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;

pub fn run<T: Scalar>(gpu: &Gpu, op: Op<T>) {
    let _current = gpu.begin(op.name());
    match op {
        Op::Gemm(product) => gemm::run(gpu, product),
        Op::Hemv(op) => hemv::run(gpu, op),
        Op::Substitute { a, upper, b } => triangle::substitute(gpu, a, upper, b),
        Op::Cholesky { a, first, failure } => triangle::cholesky(gpu, a, first, failure),
        Op::TriangularFactor { gram, taus, t } => qr::triangular_factors(gpu, gram, taus, t),
        Op::Copy(copy) => elementwise::copy(gpu, &copy),
        Op::Convert { a, single, mask, factor, narrows } => elementwise::convert(gpu, a, single, mask, factor, narrows),
        Op::Map { a, mask, map } => elementwise::map(gpu, a, mask, map),
        Op::ScaleColumns { a, factors } => elementwise::scale_columns(gpu, a, factors),
        Op::Measure { a, mask, real, measure, out } => elementwise::measure(gpu, a, mask, real, measure, out),
        Op::PanelQr { v, r, t } => qr::factor(gpu, v, r, t),
        Op::Reconstruct { q, u_inverse, r, t } => qr::reconstruct(gpu, q, u_inverse, r, t),
        Op::Rotate { a, rotations } => elementwise::rotate(gpu, a, &rotations),
        Op::SecularVectors { poles, roots, u } => elementwise::secular_vectors(gpu, poles, roots, u),
        Op::Widen { from, to } => elementwise::widen(gpu, from, to),
        // A GPU's order for a striped matrix is column-major.
        Op::Stripe { from, z } => elementwise::widen(gpu, from, z),
        Op::StripedRows { z, first, plain, outward } => {
            let rows = z.row_range(first..first + plain.rows());
            if outward { elementwise::assign(gpu, rows, plain) } else { elementwise::assign(gpu, plain, rows) }
        }
        Op::Unstripe { .. } => {}
        Op::Sweeps(batch) => sweeps::apply(gpu, batch),
    }
}
