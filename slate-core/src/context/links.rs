//! Times the links within and between nodes when a context is made, so that routines can choose methods that suit them.

use std::time::Instant;

use super::{Link, Machine};
use crate::comm::{Comm, Nodes};
use crate::scalar::order::sort_ascending;
use crate::tuning::messages::{LEAST_LINK_SLOWDOWN, LINK_TEST_BYTES};

impl Machine {
    /// This machine, with its links slowed to match those between the ranks of `all`, which lie on several `nodes`.
    /// Collective.
    pub(super) fn with_links_of(self, all: &Comm, nodes: &Nodes) -> Self {
        let own_node = &nodes.all()[nodes.locate(all.rank()).0];
        let far = opposite(all.rank(), &nodes.ranks_by_seat()).filter(|partner| !own_node.contains(partner));
        let network = self.network.measured(all, far);
        let in_node = if nodes.has_two_levels() {
            self.in_node.measured(all, opposite(all.rank(), own_node))
        } else {
            self.in_node
        };
        Self { network, in_node, ..self }
    }
}

impl Link {
    /// This link, slowed to match the median time of the messages between the ranks that have a `partner`. Collective.
    fn measured(self, all: &Comm, partner: Option<usize>) -> Self {
        let median = |bytes: usize, trials: usize, rounds: u32| {
            let mut times =
                all.collect(&[partner.map_or(-1.0, |partner| least_time(all, partner, bytes, trials, rounds))]);
            times.retain(|&seconds| seconds >= 0.0);
            sort_ascending(&mut times);
            times.get(times.len() / 2).copied().unwrap_or(0.0)
        };
        let short = median(8, 12, 4);
        let long = median(LINK_TEST_BYTES, 2, 1);
        Self {
            latency: self.latency * slowdown(short, self.latency),
            bandwidth: self.bandwidth / slowdown(long - short, LINK_TEST_BYTES as f64 / self.bandwidth),
        }
    }
}

/// The factor by which a time in `seconds` exceeds the `usual` one. It is rounded, so that noise seldom changes it: to
/// 1 if it is small, and otherwise to a power of two.
fn slowdown(seconds: f64, usual: f64) -> f64 {
    let factor = seconds / usual;
    if factor >= LEAST_LINK_SLOWDOWN { factor.log2().round().exp2() } else { 1.0 }
}

#[cfg(test)]
impl super::Context {
    /// Changes the assumed speeds. The links within a node become faster with the network, but never slower.
    pub(crate) fn slow_network_by(&mut self, latency: f64, slowness: f64) {
        let Machine { network, in_node, .. } = &mut self.machine;
        for (link, slowness) in [(network, slowness), (in_node, slowness.min(1.0))] {
            link.latency *= latency;
            link.bandwidth /= slowness;
        }
    }
}

/// The rank that lies half of `ranks` away from `rank`, so that the two are each other's partners. If the number of
/// ranks is odd, the first has none.
fn opposite(rank: usize, ranks: &[usize]) -> Option<usize> {
    let half = ranks.len() / 2;
    let ranks = &ranks[ranks.len() % 2..];
    let position = ranks.iter().position(|&other| other == rank)?;
    Some(ranks[(position + half) % (2 * half)])
}

/// The seconds of one round in which this rank and its `partner` send each other `bytes`. The result is the best of
/// several `trials`, each of which averages over several `rounds`. A first trial is not counted, because it opens the
/// connection, and an idle link may take a burst faster than its steady rate.
fn least_time(all: &Comm, partner: usize, bytes: usize, trials: usize, rounds: u32) -> f64 {
    let message = vec![0u8; bytes];
    let mut arriving = message.clone();
    let trial = |_| {
        let start = Instant::now();
        (0..rounds).for_each(|_| all.send_and_receive([(partner, &message[..])], [(partner, &mut arriving[..])]));
        (start.elapsed() / rounds).as_secs_f64()
    };
    Vec::from_iter((0..=trials).map(trial)).into_iter().skip(1).fold(f64::INFINITY, f64::min)
}
