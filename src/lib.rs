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

pub use mpi;
#[doc(inline)]
pub use slate_api::*;
pub use slate_core::comm::world;
