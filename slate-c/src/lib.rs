//! The interface for C, Fortran and the Python package. This crate translates arguments; the `slate` crate computes.
//!
//! `exports` has the public functions, from which `tests/declarations.rs` generates the header and the Fortran module.
//! `python` has the functions that only the Python package calls. Both use `call` to translate arguments, and `types`
//! for the header's types.
//!
//! Every `unsafe` block in this crate relies on the caller following the header: each pointer is either null, or points
//! to what the header says.

#![expect(clippy::undocumented_unsafe_blocks, reason = "see above")]

mod call;
mod exports;
mod interrupt;
mod python;
mod status;
mod submatrix;
mod types;
