//! The time that ranks share: nanoseconds since 1970, by one rank's clock.

use std::sync::OnceLock;
use std::time::{Instant, SystemTime};

use crate::comm::Comm;

/// The quickest of so many round trips gives the difference between two clocks.
const ROUND_TRIPS: usize = 8;

static LOADED: OnceLock<Instant> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn note() {
        loaded();
    }
    note
};

/// When this code was loaded. That is before `MPI_Init` has returned on any rank, so before the job writes anything.
pub fn loaded() -> Instant {
    *LOADED.get_or_init(Instant::now)
}

/// It never jumps, as the system's may.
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

    /// Answers `peer`'s [`Clock::aligned_with`].
    pub fn tell(self, all: &Comm, peer: usize) {
        for _ in 0..ROUND_TRIPS {
            all.receive(&mut [0u8], peer).wait();
            all.send(&[self.now()], peer).wait();
        }
    }

    /// This clock, set by `peer`'s (Cristian, Distributed Computing 3, 1989).
    pub fn aligned_with(self, all: &Comm, peer: usize) -> Self {
        let round_trip = |_| {
            let (before, mut theirs) = (self.now(), [0i64]);
            all.send(&[0u8], peer).wait();
            all.receive(&mut theirs, peer).wait();
            let doubt = (self.now() - before) / 2;
            (doubt, theirs[0] - (before + doubt))
        };
        let (doubt, lag) = (0..ROUND_TRIPS).map(round_trip).min().unwrap_or_default();
        // Clocks that cannot be told apart are most likely the same node's.
        if lag.abs() > doubt { Self { at_load: self.at_load + lag } } else { self }
    }
}
