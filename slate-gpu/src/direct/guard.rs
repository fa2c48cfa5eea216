//! The first message with a GPU's addresses, which a rank sends to itself. If MPI faults on them, the job ends with the fix.
//!
//! Going on after such a fault would not be safe, since MPI may have been left in any state.

use std::ffi::c_int;
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::{Mutex, OnceLock, PoisonError};

use slate_core::comm::{Comm, Pending, whereabouts};

const MESSAGE_BYTES: usize = 64;

const CAUSE: &str = "cannot send messages directly between GPUs: this MPI faults on their addresses; set SLATE_GPU_AWARE_MPI=0, or for \
                     speed use an MPI whose transports are all built for these GPUs";

/// What the handler prints. It is made beforehand, since a handler must not allocate.
static LAST_WORDS: OnceLock<String> = OnceLock::new();

/// The launcher ends the other ranks when this one has exited.
extern "C" fn end_job(_: c_int) {
    let line = LAST_WORDS.get().map_or("", String::as_str);
    // SAFETY: a handler may call all three. Some launchers drop the output that they have not yet passed on when a rank dies.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::poll(null_mut(), 0, 250);
        libc::_exit(1)
    }
}

/// `buffer` has room for two messages on the GPU. Collective.
pub fn send_to_self(all: &Comm, buffer: *mut u8) {
    let alone = Comm::split(all, all.rank(), 0);
    let [out, into] =
        [0, MESSAGE_BYTES].map(|offset| slice_from_raw_parts_mut(buffer.wrapping_add(offset), MESSAGE_BYTES));
    LAST_WORDS.get_or_init(|| format!("slate: fatal: {}: {CAUSE}\n", whereabouts()));

    // Handlers are the whole process's.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the buffer is the test's own, and the program's handlers are put back.
    unsafe {
        let handler = libc::sigaction { sa_sigaction: end_job as *const () as usize, ..std::mem::zeroed() };
        let earlier = [libc::SIGSEGV, libc::SIGBUS].map(|signal| {
            let mut earlier = std::mem::zeroed();
            libc::sigaction(signal, &handler, &mut earlier);
            (signal, earlier)
        });
        Pending::from_iter([alone.receive_raw(into, 0), alone.send_raw(out, 0)]).wait();
        earlier.iter().for_each(|(signal, action)| _ = libc::sigaction(*signal, action, null_mut()));
    }
}
