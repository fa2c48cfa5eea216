//! The reasons for forwarding a call to ScaLAPACK, and their text in the verbose output.

use std::ffi::c_int;

/// An invalid argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// The argument's name, or a description of what is wrong with it.
    pub what: &'static str,
    /// The argument's position as INFO reports it: counted from 1, or `100 * i + j` for entry `j` of the descriptor
    /// that is argument `i`.
    pub position: c_int,
}

/// Why a call is forwarded. The summary lists a routine's reasons in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The call is so small that ScaLAPACK is faster.
    Small,
    /// The user has disabled the routine with `SLATE_SCALAPACK_DISABLE`.
    Disabled,
    /// The call was made from inside another forwarded call.
    Nested,
    /// The workspace cannot be allocated.
    Memory,
    /// The call is valid, but uses the named feature, which this library does not support.
    Unsupported(&'static str),
    /// An argument is invalid.
    Invalid(Fault),
}

impl Reason {
    /// Returns `Reason::Invalid` with a [`Fault`] made of `what` and `position`.
    pub fn invalid(what: &'static str, position: c_int) -> Self {
        Self::Invalid(Fault { what, position })
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Small => f.write_str("small (under SLATE_SCALAPACK_MIN_SIZE)"),
            Self::Disabled => f.write_str("disabled (by SLATE_SCALAPACK_DISABLE)"),
            Self::Nested => f.write_str("nested (inside a forwarded call)"),
            Self::Memory => f.write_str("memory (the workspace cannot be allocated)"),
            Self::Unsupported(what) => write!(f, "unsupported ({what})"),
            Self::Invalid(Fault { what, .. }) => write!(f, "invalid ({what})"),
        }
    }
}
