//! Checked MPI calls. Any MPI error aborts the job.

use std::ffi::{c_char, c_int};

use super::abi::LONGEST_TEXT;
use super::library::mpi;
use super::runtime::abort;

/// Calls an MPI function, and ends the job if that fails.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let code = ($crate::comm::library::mpi().functions.$function)($($argument),*);
        if code != 0 {
            $crate::comm::call::fail(stringify!($function), code);
        }
    }};
}
pub(super) use call;

pub(super) fn fail(function: &str, code: c_int) -> ! {
    // SAFETY: the buffer has the size that MPI asks for.
    let cause = text(|text, len| unsafe { (mpi().functions.MPI_Error_string)(code, text, len) });
    abort(&format!("{function} failed: {cause}"))
}

/// Calls `write` with a buffer and a length for MPI to fill in, and returns the string that MPI wrote.
pub(super) fn text(write: impl FnOnce(*mut c_char, &mut c_int) -> c_int) -> String {
    let mut text = vec![0u8; LONGEST_TEXT];
    let mut len = 0;
    write(text.as_mut_ptr().cast(), &mut len);
    String::from_utf8_lossy(&text[..len as usize]).trim_end_matches('\0').to_owned()
}
