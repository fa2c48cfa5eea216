//! The operations of the device trait, implemented as kernel launches and calls of the vendors' libraries.
//!
//! The kernel launches in this folder are all safe for the same two reasons. An operation has the use of its blocks
//! until it finishes, and each launch passes the parameters that its kernel in `kernels/` declares.

mod cauchy;
mod chase;
mod copy;
mod elementwise;
mod gemm;
mod hemv;
mod lu;
mod parameters;
mod qr;
mod sweeps;
mod triangle;
mod tsqr;

pub use chase::BANDS as CHASED_BANDS;
pub use gemm::multiply;
pub use sweeps::scratch as sweeps_scratch;

use slate_core::device::{AnyOp, Op, PackedZ, Sweeping};
use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use crate::gpu::{Gpu, MayUse};

/// Queues `op` on the GPU's current lane.
pub fn run<T: Scalar>(gpu: &Gpu, op: Op<T>, may_use: MayUse<'_>) {
    let _current = gpu.begin(op.name());
    match op {
        Op::Gemm(product) => gemm::run(gpu, product),
        Op::Hemv(op) => hemv::run(gpu, op),
        Op::Trsm { a, b } => triangle::substitute(gpu, a, b),
        Op::Cholesky { a, first, failure } => triangle::cholesky(gpu, a, first, failure),
        Op::Eliminate { a, cols, pivots } => lu::eliminate(gpu, a, cols, pivots),
        Op::TriangularFactor { gram, taus, t } => qr::triangular_factors(gpu, gram, taus, t),
        Op::Copy(op) => copy::run(gpu, &[op]),
        Op::Convert { a, single, mask, factor, conversion } => {
            elementwise::convert(gpu, a, single, mask, factor, conversion)
        }
        Op::Map { a, mask, map } => elementwise::map(gpu, a, mask, map),
        Op::ScaleElements { a, factors } => elementwise::scale_elements(gpu, a, factors),
        Op::ScaleColumns { a, factors } => elementwise::scale_columns(gpu, a, factors),
        Op::Measure { a, mask, part, measure, out } => elementwise::measure(gpu, a, mask, part, measure, out),
        Op::PanelQr { v, r, t, method } => qr::factor(gpu, v, r, t, method, may_use),
        Op::Reconstruct { q, u_inverse, r, t } => qr::reconstruct(gpu, q, u_inverse, r, t),
        Op::Rotate { a, rotations } => elementwise::rotate(gpu, a, &rotations),
        Op::Cauchy(product) => cauchy::run(gpu, &product),
        Op::Widen { from, to } => elementwise::widen(gpu, from, to),
        Op::Chase(op) => chase::run(gpu, op),
        Op::Sweeping(step) => sweep(gpu, step, may_use),
    }
}

/// Queues the copy `first`, together with the `others`, which are copies in the same precision.
pub fn run_copies<T: Scalar>(gpu: &Gpu, first: Op<T>, others: impl Iterator<Item = AnyOp>) {
    let _current = gpu.begin(first.name());
    let copy = |op: Op<T>| if let Op::Copy(copy) = op { copy } else { unreachable!("{} is no copy", op.name()) };
    copy::run(gpu, &Vec::from_iter([first].into_iter().chain(others.map(AnyOp::in_precision)).map(copy)));
}

/// Queues one step of `unmtr_hb2st`. A GPU keeps Z column-major throughout, so the steps that start and finish have
/// nothing to do.
fn sweep<T: Scalar>(gpu: &Gpu, step: Sweeping<T>, may_use: MayUse<'_>) {
    let rows_of = |z: PackedZ<T>, first: usize, like: Block<T>| z.plain.row_range(first..first + like.rows());
    match step {
        Sweeping::Apply(batch) => sweeps::apply(gpu, batch, may_use),
        Sweeping::GetRows { z, first, to } => copy::assign(gpu, rows_of(z, first, to), to),
        Sweeping::SetRows { from, z, first } => copy::assign(gpu, from, rows_of(z, first, from)),
        Sweeping::Start { .. } | Sweeping::Finish { .. } => {}
    }
}
