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

use super::facts::{Link, Path};
use super::watchdog::Watchdog;

/// Words in a message and round trips with it: for the latency, and for the bandwidth.
const SHORT: (usize, usize) = (1, 51);
const LONG: (usize, usize) = (1 << 19, 5);

/// The halves of a buffer.
const OUT: usize = 0;
const IN: usize = 1;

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
fn half(buffer: *mut u64, which: usize, len: usize) -> Block<u64> {
    // SAFETY: every buffer has room for two long messages.
    unsafe { Block::from_raw(buffer.wrapping_add(which * LONG.0), len, 1, len) }
}

impl<'a> Endpoint<'a> {
    /// All paths but the host's need a `device`. Collective.
    pub fn new(all: &'a Comm, path: Path, device: Option<Rc<dyn Device>>) -> Result<Self> {
        let buffers = |device: Rc<dyn Device>| {
            let allocate = |kind| Allocation::new(device.clone(), kind, 2 * LONG.0 * size_of::<u64>(), "messages");
            Ok(Buffers { own: allocate(Memory::Exchange)?, pinned: allocate(Memory::Pinned)?, device })
        };
        let gpu = all.agree(&Arguments::of("doctor"), device.map(buffers).transpose())?;
        Ok(Self { all, path, gpu, words: vec![0; 2 * LONG.0] })
    }

    /// The links within and between `nodes`, which list their ranks, where there are any. Collective.
    pub fn measure(mut self, nodes: &[Vec<usize>], watchdog: &Watchdog) -> Vec<Link> {
        // Between nodes a rank meets those that have its own place on theirs.
        let places = 0..nodes.iter().map(Vec::len).max().unwrap_or(0);
        let across = Vec::from_iter(places.map(|i| nodes.iter().filter_map(|node| node.get(i).copied()).collect()));
        [self.link(nodes, false, watchdog), self.link(&across, true, watchdog)].into_iter().flatten().collect()
    }

    fn link(&mut self, groups: &[Vec<usize>], is_between_nodes: bool, watchdog: &Watchdog) -> Option<Link> {
        let rank = self.all.rank();
        let name = self.path.describe(is_between_nodes);
        let mut latencies = Vec::new();
        let mut rates = Vec::new();
        let mut damaged = Vec::new();
        for pairs in rounds(groups) {
            let mut own = [0.0; 3];
            if let Some(&[first, second]) = pairs.iter().find(|pair| pair.contains(&rank)) {
                let peer = first + second - rank;
                let leads = rank == first;
                watchdog.begin(format!("on {name}, with rank {peer}"));
                let [short, long] = [SHORT, LONG].map(|size| self.time(size, peer, leads));
                own = [short.0, long.0, f64::from(!(short.1 && long.1))];
            }
            watchdog.begin(format!("waiting for other ranks' {name}"));
            let results = self.all.collect(&own);
            let results = results.as_chunks::<3>().0;
            for [first, second] in pairs {
                let [short, long, _] = results[first];
                latencies.push(short * 1e6);
                rates.push(((LONG.0 * size_of::<u64>()) as f64 / long / 1e9, [first, second]));
                damaged.extend([[first, second], [second, first]].into_iter().filter(|&[_, to]| results[to][2] != 0.0));
            }
        }
        let &(slowest_gigabytes_per_second, slowest_pair) = rates.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Link {
            path: self.path,
            is_between_nodes,
            pairs: rates.len(),
            microseconds: median(latencies),
            gigabytes_per_second: median(rates.iter().map(|&(rate, _)| rate).collect()),
            slowest_pair,
            slowest_gigabytes_per_second,
            damaged,
        })
    }

    /// The seconds that a message takes one way, if this rank `leads`, and whether all that came were intact.
    fn time(&mut self, (len, trips): (usize, usize), peer: usize, leads: bool) -> (f64, bool) {
        let mut seconds = Vec::new();
        let mut is_intact = true;
        for trip in 1..=trips {
            let word = |from: usize, i: usize| slate_core::comm::test_word(trip, from, i);
            self.words[..len].iter_mut().enumerate().for_each(|(i, out)| *out = word(self.all.rank(), i));
            let words = self.words.as_mut_ptr();
            self.copy(words, OUT, len);
            seconds.push(self.round_trip(words, len, peer, leads) / 2.0);
            self.copy(words, IN, len);
            is_intact &= self.words[LONG.0..][..len].iter().enumerate().all(|(i, &came)| came == word(peer, i));
        }
        (median(seconds), is_intact)
    }

    /// Takes the outgoing half of `words` to the GPU, or brings the incoming one from it, if there is one.
    fn copy(&self, words: *mut u64, which: usize, len: usize) {
        if let Some(gpu) = &self.gpu {
            gpu.copy(words, which, len, which == OUT);
        }
    }

    fn round_trip(&self, words: *mut u64, len: usize, peer: usize, leads: bool) -> f64 {
        let staging = self.gpu.as_ref().filter(|_| self.path == Path::Staged);
        let buffer = self.gpu.as_ref().map_or(words, |gpu| staging.map_or(gpu.own.ptr(), |_| gpu.pinned.ptr()));
        let pass = |which: usize| {
            let stage = |is_upload| staging.map_or((), |gpu| gpu.copy(buffer, which, len, is_upload));
            // SAFETY: nothing queued uses the buffer, and only MPI follows a slice of the device's memory.
            let message = || unsafe { half(buffer, which, len).col_mut(0) };
            if which == OUT {
                stage(false);
                self.all.send(message(), peer).wait();
            } else {
                self.all.receive(message(), peer).wait();
                stage(true);
            }
        };
        let mut seconds = 0.0;
        let mut trip = || {
            // The clock starts once the peer has its payload ready.
            if leads {
                self.all.receive(&mut [0u8], peer).wait()
            } else {
                self.all.send(&[0u8], peer).wait()
            }
            let start = Instant::now();
            (if leads { [OUT, IN] } else { [IN, OUT] }).into_iter().for_each(pass);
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
    fn copy(&self, host: *mut u64, which: usize, len: usize, is_upload: bool) {
        let [host, own] = [host, self.own.ptr()].map(|buffer| half(buffer, which, len).cast());
        if is_upload {
            self.device.upload(host, own)
        } else {
            self.device.download(own, host)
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
