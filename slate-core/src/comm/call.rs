//! Checked MPI calls. Any MPI error aborts the job.

use std::ffi::c_int;

use super::abort::abort;
use super::library::mpi;
use super::queries::text;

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
