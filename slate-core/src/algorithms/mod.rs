//! The routines. Each is written once, for all precisions, grids and targets.

mod cholesky;
mod eig;
mod elementwise;
mod exchange;
mod fallback;
mod frame;
mod level3;
mod norm;
mod reflect;
#[cfg(test)]
mod tests;

pub use cholesky::{posv, potrf, potri, potrs, trtri};
pub use eig::{Estimate, Forecast, Job, Metric, Pencil, Spectrum, heev, heev_with_loan, hegst, hegv, hegv_with_loan};
pub use elementwise::{add, copy, redistribute, scale};
pub use exchange::{Scope, broadcast_tile, gather, gather_all, scatter};
pub use level3::{Side, gemm, hemm, her2k, herk, symm, syr2k, syrk, trmm, trsm};
pub use norm::{Norm, norm};
