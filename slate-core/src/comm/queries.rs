//! Questions to MPI about its own state. None of them can end the job, so a report of a fault can use them.

use std::ffi::{c_char, c_int};

use super::abi::LONGEST_TEXT;
use super::library::{MPI, is_inherited, mpi};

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

/// Calls `write` with a buffer and a length for MPI to fill in, and returns the string that MPI wrote.
pub(super) fn text(write: impl FnOnce(*mut c_char, &mut c_int) -> c_int) -> String {
    let mut text = vec![0u8; LONGEST_TEXT];
    let mut len = 0;
    write(text.as_mut_ptr().cast(), &mut len);
    String::from_utf8_lossy(&text[..len as usize]).trim_end_matches('\0').to_owned()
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
    let mut rank = 0;
    // SAFETY: MPI is running, and writes one `int`.
    unsafe { (mpi().functions.MPI_Comm_rank)(mpi().constants.world, &mut rank) };
    format!("rank {rank} on {}", processor_name())
}
