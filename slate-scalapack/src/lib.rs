//! ScaLAPACK's symbols, for `LD_PRELOAD`. This crate translates arguments; the `slate` crate computes.
//!
//! A call enters through `exports`. One of the `routines` reads its `arguments`, and `call` serves it or forwards it to
//! ScaLAPACK's own, alike on all ranks of its `session`.

mod arguments;
mod call;
mod descriptor;
mod exports;
mod guard;
mod libraries;
mod report;
mod routines;
mod session;
mod settings;
mod vectors;
mod workspace;
