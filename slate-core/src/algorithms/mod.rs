//! The routines. Each is written once, for all precisions, grids and targets.
//!
//! A name such as `l21_mc` says how a copy of a block is distributed: `mc` like the rows of a matrix, `mr` like its
//! columns, and `vc` with each row on just one of all the ranks. docs/architecture.md has a picture.
//!
//! Every path from a public function to a method passes through a [`compiled_once`](slate_macros::compiled_once)
//! function, so that no other crate compiles the method again.

#![deny(unsafe_code)]

mod cholesky;
mod condition;
mod eig;
mod elementwise;
mod exchange;
mod fallback;
mod frame;
mod grading;
#[cfg(test)]
mod hard_matrices;
mod level3;
mod lu;
mod mixed;
mod norm;
mod pencil;
mod qr;
mod scaling;
mod selection;
mod spectral;
mod sums;
#[cfg(test)]
mod sums_tests;
mod svd;
#[cfg(test)]
mod tests;
mod verify;

pub use cholesky::{posv, potrf, potri, potrs, trtri};
pub use condition::{gecon, pocon, trcon};
pub use eig::{Estimate, Forecast, Job, Metric, Spectrum, heev, heev_with_loan, hegst, hegv, hegv_with_loan, stev};
pub use elementwise::{add, copy, redistribute, scale};
pub use exchange::{Scope, broadcast_tile, gather, gather_all, scatter};
pub use level3::{Side, gemm, hemm, her2k, herk, symm, syr2k, syrk, trmm, trsm};
pub use lu::{gesv, getrf, getri, getrs};
pub use mixed::{Double, gesv_mixed, posv_mixed};
pub use norm::{Norm, norm};
pub use pencil::Pencil;
pub use qr::{gelqf, gels, geqrf, ungqr, unmqr};
pub use scaling::{equilibrate_columns, fill_other_triangle, hadamard, scale_columns, scale_rows};
pub use selection::{Indexed, copy_selection};
pub use spectral::{from_eigenpairs, funmh, funmh_of_values, hegv_with_cutoff, polar};
pub use sums::{diagonal, element, row_sums, trace, trace_of_product};
pub use svd::gesvd;
