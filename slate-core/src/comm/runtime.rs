//! Starting MPI, and ending the job.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use mpi::environment::{is_finalized, is_initialized};
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use crate::fenv::without_traps;
use crate::settings::say;

/// The communicator of all ranks. A program started without `mpirun` is one rank.
///
/// If MPI is not running yet, this starts it, and finalises it when the process exits successfully.
/// After a failure it does not, so that the launcher ends the other ranks where they would wait
/// for ever.
pub fn world() -> SimpleCommunicator {
    static START: Once = Once::new();
    START.call_once(|| {
        if let Some((universe, _)) = without_traps(|| mpi::initialize_with_threading(mpi::Threading::Funneled)) {
            std::mem::forget(universe);
            finalize_on_success();
        }
    });
    SimpleCommunicator::world()
}

fn finalize_on_success() {
    unsafe extern "C" {
        /// Like `atexit`, but the handler learns the exit status.
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    extern "C" fn finalize(status: c_int, _: *mut c_void) {
        if status == 0 && !is_finalized() {
            // SAFETY: MPI is running.
            unsafe { ffi::MPI_Finalize() };
        }
    }
    // SAFETY: the handler is a plain function that ignores its argument.
    unsafe { on_exit(finalize, std::ptr::null_mut()) };
}

/// Whether this thread started MPI, or else MPI has at least this `level` of support for others.
pub(super) fn admits_this_thread(level: mpi::Threading) -> bool {
    let mut is_main = 0;
    // SAFETY: any thread may ask this.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    is_main != 0 || mpi::environment::threading_support() >= level
}

pub(super) fn is_running() -> bool {
    is_initialized() && !is_finalized()
}

/// "rank 3 on node17", by the numbering of the launcher.
pub fn whereabouts() -> String {
    if !is_running() {
        return format!("process {}", std::process::id());
    }
    let host = mpi::environment::processor_name().unwrap_or_default();
    format!("rank {} on {host}", SimpleCommunicator::world().rank())
}

/// This rank's number by the launcher, and how many it has started. It sends no message.
pub(crate) fn rank_in_job() -> (usize, usize) {
    let job = SimpleCommunicator::world();
    (job.rank() as usize, job.size() as usize)
}

/// Reports a fault that the other ranks cannot be told of, and ends the whole job.
pub fn abort(cause: &str) -> ! {
    say(&format!("fatal: {}: {cause}", whereabouts()));
    crate::trace::save();
    if is_running() {
        SimpleCommunicator::world().abort(1)
    }
    std::process::abort()
}

/// Runs part of a collective routine, with no floating-point traps. A panic in it ends the job, since the other ranks
/// would wait for this one.
pub fn guarded<R>(routine: &str, work: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(|| without_traps(work))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        abort(&format!("{routine} panicked: {}", text.unwrap_or("no message")))
    })
}
