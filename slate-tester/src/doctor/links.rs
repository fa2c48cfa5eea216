//! Times messages between pairs of ranks, and verifies every word that arrives.
//!
//! All pairs run at once, as they do in a routine. The test's duration therefore does not grow with the job, and each
//! bandwidth is one pair's share of the link. A rank follows the same schedule of messages even if it receives
//! corrupted data.

use std::rc::Rc;
use std::time::Instant;

use slate_core::comm::{Arguments, Comm, RawSlice};
use slate_core::device::{Allocation, Device, Memory};
use slate_core::error::Result;
use slate_core::layout::{Block, HostBlock};

use super::facts::{Link, Path, Reach};
use super::watchdog::Watchdog;

/// A series of round trips with messages of one length.
#[derive(Clone, Copy)]
struct Series {
    words: usize,
    trips: usize,
}

/// The series that measures latency.
const SHORT: Series = Series { words: 1, trips: 51 };
/// The series that measures bandwidth.
const LONG: Series = Series { words: 1 << 19, trips: 5 };

/// One rank's results for a series.
struct Timing {
    /// The median one-way time of a message. Only the leader's value is used.
    seconds: f64,
    /// Whether every received word had the expected value.
    is_intact: bool,
}

struct Rate {
    pair: [usize; 2],
    gigabytes_per_second: f64,
}

/// The leader of a pair sends first, and the follower answers.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Leader,
    Follower,
}

/// A half of a message buffer, which holds one outgoing and one incoming message.
#[derive(Clone, Copy)]
enum Half {
    Outgoing,
    Incoming,
}

/// The direction of a copy between the host and a GPU.
#[derive(Clone, Copy)]
enum Direction {
    Upload,
    Download,
}

/// One rank's end of a path.
pub struct Endpoint<'a> {
    all: &'a Comm,
    path: Path,
    gpu: Option<Buffers>,
    /// The host buffer in which payloads are written and verified. With [`Path::Host`] it is also the buffer given to
    /// MPI.
    words: Vec<u64>,
}

/// The message buffers for a GPU path: `own` in device memory, and `pinned` in host memory for staging.
struct Buffers {
    device: Rc<dyn Device>,
    own: Allocation,
    pinned: Allocation,
}

/// Returns the first `len` words of one half of `buffer`.
fn half(buffer: *mut u64, which: Half, len: usize) -> *mut [u64] {
    let start = match which {
        Half::Outgoing => 0,
        Half::Incoming => LONG.words,
    };
    std::ptr::slice_from_raw_parts_mut(buffer.wrapping_add(start), len)
}

impl<'a> Endpoint<'a> {
    /// Allocates the buffers. Every path except [`Path::Host`] needs a `device`. Collective.
    pub fn new(all: &'a Comm, path: Path, device: Option<Rc<dyn Device>>) -> Result<Self> {
        let buffers = |device: Rc<dyn Device>| {
            let allocate = |kind| Allocation::new(device.clone(), kind, 2 * LONG.words * size_of::<u64>(), "messages");
            Ok(Buffers { own: allocate(Memory::Exchange)?, pinned: allocate(Memory::Pinned)?, device })
        };
        let gpu = all.agree(&Arguments::of("doctor"), device.map(buffers).transpose())?;
        Ok(Self { all, path, gpu, words: vec![0; 2 * LONG.words] })
    }

