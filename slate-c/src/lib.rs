//! The interface for C, Fortran and the Python package. This crate translates arguments; the `slate` crate computes.
//!
//! `exports` has the public functions, from which `tests/declarations.rs` writes the header and the Fortran module. `python` has those
//! that only the package calls. Both run a `call` on the `types` of the header.
//!
//! A caller keeps the header's contract: a pointer is null, or else leads to what the header says. That is the reason for every
//! `unsafe` block here.

#![expect(clippy::undocumented_unsafe_blocks, reason = "see above")]

mod call;
mod exports;
mod python;
mod status;
mod types;
