//! Errors as codes, with a message that the calling thread can ask for.

use std::cell::{Cell, RefCell};
use std::ffi::CString;

use slate::{Error, ErrorKind, Result};
use slate_core::comm::guarded;

use crate::types::{Status, Text};

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
    static FAILED_INDEX: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs the `body` of an exported function, stores its error message, and returns its status code. A panic in `body`
/// aborts the job.
pub fn status_of(routine: &str, body: impl FnOnce() -> Result<()>) -> Status {
    let failure = guarded(routine, body).err();
    let message = failure.as_ref().map_or_else(String::new, ToString::to_string);
    MESSAGE.set(CString::new(message.replace('\0', " ")).expect("it has no NUL"));
    FAILED_INDEX.set(failure.as_ref().and_then(Error::index));
    failure.map_or(0, |failure| code_of(failure.kind()))
}

/// Returns this thread's stored message. The pointer is valid until the thread's next call that returns a status.
pub fn message() -> Text {
    MESSAGE.with_borrow(|message| message.as_ptr())
}

/// Returns the index at which this thread's latest call has failed, if it was a factorization or a solve.
pub fn failed_index() -> Option<usize> {
    FAILED_INDEX.get()
}

fn code_of(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::Shape => 2,
        ErrorKind::Grid => 3,
        ErrorKind::Inconsistent => 4,
        ErrorKind::NotFinite => 5,
        ErrorKind::OutOfMemory => 6,
        ErrorKind::Unavailable => 7,
        ErrorKind::NotPositiveDefinite => 8,
        ErrorKind::Singular => 9,
        ErrorKind::NoConvergence => 10,
        ErrorKind::Verification => 11,
        ErrorKind::File => 12,
        ErrorKind::Cancelled => 13,
        _ => 1,
    }
}
