//! The drop-in: a library for `LD_PRELOAD` that exports the symbols of ScaLAPACK and ELPA. This crate only translates
//! arguments. The `slate` crate computes.
//!
//! A call enters through `exports`, and a function in `routines` reads its arguments. The call is then either *served*
//! (computed by this library) or *forwarded* (passed to the original ScaLAPACK or ELPA routine). The module `call`
//! makes that decision, and all ranks of the grid decide the same way.
//!
//! Each module imports only from modules that come before it in this list:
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
