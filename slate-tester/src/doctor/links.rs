//! Times messages between pairs of ranks, and compares every word that arrives.
//!
//! All pairs run at once, as in a routine. So the time taken does not grow with the job, and a bandwidth is one pair's
//! share of the link. A rank keeps to the schedule of messages whatever it receives.

use std::rc::Rc;
use std::time::Instant;

use slate_core::comm::{Arguments, Comm};
use slate_core::device::{Allocation, Device, Memory};
use slate_core::error::Result;
use slate_core::layout::Block;

use super::facts::{Link, Path, Reach};
use super::watchdog::Watchdog;

/// Round trips with messages of one length.
#[derive(Clone, Copy)]
struct Series {
    words: usize,
    trips: usize,
}

/// For the latency.
const SHORT: Series = Series { words: 1, trips: 51 };
/// For the bandwidth.
const LONG: Series = Series { words: 1 << 19, trips: 5 };

/// What one rank finds in a series.
struct Timing {
    /// For a message one way. Only the leader's count.
    seconds: f64,
    /// Whether every word that came was right.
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

/// The halves of a buffer.
#[derive(Clone, Copy)]
enum Half {
    Outgoing,
    Incoming,
}

/// To a GPU, or from it.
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
    /// Where payloads are written and compared. On the host's path they travel from here too.
    words: Vec<u64>,
}

struct Buffers {
    device: Rc<dyn Device>,
    own: Allocation,
    pinned: Allocation,
}

/// One half of `buffer`, cut to `len` words.
fn half(buffer: *mut u64, which: Half, len: usize) -> Block<u64> {
    let start = match which {
        Half::Outgoing => 0,
        Half::Incoming => LONG.words,
    };
    // SAFETY: every buffer has room for two long messages.
    unsafe { Block::from_raw(buffer.wrapping_add(start), len, 1, len) }
}

impl<'a> Endpoint<'a> {
    /// All paths but the host's need a `device`. Collective.
    pub fn new(all: &'a Comm, path: Path, device: Option<Rc<dyn Device>>) -> Result<Self> {
        let buffers = |device: Rc<dyn Device>| {
            let allocate = |kind| Allocation::new(device.clone(), kind, 2 * LONG.words * size_of::<u64>(), "messages");
            Ok(Buffers { own: allocate(Memory::Exchange)?, pinned: allocate(Memory::Pinned)?, device })
        };
        let gpu = all.agree(&Arguments::of("doctor"), device.map(buffers).transpose())?;
        Ok(Self { all, path, gpu, words: vec![0; 2 * LONG.words] })
    }

    /// The links within and between `nodes`, which list their ranks, where there are any. Collective.
    pub fn measure(mut self, nodes: &[Vec<usize>], watchdog: &Watchdog) -> Vec<Link> {
        // Between nodes a rank meets those that have its own place on theirs.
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
            // As MPI carries them: the seconds of a short message and of a long one, and 1 if any arrived damaged.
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

    /// Takes the outgoing half of `words` to the GPU, or brings the incoming one from it, if there is one.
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
            let message = half(buffer, which, len).as_raw_slice();
            match which {
                Half::Outgoing => {
                    stage(Direction::Download);
                    // SAFETY: nothing queued uses the buffer, which outlives the wait.
                    unsafe { self.all.send_raw(message, peer) }.wait();
                }
                Half::Incoming => {
                    // SAFETY: as above.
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
                self.all.receive(&mut [0u8], peer).wait()
            } else {
                self.all.send(&[0u8], peer).wait()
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
    /// Copies between one half of a `host` buffer and that of the GPU's own, and waits.
    fn copy(&self, host: *mut u64, which: Half, len: usize, transfer: Direction) {
        let host = half(host, which, len).cast();
        let own = half(self.own.ptr(), which, len).cast();
        // SAFETY: both buffers outlive the wait, and no message uses them meanwhile.
        unsafe {
            match transfer {
                Direction::Upload => self.device.upload(host, own),
                Direction::Download => self.device.download(own, host),
            }
        }
        self.device.wait();
    }
}

/// Two rounds of disjoint pairs, in which each rank that has company in its group takes part. Partners are half a group
/// apart, and so likely to be on different sockets or switches.
fn rounds(groups: &[Vec<usize>]) -> [Vec<[usize; 2]>; 2] {
    let halves = groups.iter().flat_map(|group| (0..group.len() / 2).map(|i| [group[i], group[i + group.len() / 2]]));
    let odd = groups.iter().filter(|group| group.len() > 1 && group.len() % 2 == 1);
    [halves.collect(), odd.map(|group| [group[0], group[group.len() - 1]]).collect()]
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
