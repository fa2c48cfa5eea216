//! Times the network when a context is made, so that routines can choose methods that suit a slow one.

use std::time::Instant;

use super::Machine;
use crate::comm::Comm;
use crate::scalar::order::sort_ascending;
use crate::tuning::messages::{LINK_CLASS_RATIO, LINK_TEST_BYTES};

impl Machine {
    /// This machine, with its network slowed to match the median link between distant ranks of `all`. The slowdown is
    /// rounded down to a power of [`LINK_CLASS_RATIO`]. Collective.
    pub(super) fn with_links_of(self, all: &Comm) -> Self {
        let median = |own: f64| {
            let mut times = all.collect(&[own]);
            sort_ascending(&mut times);
            times[times.len() / 2]
        };
        let class =
            |seconds: f64, usual: f64| LINK_CLASS_RATIO.powi((seconds / usual).max(1.0).log(LINK_CLASS_RATIO) as i32);
        let short = median(least_time(all, 8, 12, 4));
        let long = median(least_time(all, LINK_TEST_BYTES, 2, 1));
        let latency = class(short, self.latency);
        let slowness = class(long - short, LINK_TEST_BYTES as f64 / self.network);
        Self { latency: self.latency * latency, network: self.network / slowness, ..self }
    }
}

#[cfg(test)]
impl super::Context {
    pub(crate) fn slow_network_by(&mut self, latency: f64, slowness: f64) {
        self.machine.latency *= latency;
        self.machine.network /= slowness;
    }
}

/// The seconds of one round in which each rank sends `bytes` to the rank half the communicator away. The result is the
/// best of several `trials`, each of which averages over several `rounds`.
fn least_time(all: &Comm, bytes: usize, trials: usize, rounds: u32) -> f64 {
    let [to, from] = [all.size() / 2, all.size().div_ceil(2)].map(|ahead| (all.rank() + ahead) % all.size());
    let message = vec![0u8; bytes];
    let mut arriving = message.clone();
    let trial = |_| {
        let start = Instant::now();
        (0..rounds).for_each(|_| all.send_and_receive([(to, &message[..])], [(from, &mut arriving[..])]));
        (start.elapsed() / rounds).as_secs_f64()
    };
    (0..trials).map(trial).fold(f64::INFINITY, f64::min)
}
