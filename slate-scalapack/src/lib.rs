//! ScaLAPACK's symbols, for `LD_PRELOAD`. This crate translates arguments; the `slate` crate computes.
//!
//! A call enters through `exports`, and `call` serves it or forwards it to the `original`, alike on all ranks
//! of its `session`.

mod call;
mod descriptor;
mod exports;
mod gemm;
mod heevd;
mod libraries;
mod report;
mod session;
mod settings;
