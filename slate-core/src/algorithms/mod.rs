//! The routines. Each is written once, for all precisions, grids and targets.

mod eig;
mod elementwise;
mod exchange;
mod fallback;
mod gemm;
mod norm;
#[cfg(test)]
mod tests;

pub use eig::{Spectrum, heev, heev_with_loan};
pub use elementwise::{add, copy, redistribute, scale};
pub use exchange::{Scope, broadcast_tile, gather, gather_all, scatter};
pub use gemm::gemm;
pub use norm::{Norm, norm};
