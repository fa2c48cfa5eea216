//! Tells a slow network from a usual one, for the choice of a method.

use std::time::Instant;

use super::Machine;
use crate::comm::{Comm, Pending};

/// Links are sorted into classes this far apart, so that one job on one machine chooses alike in every run.
const CLASSES_APART: f64 = 8.0;

/// The bytes of the long message. On a usual network it takes a few times as long as a short one.
const LONG: usize = 48 << 10;

impl Machine {
    /// This machine, with its network slowed to the class of the median link between distant ranks of `all`. Collective.
    pub(super) fn with_links_of(self, all: &Comm) -> Self {
        let median = |own: f64| {
            let mut times = all.collect(&[own]);
            times.sort_by(f64::total_cmp);
            times[times.len() / 2]
        };
        let class = |seconds: f64, usual: f64| CLASSES_APART.powi((seconds / usual).max(1.0).log(CLASSES_APART) as i32);
        let short = median(least_time(all, 8, 12, 4));
        let long = median(least_time(all, LONG, 2, 1));
        let latency = class(short, self.latency);
        let slowness = class(long - short, LONG as f64 / self.network);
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

/// The seconds of a round in which each rank sends so many `bytes` to the one opposite: the least of some `trials` of some `rounds`.
fn least_time(all: &Comm, bytes: usize, trials: usize, rounds: u32) -> f64 {
    let [to, from] = [all.size() / 2, all.size().div_ceil(2)].map(|ahead| (all.rank() + ahead) % all.size());
    let message = vec![0u8; bytes];
    let mut arriving = message.clone();
    let trial = |_| {
        let start = Instant::now();
        (0..rounds).for_each(|_| Pending::from_iter([all.receive(&mut arriving, from), all.send(&message, to)]).wait());
        (start.elapsed() / rounds).as_secs_f64()
    };
    (0..trials).map(trial).fold(f64::INFINITY, f64::min)
}
