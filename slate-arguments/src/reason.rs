//! Why a call is forwarded, in the words of the verbose lines.

use std::ffi::c_int;

/// An invalid argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// What is wrong with it, or its name.
    pub what: &'static str,
    /// As INFO counts: from 1, and `100 * i + j` for entry `j` of the descriptor that is argument `i`.
    pub position: c_int,
}

/// The summary lists a routine's reasons in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// ScaLAPACK is faster.
    Small,
    /// The user wants it so.
    Disabled,
    /// A forwarded call has made it.
    Nested,
    /// There is no room for its workspace.
    Memory,
    /// It is valid, but has this.
    Unsupported(&'static str),
    /// An argument is wrong.
    Invalid(Fault),
}

impl Reason {
    /// That of a [`Fault`].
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
