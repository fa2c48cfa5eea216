//! Distributed dense linear algebra: block-cyclic matrices, their products and factorizations, Hermitian eigenproblems
//! and the SVD, on CPUs and GPUs.
//!
//! ```
#![doc = include_str!("../examples/eigenvalues.rs")]
//! ```
//!
//! A [`Grid`] arranges the ranks, a [`Matrix`] is dealt out to them, and a [`Context`] says where routines run.
//! Routines take [`View`]s, which carry offsets, transposition and structure.
//!
//! # Collective routines
//!
//! Every rank of the grid calls a routine, in the same order and with the same arguments. The routine first checks
//! its arguments and reserves its workspace. If that fails anywhere, it returns the same [`Error`] on every rank, and
//! has changed nothing. A fault later on, such as a panic or a failure of MPI, prints its rank and ends the job.
//!
//! Only the calling thread calls MPI, so plain `MPI_Init` is enough for any number of threads.

mod options;

pub use mpi;
pub use ndarray;
pub use num_complex::Complex;

pub use options::Options;
pub use slate_core::algorithms::{
    Double, Metric, Norm, Pencil, Scope, Side, Spectrum, add, broadcast_tile, copy, gather, gather_all, gecon, gelqf,
    gels, gemm, geqrf, gesv, gesv_mixed, gesvd, getrf, getri, getrs, heev, hegst, hegv, hemm, her2k, herk, norm, pocon,
    posv, posv_mixed, potrf, potri, potrs, redistribute, scale, scatter, symm, syr2k, syrk, trcon, trmm, trsm, trtri,
    unmqr,
};
pub use slate_core::comm::{Grid, GridOrder, world};
pub use slate_core::context::{Context, Stages, Target};
pub use slate_core::error::{Error, ErrorKind, Result};
pub use slate_core::matrix::{
    Diag, General, Hermitian, Layout, Matrix, Residency, Structure, Symmetric, Trans, Triangular, Uplo, View, ViewMut,
};
pub use slate_core::progress::Progress;
pub use slate_core::scalar::Scalar;
