//! What the ranks compare before they serve a call.

use std::ffi::c_int;

/// An argument that must be the same on all ranks.
#[derive(Clone, Copy)]
pub struct Shared {
    /// As INFO counts: from 1, and `100 * i + j` for entry `j` of the descriptor that is argument `i`.
    pub position: c_int,
    pub name: &'static str,
    pub value: c_int,
}
