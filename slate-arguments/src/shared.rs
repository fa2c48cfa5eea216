//! What the ranks compare before they serve a call.

use std::ffi::c_int;

/// An argument that must be the same on all ranks.
#[derive(Clone, Copy)]
pub struct Shared {
    /// As for a [`Fault`](crate::reason::Fault).
    pub position: c_int,
    /// What messages call it.
    pub name: &'static str,
    /// This rank's.
    pub value: c_int,
}

impl Shared {
    /// Whether it is one of the problem's dimensions.
    pub fn is_size(&self) -> bool {
        ["M", "N", "K", "NRHS"].contains(&self.name)
    }
}
