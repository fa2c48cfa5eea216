//! Tests whether MPI faults on GPU addresses, with a message that a rank sends to itself under a signal handler.
//!
//! If MPI faults, the handler prints how to fix the setup and ends the job. Continuing would not be safe, since MPI may
//! have been left in any state.

use std::ffi::c_int;
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::{Mutex, OnceLock, PoisonError};

use slate_core::comm::{Comm, Pending, RawSlice, whereabouts};

const MESSAGE_BYTES: usize = 64;

const CAUSE: &str = "cannot send messages directly between GPUs: this MPI faults on their addresses; set \
                     SLATE_GPU_AWARE_MPI=0, or for speed use an MPI whose transports are all built for these GPUs";

/// The text that the signal handler prints. It is built in advance, since a signal handler must not allocate.
static FAULT_MESSAGE: OnceLock<String> = OnceLock::new();

/// The signal handler: prints the fault message and exits. The MPI launcher then ends the other ranks.
extern "C" fn end_job(_: c_int) {
    let line = FAULT_MESSAGE.get().map_or("", String::as_str);
    // SAFETY: `write`, `poll` and `_exit` are async-signal-safe. The `poll` is a short sleep, because some launchers
    // drop the output that they have not yet forwarded when a rank dies.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::poll(null_mut(), 0, 250);
        libc::_exit(1)
    }
}

/// Sends one message from this rank to itself in GPU memory, and ends the job if MPI faults. `buffer` is device memory
/// that is large enough for two messages. Collective.
pub fn send_to_self(all: &Comm, buffer: *mut u8) {
    let alone = Comm::split(all, all.rank(), 0);
    let [out, into] =
        [0, MESSAGE_BYTES].map(|offset| slice_from_raw_parts_mut(buffer.wrapping_add(offset), MESSAGE_BYTES));
    FAULT_MESSAGE.get_or_init(|| format!("slate: fatal: {}: {CAUSE}\n", whereabouts()));

    // Signal handlers are process-wide, so only one thread at a time may replace them.
    static HANDLER_LOCK: Mutex<()> = Mutex::new(());
    let _lock = HANDLER_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: only this test uses the buffer, and the program's signal handlers are restored afterwards.
    unsafe {
        let handler = libc::sigaction { sa_sigaction: end_job as *const () as usize, ..std::mem::zeroed() };
        let earlier = [libc::SIGSEGV, libc::SIGBUS].map(|signal| {
            let mut earlier = std::mem::zeroed();
            libc::sigaction(signal, &handler, &mut earlier);
            (signal, earlier)
        });
        Pending::from_iter([alone.receive_raw(RawSlice::new(into), 0), alone.send_raw(RawSlice::new(out), 0)]).wait();
        earlier.iter().for_each(|(signal, action)| _ = libc::sigaction(*signal, action, null_mut()));
    }
}
