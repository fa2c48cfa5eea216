//! What the ranks compare before they serve a call.

use std::ffi::c_int;

/// An argument that must be the same on all ranks: its position as `INFO` counts them, its name and its value.
pub type Shared = (c_int, &'static str, c_int);
