//! Errors as codes, with a message that the calling thread can ask for.

use std::cell::RefCell;
use std::ffi::CString;

use slate::{ErrorKind, Result};
use slate_core::comm::guarded;

use crate::types::{Status, Text};

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs the `body` of an exported function, stores its error message, and returns its status code. A panic in `body`
/// aborts the job.
pub fn status_of(routine: &str, body: impl FnOnce() -> Result<()>) -> Status {
    let failure = guarded(routine, body).err();
    let message = failure.as_ref().map_or_else(String::new, ToString::to_string);
    MESSAGE.set(CString::new(message.replace('\0', " ")).expect("it has no NUL"));
    failure.map_or(0, |failure| code_of(failure.kind()))
}

/// Returns this thread's stored message. The pointer is valid until the thread's next call that returns a status.
pub fn message() -> Text {
    MESSAGE.with_borrow(|message| message.as_ptr())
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
        _ => 1,
    }
}
