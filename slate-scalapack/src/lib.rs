//! The symbols of ScaLAPACK and ELPA, for `LD_PRELOAD`. This crate translates arguments; the `slate` crate computes.
//!
//! A call enters through `exports`. One of the `routines` reads its `arguments`, and `call` serves it or forwards it to
//! the original, alike on all ranks of its `session`.
//!
//! A module imports only from those before it:
//!
//! 1. Terms that all use: `catalog`, `sizes`, and the crate `slate-arguments`.
//! 2. The process: `libraries`, `settings`, `summary`.
//! 3. A call's arguments: `arguments`, `vectors`, `workspace`, `status`.
//! 4. A call's life: `session`, `blacs`, `report`, `call`.
//! 5. The interface: `routines`, `elpa`, `exports`.

mod arguments;
mod blacs;
mod call;
mod catalog;
mod elpa;
mod exports;
mod libraries;
mod report;
mod routines;
mod session;
mod settings;
mod sizes;
mod status;
mod summary;
mod vectors;
mod workspace;
