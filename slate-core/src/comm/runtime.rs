//! MPI as a whole: starting it, questions to it, and ending the job.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use super::Comm;
use super::call::{call, text};
use super::library::{MPI, is_inherited, mpi};
use crate::fenv::without_traps;
use crate::settings::say;

/// Which threads may call MPI. The values are MPI's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// There is only one.
    Single,
    /// The one that started it.
    Funneled,
    /// Any, one at a time.
    Serialized,
    /// Any, at once.
    Multiple,
}

/// Starts the MPI that has been attached.
pub(super) fn initialize(level: Threading) {
    // SAFETY: MPI takes no arguments of the program's.
    without_traps(|| unsafe { call!(MPI_Init_thread(null_mut(), null_mut(), level as c_int, &mut 0)) });
}

/// Ends MPI, if it is running. Collective over the job.
pub fn finalize() {
    if is_running() {
        // SAFETY: it is running.
        unsafe { (mpi().functions.MPI_Finalize)() };
    }
}

/// Ends it when the process exits successfully. After a failure the launcher must end the other ranks.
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
    // SAFETY: any thread may ask these.
    unsafe { question(&mut answer) };
    answer
}

/// The level that MPI was started with.
pub fn threading() -> Threading {
    use Threading::{Funneled, Multiple, Serialized, Single};
    if is_running() {
        [Single, Funneled, Serialized, Multiple][ask(mpi().functions.MPI_Query_thread) as usize]
    } else {
        Single
    }
}

/// Whether this thread started MPI, or else MPI has at least this `level` of support for others.
pub fn admits_this_thread(level: Threading) -> bool {
    ask(mpi().functions.MPI_Is_thread_main) != 0 || threading() >= level
}

/// Whether this process has attached an MPI, which has started and has not ended.
pub fn is_running() -> bool {
    let mpi = MPI.get().filter(|_| !is_inherited());
    mpi.is_some_and(|mpi| ask(mpi.functions.MPI_Initialized) != 0 && ask(mpi.functions.MPI_Finalized) == 0)
}

/// What MPI says of itself.
pub fn library_version() -> String {
    if !is_running() {
        return "none".into();
    }
    // SAFETY: the buffer has the size that MPI asks for.
    text(|text, len| unsafe { (mpi().functions.MPI_Get_library_version)(text, len) })
}

/// What MPI calls this node.
pub fn processor_name() -> String {
    if !is_running() {
        return "this node".into();
    }
    // SAFETY: the buffer has the size that MPI asks for.
    text(|text, len| unsafe { (mpi().functions.MPI_Get_processor_name)(text, len) })
}

/// The seconds on the running MPI's clock.
pub fn wall_time() -> f64 {
    // SAFETY: a plain query.
    unsafe { (mpi().functions.MPI_Wtime)() }
}

/// "rank 3 on node17", by the numbering of the launcher.
pub fn whereabouts() -> String {
    if !is_running() {
        return format!("process {}", std::process::id());
    }
    format!("rank {} on {}", Comm::world().rank(), processor_name())
}

/// Reports a fault that the other ranks cannot be told of, and ends the whole job.
pub fn abort(cause: &str) -> ! {
    say(&format!("fatal: {}: {cause}", whereabouts()));
    crate::trace::save();
    if is_running() {
        // MPICH's launcher drops the output that it has not passed on when the abort reaches it.
        std::thread::sleep(std::time::Duration::from_millis(250));
        // SAFETY: it is running.
        unsafe { (mpi().functions.MPI_Abort)(mpi().constants.world, 1) };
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
