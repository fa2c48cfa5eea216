//! Starts and finalises MPI.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::call::call;
use super::library::mpi;
use super::queries::{Threading, is_running};
use crate::fenv::without_traps;

/// Starts the MPI that has been attached.
pub(super) fn initialize(level: Threading) {
    // SAFETY: `MPI_Init_thread` accepts null pointers for `argc` and `argv`.
    without_traps(|| unsafe { call!(MPI_Init_thread(null_mut(), null_mut(), level as c_int, &mut 0)) });
}

/// Finalises MPI, if it is running. Collective over the job.
pub fn finalize() {
    if is_running() {
        // SAFETY: MPI is running.
        unsafe { (mpi().functions.MPI_Finalize)() };
    }
}

/// Arranges to finalise MPI when the process exits successfully. After a failure MPI is not finalised, so that the
/// launcher ends the other ranks.
pub(super) fn finalize_on_success() {
    unsafe extern "C" {
        /// Like `atexit`, but the handler learns the exit status.
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        if status == 0 {
            finalize();
        }
    }
    // SAFETY: the handler is a plain function that ignores its argument.
    unsafe { on_exit(at_exit, std::ptr::null_mut()) };
}