    /// Measures this path within nodes and between nodes, where the job has such pairs of ranks. `nodes` lists the
    /// ranks of each node. Collective.
    pub fn measure(mut self, nodes: &[Vec<usize>], watchdog: &Watchdog) -> Vec<Link> {
        // Between nodes, a rank is paired with ranks that have the same position within their node.
        let places = 0..nodes.iter().map(Vec::len).max().unwrap_or(0);
        let across = Vec::from_iter(places.map(|i| nodes.iter().filter_map(|node| node.get(i).copied()).collect()));
        [self.link(nodes, Reach::WithinNode, watchdog), self.link(&across, Reach::BetweenNodes, watchdog)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn link(&mut self, groups: &[Vec<usize>], reach: Reach, watchdog: &Watchdog) -> Option<Link> {
        let rank = self.all.rank();
        let name = self.path.describe(reach);
        let mut latencies = Vec::new();
        let mut rates = Vec::new();
        let mut damaged = Vec::new();
        for pairs in rounds(groups) {
            // This rank's results, as an array for MPI: the time of a short message, the time of a long one, and 1 if
            // any arrived corrupted.
            let mut own = [0.0; 3];
            if let Some(&[first, second]) = pairs.iter().find(|pair| pair.contains(&rank)) {
                let peer = first + second - rank;
                let role = if rank == first { Role::Leader } else { Role::Follower };
                watchdog.begin(format!("on {name}, with rank {peer}"));
                let short = self.time(SHORT, peer, role);
                let long = self.time(LONG, peer, role);
                own = [short.seconds, long.seconds, f64::from(!(short.is_intact && long.is_intact))];
            }
            watchdog.begin(format!("waiting for other ranks' {name}"));
            let results = self.all.collect(&own);
            let results = results.as_chunks::<3>().0;
            let got_damage = |rank: usize| matches!(results[rank], [_, _, damage] if damage != 0.0);
            for [first, second] in pairs {
                let [short, long, _] = results[first];
                latencies.push(short * 1e6);
                let gigabytes_per_second = (LONG.words * size_of::<u64>()) as f64 / long / 1e9;
                rates.push(Rate { pair: [first, second], gigabytes_per_second });
                damaged.extend([[first, second], [second, first]].into_iter().filter(|&[_, to]| got_damage(to)));
            }
        }
        let slowest = rates.iter().min_by(|a, b| a.gigabytes_per_second.total_cmp(&b.gigabytes_per_second))?;
        Some(Link {
            path: self.path,
            is_between_nodes: reach == Reach::BetweenNodes,
            pairs: rates.len(),
            microseconds: median(latencies),
            gigabytes_per_second: median(rates.iter().map(|rate| rate.gigabytes_per_second).collect()),
            slowest_pair: slowest.pair,
            slowest_gigabytes_per_second: slowest.gigabytes_per_second,
            damaged,
        })
    }

    fn time(&mut self, Series { words: len, trips }: Series, peer: usize, role: Role) -> Timing {
        let mut seconds = Vec::new();
        let mut is_intact = true;
        for trip in 1..=trips {
            let word = |from: usize, i: usize| slate_core::comm::test_word(trip, from, i);
            self.words[..len].iter_mut().enumerate().for_each(|(i, out)| *out = word(self.all.rank(), i));
            let words = self.words.as_mut_ptr();
            self.copy(words, Half::Outgoing, len);
            seconds.push(self.round_trip(words, len, peer, role) / 2.0);
            self.copy(words, Half::Incoming, len);
            is_intact &= self.words[LONG.words..][..len].iter().enumerate().all(|(i, &came)| came == word(peer, i));
        }
        Timing { seconds: median(seconds), is_intact }
    }

    /// Uploads the outgoing half of `words` to the GPU, or downloads the incoming half. Does nothing without a GPU.
    fn copy(&self, words: *mut u64, which: Half, len: usize) {
        if let Some(gpu) = &self.gpu {
            let transfer = match which {
                Half::Outgoing => Direction::Upload,
                Half::Incoming => Direction::Download,
            };
            gpu.copy(words, which, len, transfer);
        }
    }

    fn round_trip(&self, words: *mut u64, len: usize, peer: usize, role: Role) -> f64 {
        let staging = self.gpu.as_ref().filter(|_| self.path == Path::Staged);
        let buffer = self.gpu.as_ref().map_or(words, |gpu| staging.map_or(gpu.own.ptr(), |_| gpu.pinned.ptr()));
        let pass = |which: Half| {
            let stage = |transfer| staging.map_or((), |gpu| gpu.copy(buffer, which, len, transfer));
            let message = RawSlice::new(half(buffer, which, len));
            match which {
                Half::Outgoing => {
                    stage(Direction::Download);
                    // SAFETY: no queued GPU operation uses the buffer, and the buffer outlives the wait.
                    unsafe { self.all.send_raw(message, peer) }.wait();
                }
                Half::Incoming => {
                    // SAFETY: no queued GPU operation uses the buffer, and the buffer outlives the wait.
                    unsafe { self.all.receive_raw(message, peer) }.wait();
                    stage(Direction::Upload);
                }
            }
        };
        let order = match role {
            Role::Leader => [Half::Outgoing, Half::Incoming],
            Role::Follower => [Half::Incoming, Half::Outgoing],
        };
        let mut seconds = 0.0;
        let mut trip = || {
            // The clock starts once the peer has its payload ready.
            if role == Role::Leader {
                self.all.receive(&mut [0u8], peer)
            } else {
                self.all.send(&[0u8], peer)
            }
            let start = Instant::now();
            order.into_iter().for_each(pass);
            seconds = start.elapsed().as_secs_f64();
        };
        match &self.gpu {
            Some(gpu) => gpu.device.while_current(&mut trip),
            None => trip(),
        }
        seconds
    }
}

impl Buffers {
    /// Copies between one half of a `host` buffer and the same half of the device buffer, and waits for the copy.
    fn copy(&self, host: *mut u64, which: Half, len: usize, transfer: Direction) {
        // SAFETY: every buffer holds two of the longest messages. Both buffers outlive the wait, and no message uses
        // them meanwhile.
        unsafe {
            let host = HostBlock::<u64>::from_raw(half(host, which, len).cast(), len, 1, len).cast();
            let own = Block::<u64>::from_gpu_address(half(self.own.ptr(), which, len).cast(), len, 1, len).cast();
            match transfer {
                Direction::Upload => self.device.upload(host, own),
                Direction::Download => self.device.download(own, host),
            }
        }
        self.device.wait();
    }
}

/// Returns two rounds of disjoint pairs, which together include every rank that is not alone in its group. The second
/// round covers the leftover rank of each odd-sized group. In the first round, partners are half a group apart, so they
/// are likely to be on different sockets or switches.
fn rounds(groups: &[Vec<usize>]) -> [Vec<[usize; 2]>; 2] {
    let halves = groups.iter().flat_map(|group| (0..group.len() / 2).map(|i| [group[i], group[i + group.len() / 2]]));
    let odd = groups.iter().filter(|group| group.len() > 1 && group.len() % 2 == 1);
    [halves.collect(), odd.map(|group| [group[0], group[group.len() - 1]]).collect()]
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
