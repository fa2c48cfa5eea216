//! Calls of MPI, any failure of which ends the job.

use std::ffi::c_int;

use mpi::ffi;

use super::runtime::abort;

/// Calls an MPI function, and ends the job if that fails.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let code = mpi::ffi::$function($($argument),*);
        if code != 0 {
            $crate::comm::call::fail(stringify!($function), code);
        }
    }};
}
pub(super) use call;

pub(super) fn fail(function: &str, code: c_int) -> ! {
    let mut text = [0u8; ffi::MPI_MAX_ERROR_STRING as usize];
    let mut len = 0;
    // SAFETY: the buffer has the size that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut len) };
    abort(&format!("{function} failed: {}", String::from_utf8_lossy(&text[..len as usize])))
}
