//! The life of an intercepted call: it is served or forwarded, alike on all ranks of its grid.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate_core::comm::guarded;

use crate::report;
use crate::session::{Position, Session};

/// A call's arguments.
pub trait Call {
    /// The BLACS context.
    fn context(&self) -> c_int;

    /// Whether it only asks how much workspace it needs.
    fn is_query(&self) -> bool {
        false
    }

    /// Computes the call, or leaves all arguments untouched and says why. Collective.
    ///
    /// # Safety
    /// The arguments keep ScaLAPACK's contract as far as they are valid.
    unsafe fn serve(&self, routine: &'static str, session: &Session) -> Result<Served, Reason>;
}

/// What has become of a call that was not forwarded.
pub enum Served {
    /// It was computed. The text gives its sizes.
    Computed { sizes: String, nb: c_int },
    /// It got the answer to its query, or an error code.
    Answered,
}

/// Why a call is forwarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Small,
    Disabled,
    Nested,
    Memory,
    Unsupported(&'static str),
    Invalid(&'static str),
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Small => f.write_str("small (under SLATE_SCALAPACK_MIN_SIZE)"),
            Self::Disabled => f.write_str("disabled (by SLATE_SCALAPACK_DISABLE)"),
            Self::Nested => f.write_str("nested (inside a forwarded call)"),
            Self::Memory => f.write_str("memory (the workspace cannot be allocated)"),
            Self::Unsupported(what) => write!(f, "unsupported ({what})"),
            Self::Invalid(what) => write!(f, "invalid ({what})"),
        }
    }
}

thread_local! {
    /// While ScaLAPACK runs a call for us: whether this rank reports on it.
    static FORWARDING: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Serves `call`, or else runs `forward`.
///
/// # Safety
/// As for [`Call::serve`].
pub unsafe fn intercept(routine: &'static str, call: impl Call, forward: impl FnOnce()) {
    let start = Instant::now();
    let (reason, reports) = match FORWARDING.get() {
        Some(reports) => (Reason::Nested, reports),
        // SAFETY: passed on to the caller.
        None => match guarded(routine, || unsafe { try_to_serve(routine, &call, start) }) {
            Some(refusal) => refusal,
            None => return,
        },
    };
    let reports = reports && !call.is_query();
    if reports {
        report::forwarding(routine, reason);
    }
    let outer = FORWARDING.replace(Some(reports));
    forward();
    FORWARDING.set(outer);
    if reports {
        report::forwarded(routine, reason, start.elapsed());
    }
}

/// Returns why the call must be forwarded, if it must, and whether this rank reports that.
unsafe fn try_to_serve(routine: &'static str, call: &impl Call, start: Instant) -> Option<(Reason, bool)> {
    let Some(position) = Position::in_grid(call.context()) else {
        return Some((Reason::Invalid("the context"), false));
    };
    // SAFETY: the grid is not freed during a call on it.
    let session = match unsafe { Session::of(position) } {
        Ok(session) => session,
        Err(refusal) => return Some(refusal),
    };
    let outcome = if session.settings.disables(routine) {
        Err(Reason::Disabled)
    } else {
        // SAFETY: passed on to the caller.
        unsafe { call.serve(routine, session) }
    };
    if let Ok(Served::Computed { sizes, nb }) = &outcome
        && session.reports()
    {
        report::served(routine, sizes, *nb, session, start.elapsed());
    }
    outcome.err().map(|reason| (reason, session.reports()))
}
