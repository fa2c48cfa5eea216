//! The paced mode, in which products take the time that they would on a GPU of a given rate, but no processor's time.
//!
//! Each stream keeps a clock, which tells when its queued work will end. A product advances it, and a wait sleeps until
//! then. The streams share one GPU, so a product also delays the work that is queued on the others. Kernels and copies
//! take no time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::machine::setting;

static FLOPS: AtomicU64 = AtomicU64::new(0);

/// The GPU's rate in operations a second, if it is paced.
fn rate() -> Option<f64> {
    extern "C" fn report() {
        // The line is written at once, so that the lines of several ranks do not mix.
        let line = format!("stand-in: paced flops={}\n", FLOPS.load(Ordering::Relaxed));
        eprint!("{line}");
    }
    static RATE: OnceLock<Option<f64>> = OnceLock::new();
    *RATE.get_or_init(|| {
        let megaflops = setting("STANDIN_PACE")?;
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(report) };
        Some(1e6 * megaflops as f64)
    })
}

/// For each stream, the time at which its queued work ends.
pub struct Clocks(Vec<Instant>);

impl Clocks {
    pub const NONE: Self = Self(Vec::new());

    pub fn add_stream(&mut self) {
        self.0.push(Instant::now());
    }

    pub fn end_of(&self, stream: usize) -> Instant {
        self.0[stream - 1]
    }

    /// Holds back a stream's later work until `time`.
    pub fn hold(&mut self, stream: usize, time: Instant) {
        self.0[stream - 1] = self.end_of(stream).max(time);
    }

    /// Adds work of this many `flops` to a stream.
    pub fn advance(&mut self, stream: usize, flops: usize) {
        let Some(rate) = rate() else { return };
        FLOPS.fetch_add(flops as u64, Ordering::Relaxed);
        let start = self.end_of(stream).max(Instant::now());
        let duration = Duration::from_secs_f64(flops as f64 / rate);
        self.0.iter_mut().filter(|end| **end > start).for_each(|end| *end += duration);
        self.0[stream - 1] = start + duration;
    }

    /// Sleeps until a stream's work has ended.
    pub fn wait(&self, stream: usize) {
        std::thread::sleep(self.end_of(stream).saturating_duration_since(Instant::now()));
    }
}
