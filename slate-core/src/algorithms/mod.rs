//! The routines. Each is written once, for all precisions, grids and targets.

mod cholesky;
mod condition;
mod eig;
mod elementwise;
mod exchange;
mod fallback;
mod frame;
mod grading;
mod level3;
mod lu;
mod mixed;
mod norm;
mod qr;
mod svd;
#[cfg(test)]
mod tests;
mod verify;

pub use cholesky::{posv, potrf, potri, potrs, trtri};
pub use condition::{gecon, pocon, trcon};
pub use eig::{Estimate, Forecast, Job, Metric, Pencil, Spectrum, heev, heev_with_loan, hegst, hegv, hegv_with_loan};
pub use elementwise::{add, copy, redistribute, scale};
pub use exchange::{Scope, broadcast_tile, gather, gather_all, scatter};
pub use level3::{Side, gemm, hemm, her2k, herk, symm, syr2k, syrk, trmm, trsm};
pub use lu::{gesv, getrf, getri, getrs};
pub use mixed::{Double, gesv_mixed, posv_mixed};
pub use norm::{Norm, norm};
pub use qr::{gelqf, gels, geqrf, unmqr};
pub use svd::gesvd;
