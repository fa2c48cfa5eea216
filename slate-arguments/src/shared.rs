//! The arguments that the ranks compare before they serve a call.

use std::ffi::c_int;

/// An argument that must be the same on all ranks.
#[derive(Clone, Copy)]
pub struct Shared {
    /// The argument's position, numbered as in a [`Fault`](crate::reason::Fault).
    pub position: c_int,
    /// The argument's name in error messages.
    pub name: &'static str,
    /// The argument's value on this rank.
    pub value: c_int,
}

impl Shared {
    /// Returns whether the argument is one of the problem's dimensions.
    pub fn is_size(&self) -> bool {
        ["M", "N", "K", "NRHS"].contains(&self.name)
    }
}
