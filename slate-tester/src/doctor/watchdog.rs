//! Terminates a rank that hangs in one step, which can happen with a broken network or driver.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use slate_core::comm::whereabouts;
use slate_core::settings::say;

/// A thread that exits the process if a step exceeds the timeout. The thread stops when this value is dropped.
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
            // SAFETY: `_exit` only ends the process. It is used because this thread may not call MPI, and exit handlers
            // might hang too. The launcher or the other ranks' own watchdogs then end those ranks.
            unsafe { libc::_exit(1) }
        });
        Self(sender)
    }

    /// Starts a new step, and restarts the timeout. In the error message, `step` follows words like "has spent 120 s".
    pub fn begin(&self, step: impl Into<String>) {
        let _ = self.0.send(step.into());
    }
}
