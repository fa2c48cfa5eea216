//! Turns Ctrl-C into a cancellation, for the length of one call from Python's main thread.
//!
//! Python's own handler only notes the signal, for the interpreter to act on when the call has returned. It still runs
//! after ours.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use slate::Canceller;

static CANCELLER: AtomicPtr<Canceller> = AtomicPtr::new(null_mut());
static PYTHONS_HANDLER: AtomicUsize = AtomicUsize::new(0);

extern "C" fn on_interrupt(signal: c_int) {
    unsafe { CANCELLER.load(SeqCst).as_ref() }.inspect(|canceller| canceller.cancel());
    unsafe { std::mem::transmute::<usize, extern "C" fn(c_int)>(PYTHONS_HANDLER.load(SeqCst))(signal) };
}

/// While this guard lives, SIGINT cancels a context's routine.
pub struct Watch<'a> {
    before: libc::sigaction,
    canceller: PhantomData<&'a Canceller>,
}

impl<'a> Watch<'a> {
    /// Returns `None` unless the signal has a plain handler, as Python's is.
    pub fn start(canceller: &'a Canceller) -> Option<Self> {
        let mut before: libc::sigaction = unsafe { std::mem::zeroed() };
        unsafe { libc::sigaction(libc::SIGINT, null_mut(), &mut before) };
        let ours = on_interrupt as *const () as usize;
        if [libc::SIG_DFL, libc::SIG_IGN, ours].contains(&before.sa_sigaction)
            || before.sa_flags & libc::SA_SIGINFO != 0
        {
            return None;
        }
        PYTHONS_HANDLER.store(before.sa_sigaction, SeqCst);
        CANCELLER.store(std::ptr::from_ref(canceller).cast_mut(), SeqCst);
        unsafe { libc::sigaction(libc::SIGINT, &libc::sigaction { sa_sigaction: ours, ..before }, null_mut()) };
        Some(Self { before, canceller: PhantomData })
    }
}

impl Drop for Watch<'_> {
    /// A request that came too late for this call must not stop the next one.
    fn drop(&mut self) {
        unsafe { libc::sigaction(libc::SIGINT, &self.before, null_mut()) };
        unsafe { CANCELLER.swap(null_mut(), SeqCst).as_ref() }.inspect(|canceller| canceller.withdraw());
    }
}
