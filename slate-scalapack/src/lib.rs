//! ScaLAPACK's symbols, for `LD_PRELOAD`. This crate translates arguments; the `slate` crate computes.
//!
//! A call enters through `exports`. One of the `routines` reads its `arguments`, and `call` serves it or forwards it to
//! ScaLAPACK's own, alike on all ranks of its `session`.
//!
//! A module imports only from those before it:
//!
//! 1. Terms that all use: `catalog`, `reason`, `shared`.
//! 2. The process: `libraries`, `settings`.
//! 3. A call's arguments: `descriptor`, `arguments`, `vectors`, `workspace`.
//! 4. A call's life: `session`, `report`, `call`.
//! 5. The interface: `routines`, `exports`.

mod arguments;
mod call;
mod catalog;
mod descriptor;
mod exports;
mod libraries;
mod reason;
mod report;
mod routines;
mod session;
mod settings;
mod shared;
mod sizes;
mod vectors;
mod workspace;
