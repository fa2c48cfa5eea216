//! Ends the whole job after a fault that the other ranks cannot be told of.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::library::mpi;
use super::queries::{is_running, whereabouts};
use crate::fenv::without_traps;
use crate::settings::say;

/// Reports a failure that cannot be communicated to the other ranks, and aborts the whole job.
pub fn abort(cause: &str) -> ! {
    say(&format!("fatal: {}: {cause}", whereabouts()));
    crate::trace::save();
    if is_running() {
        // Let the message get out first. MPICH's launcher discards any output that it has not forwarded when the abort
        // reaches it.
        std::thread::sleep(std::time::Duration::from_millis(250));
        // SAFETY: MPI is running.
        unsafe { (mpi().functions.MPI_Abort)(mpi().constants.world, 1) };
    }
    std::process::abort()
}

/// Runs part of a collective routine, with floating-point traps masked. A panic in `work` aborts the job, since the
/// other ranks would wait for this one for ever.
pub fn guarded<R>(routine: &str, work: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(|| without_traps(work))).unwrap_or_else(|panic| abort_after_panic(routine, &*panic))
}

fn abort_after_panic(routine: &str, panic: &dyn Any) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    abort(&format!("{routine} panicked: {}", text.unwrap_or("no message")))
}
