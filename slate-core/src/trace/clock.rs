//! The clock that all ranks of a trace share: nanoseconds since 1970, according to one rank's system clock.

use std::sync::OnceLock;
use std::time::{Instant, SystemTime};

static LOADED: OnceLock<Instant> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn note() {
        loaded();
    }
    note
};

/// Returns the time at which this code was loaded. That is before `MPI_Init` has returned on any rank, and so before
/// the job writes anything.
pub fn loaded() -> Instant {
    *LOADED.get_or_init(Instant::now)
}

/// A monotonic clock. Unlike the system clock, it never jumps.
#[derive(Clone, Copy)]
pub struct Clock {
    at_load: i64,
}

impl Clock {
    pub fn of_system() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { at_load: now.saturating_sub(loaded().elapsed()).as_nanos() as i64 }
    }

    pub fn at(self, instant: Instant) -> i64 {
        self.at_load + instant.saturating_duration_since(loaded()).as_nanos() as i64
    }

    pub fn now(self) -> i64 {
        self.at(Instant::now())
    }

    /// Returns this clock, set forward by `lag` nanoseconds.
    pub fn advanced(self, lag: i64) -> Self {
        Self { at_load: self.at_load + lag }
    }
}
