//! Matrix products. A GPU is only fast if one launch has enough tiles of output for all its compute units. So a
//! [masked](masked) product is cut into few launches, and a small result with a long sum is [split](split).

mod blas;
mod edges;
mod masked;
mod split;

pub use blas::{multiply_batched, multiply_listed};
pub use split::multiply_in_parts;

use slate_core::device::{Accuracy, Gemm, Masked};
use slate_core::layout::{Block, panels};
use slate_core::scalar::{Precision, Scalar};
use slate_core::tuning::FastestGemm;
use slate_core::tuning::gpu::MIN_SIZE_FOR_FASTER_GEMM;

use super::copy::assign;
use crate::gpu::Gpu;
use crate::vendor::Api;

pub fn run<T: Scalar>(gpu: &Gpu, gemm: Gemm<T>) {
    match gemm.masked {
        Masked::No => unmasked(gpu, gemm),
        Masked::A(mask) => masked::with_masked_operand(gpu, gemm, mask),
        Masked::C(mask) => masked::with_masked_result(gpu, gemm, mask),
    }
}

/// Computes `c = alpha a b + beta c` with one call of the vendor's ordinary gemm. This leaves the lane's scratch alone.
pub fn multiply<T: Scalar>(gpu: &Gpu, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
    blas::multiply_by(gpu, &gpu.api.runtime.gemm, Gemm::new(alpha, a, b, beta, c));
}

fn unmasked<T: Scalar>(gpu: &Gpu, gemm @ Gemm { a, c, accuracy, .. }: Gemm<T>) {
    if !suits_blas(gemm) {
        return multiply_conjugates(gpu, gemm);
    }
    let Api { runtime, dialect, .. } = gpu.api;
    let is_large =
        a.cols().min(c.rows()).min(c.cols()) >= MIN_SIZE_FOR_FASTER_GEMM && gpu.is_filled_by(c.rows(), c.cols());
    let fastest = (accuracy == Accuracy::Normwise && is_large).then(|| gpu.attributes.fastest_gemm());
    match (fastest, dialect.gemm3m(T::PRECISION)) {
        (Some(FastestGemm::ThreeProducts), Some(gemm3m)) => blas::multiply_by(gpu, gemm3m, gemm),
        // SAFETY: the handle is the lane's own.
        (Some(FastestGemm::Emulated), _) if T::Real::PRECISION == Precision::D => unsafe {
            dialect.allow_emulation(gpu.lane().blas, true);
            blas::multiply_by(gpu, &runtime.gemm, gemm);
            dialect.allow_emulation(gpu.lane().blas, false);
        },
        _ => multiply_in_parts(gpu, gemm, gpu.lane().scratch.cast()),
    }
}

/// Returns the number of tiles of 64 x 64 elements in a result. Each is about one thread block's work.
fn tiles_in(rows: usize, cols: usize) -> usize {
    rows.div_ceil(64) * cols.div_ceil(64)
}

impl Gpu {
    /// Returns whether a product with a result of this shape has enough tiles for all compute units.
    pub fn is_filled_by(&self, rows: usize, cols: usize) -> bool {
        tiles_in(rows, cols) >= self.tuning.get().filling_tiles
    }
}

/// No BLAS supports an operand that is conjugated but not transposed.
fn is_only_conjugated<T>(x: Block<T>) -> bool {
    x.is_conjugated() && !x.is_transposed()
}

fn suits_blas<T>(gemm: Gemm<T>) -> bool {
    !is_only_conjugated(gemm.a) && !is_only_conjugated(gemm.b)
}

/// Computes a product in which an operand is conjugated but not transposed. Such an operand is
/// conjugated tile by tile into the lane's scratch.
fn multiply_conjugates<T: Scalar>(gpu: &Gpu, Gemm { alpha, a, b, beta, c, .. }: Gemm<T>) {
    let scratch = gpu.lane().scratch.cast::<T>();
    let side = gpu.tuning.get().panel.div_ceil(2);
    let usable = |x: Block<T>, slot: usize| {
        if !is_only_conjugated(x) {
            return x;
        }
        let copy = scratch.carve(slot * side * side, x.rows(), x.cols());
        assign(gpu, x, copy);
        copy
    };
    let cut = |len: usize, x: Block<T>| panels(0..len, if is_only_conjugated(x) { side } else { len });
    for inner in panels(0..a.cols(), side) {
        for rows in cut(c.rows(), a) {
            let a = usable(a.sub(rows.clone(), inner.clone()), 0);
            let beta = if inner.start == 0 { beta } else { T::one() };
            for cols in cut(c.cols(), b) {
                multiply(gpu, alpha, a, usable(b.sub(inner.clone(), cols.clone()), 1), beta, c.sub(rows.clone(), cols));
            }
        }
    }
}
