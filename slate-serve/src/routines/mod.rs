//! One function for each intercepted routine. Each reads the arguments in ScaLAPACK's order, and calls the
//! corresponding library routine.

mod cholesky;
mod condition;
mod eig;
mod eig_workspace;
mod hegst;
mod level3;
mod lu;
mod norms;
mod qr;
mod redistribute;
mod sums;

pub use cholesky::{posv, potrf, potri, potrs, trtri};
pub use condition::{gecon, pocon, trcon};
pub use eig::{Range, heev, heevd, heevr, heevx, hegvx};
pub use hegst::{hegst, hengst};
pub use level3::{gemm, hemm, her2k, herk, symm, syr2k, syrk, trmm, trsm};
pub use lu::{gesv, gesv_mixed, getrf, getri, getrs};
pub use norms::{lange, lanhe, lansy, lantr};
pub use qr::{gelqf, gels, geqrf, gesvd, ungqr, unmqr};
pub use redistribute::{gemr2d, gemr2d_from_c};
pub use sums::{geadd, tran, tranc};
