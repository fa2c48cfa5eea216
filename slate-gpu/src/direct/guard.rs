//! The first message with a GPU's addresses, sent so that the process survives if MPI faults on them.
//!
//! A rank sends it to itself, on a communicator that nothing else uses. The call runs on a stack of its own, which a
//! fault abandons.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, PoisonError};

use slate_core::comm::{Comm, Pending, Threading, abort, threading};

const STACK_BYTES: usize = 16 << 20;
const MESSAGE_BYTES: usize = 64;

const CAUSE: &str =
    "this MPI faults on their addresses; for speed, use one whose transports are all built for these GPUs";

/// `buffer` has room for two messages on the GPU. Collective.
pub fn send_to_self(all: &Comm, buffer: *mut u8) -> Result<(), String> {
    let alone = Comm::split(all, all.rank(), 0);
    let [out, into] =
        [0, MESSAGE_BYTES].map(|offset| slice_from_raw_parts_mut(buffer.wrapping_add(offset), MESSAGE_BYTES));
    // SAFETY: the buffer is the test's own.
    if survives(&mut || unsafe { Pending::from_iter([alone.receive_raw(into, 0), alone.send_raw(out, 0)]) }.wait()) {
        return Ok(());
    }
    if threading() == Threading::Multiple {
        // The abandoned call may hold a lock.
        abort(&format!("cannot send messages directly between GPUs: {CAUSE}, or set SLATE_GPU_AWARE_MPI=0"));
    }
    // Its message will never complete.
    std::mem::forget(alone);
    Err(CAUSE.into())
}

/// Whether `work` ends without a fault.
fn survives(mut work: &mut dyn FnMut()) -> bool {
    static CALLER: AtomicPtr<libc::ucontext_t> = AtomicPtr::new(null_mut());
    static WORK: AtomicPtr<()> = AtomicPtr::new(null_mut());
    static FINISHED: AtomicBool = AtomicBool::new(false);
    extern "C" fn enter() {
        // SAFETY: the caller's reference, which lives until control is back there.
        unsafe { (*WORK.load(SeqCst).cast::<&mut dyn FnMut()>())() };
        FINISHED.store(true, SeqCst);
    }
    extern "C" fn escape(_: c_int) {
        // SAFETY: the caller is waiting in `swapcontext`. This restores its signal mask too.
        unsafe { libc::setcontext(CALLER.load(SeqCst)) };
    }

    // Handlers are the whole process's.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);

    let mut stack = vec![0u8; STACK_BYTES];
    let [mut caller, mut trial] = [MaybeUninit::<libc::ucontext_t>::zeroed(); 2];
    CALLER.store(caller.as_mut_ptr(), SeqCst);
    WORK.store((&raw mut work).cast(), SeqCst);
    FINISHED.store(false, SeqCst);
    // SAFETY: the contexts and the stack stay where they are until control is back, and the handlers are restored.
    unsafe {
        let handler = libc::sigaction { sa_sigaction: escape as *const () as usize, ..std::mem::zeroed() };
        let earlier = [libc::SIGSEGV, libc::SIGBUS].map(|signal| {
            let mut earlier = std::mem::zeroed();
            libc::sigaction(signal, &handler, &mut earlier);
            (signal, earlier)
        });
        let trial = trial.assume_init_mut();
        libc::getcontext(trial);
        (trial.uc_stack.ss_sp, trial.uc_stack.ss_size, trial.uc_link) =
            (stack.as_mut_ptr().cast(), stack.len(), CALLER.load(SeqCst));
        libc::makecontext(trial, enter, 0);
        libc::swapcontext(CALLER.load(SeqCst), trial);
        earlier.iter().for_each(|(signal, action)| _ = libc::sigaction(*signal, action, null_mut()));
    }
    FINISHED.load(SeqCst)
}
