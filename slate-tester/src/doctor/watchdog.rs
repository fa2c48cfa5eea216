//! Ends a rank whose step never returns, as one in a broken network or driver may not.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use slate_core::comm::whereabouts;
use slate_core::settings::say;

/// It watches until it is dropped.
pub struct Watchdog(Sender<String>);

impl Watchdog {
    pub fn start(seconds: u32) -> Self {
        let (sender, steps) = channel();
        let place = whereabouts();
        std::thread::spawn(move || {
            let mut step = "waiting for the other ranks to start".to_owned();
            loop {
                match steps.recv_timeout(Duration::from_secs(seconds.into())) {
                    Ok(next) => step = next,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => break,
                }
            }
            say(&format!(
                "fatal: {place} has spent {seconds} s {step}; tell the machine's administrators, or raise --timeout"
            ));
            // SAFETY: it only ends the process. This thread may not call MPI, and exit handlers might hang too. The
            // launcher ends the other ranks, or else their own watchdogs do.
            unsafe { libc::_exit(1) }
        });
        Self(sender)
    }

    /// Restarts the clock. `step` follows "has spent 120 s".
    pub fn begin(&self, step: impl Into<String>) {
        let _ = self.0.send(step.into());
    }
}
