//! Starting, querying, finalising and aborting MPI.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use super::Comm;
use super::call::{call, text};
use super::library::{MPI, is_inherited, mpi};
use crate::fenv::without_traps;
use crate::settings::say;

/// MPI's thread support levels, which say which threads may call MPI. The discriminants are MPI's own values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// The process has only one thread.
    Single,
    /// Only the thread that started MPI may call it.
    Funneled,
    /// Any thread may call MPI, but only one at a time.
    Serialized,
    /// Several threads may call MPI at once.
    Multiple,
}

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

fn ask(question: unsafe extern "C" fn(*mut c_int) -> c_int) -> c_int {
    let mut answer = 0;
    // SAFETY: these queries only write one `int`, and MPI allows them on any thread.
    unsafe { question(&mut answer) };
    answer
}

/// Returns the thread support level that MPI provides, or `Single` if MPI is not running.
pub fn threading() -> Threading {
    use Threading::{Funneled, Multiple, Serialized, Single};
    if is_running() {
        [Single, Funneled, Serialized, Multiple][ask(mpi().functions.MPI_Query_thread) as usize]
    } else {
        Single
    }
}

/// Whether this thread is MPI's main thread, or MPI provides at least this `level` of thread support.
pub fn admits_this_thread(level: Threading) -> bool {
    ask(mpi().functions.MPI_Is_thread_main) != 0 || threading() >= level
}

/// Whether this process has attached an MPI, which has started and has not ended.
pub fn is_running() -> bool {
    let mpi = MPI.get().filter(|_| !is_inherited());
    mpi.is_some_and(|mpi| ask(mpi.functions.MPI_Initialized) != 0 && ask(mpi.functions.MPI_Finalized) == 0)
}

/// Returns MPI's version string, or "none" if MPI is not running.
pub fn library_version() -> String {
    if !is_running() {
        return "none".into();
    }
    // SAFETY: the buffer has the size that MPI asks for.
    text(|text, len| unsafe { (mpi().functions.MPI_Get_library_version)(text, len) })
}

/// Returns MPI's name for this node.
pub fn processor_name() -> String {
    if !is_running() {
        return "this node".into();
    }
    // SAFETY: the buffer has the size that MPI asks for.
    text(|text, len| unsafe { (mpi().functions.MPI_Get_processor_name)(text, len) })
}

/// Returns `MPI_Wtime`, in seconds. MPI must be running.
pub fn wall_time() -> f64 {
    // SAFETY: `MPI_Wtime` takes no arguments, and only reads a clock.
    unsafe { (mpi().functions.MPI_Wtime)() }
}

/// Describes this process for messages, as in "rank 3 on node17". The rank is the one in `MPI_COMM_WORLD`.
pub fn whereabouts() -> String {
    if !is_running() {
        return format!("process {}", std::process::id());
    }
    format!("rank {} on {}", Comm::world().rank(), processor_name())
}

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
    catch_unwind(AssertUnwindSafe(|| without_traps(work))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        abort(&format!("{routine} panicked: {}", text.unwrap_or("no message")))
    })
}
