//! Reads and serves the calls of programs that were written for ScaLAPACK or ELPA. This crate only translates
//! arguments, and the `slate` crate computes. It exports no symbols, so that each library can choose its own:
//! `slate-scalapack` is the drop-in, and `slate-elpa` takes the place of ELPA. `slate-lapack` uses the plumbing alone.
//!
//! A function in `routines` or `elpa` reads a call's arguments. The call is then either *served* (computed by this
//! library) or *forwarded* (passed to the original routine). The module `call` makes that decision, and all ranks of
//! the grid decide the same way.
//!
//! Each module imports only from modules that come before it in this list:
//!
//! 1. Terms that all use: `catalog`, `sizes`, and the crate `slate-arguments`.
//! 2. The process: `libraries`, `settings`, `summary`.
//! 3. A call's arguments: `arguments`, `vectors`, `workspace`, `status`, `exporting`.
//! 4. A call's life: `session`, `blacs`, `report`, `call`.
//! 5. The interface: `routines`, `elpa`.

#![allow(missing_docs, reason = "only the libraries of this workspace use the crate, and most names are ScaLAPACK's")]

pub mod arguments;
pub mod blacs;
pub mod call;
pub mod catalog;
pub mod elpa;
pub mod exporting;
pub mod libraries;
pub mod report;
pub mod routines;
pub mod session;
pub mod settings;
pub mod sizes;
pub mod status;
pub mod summary;
pub mod vectors;
pub mod workspace;
