//! All-gathers built from sends and receives, which keep every rank's link busy in every round. The [sums](super::sum)
//! use the same rounds.
//!
//! MPI's nonblocking collectives are trees that move the whole message at each level, and some MPIs do not accept GPU
//! addresses in them. The methods here are those of Thakur, Rabenseifner and Gropp (Int. J. High Perform. Comput. Appl.
//! 19, 2005), with one round for each prime factor of the number of ranks.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Comm, Hooks, Idle, PeerBuffer, Pending, RawSlice};
use crate::layout::{intersect, panels, share};
use crate::scalar::Datum;
use crate::tuning::messages::{RING_SEGMENT_DIVISOR, SHORT_MESSAGE_BYTES};

/// The ranges of the data that a rank sends to one peer, and receives from it, in a round of an all-gather. A
/// reduce-scatter takes the same rounds in reverse, with the two ranges swapped.
pub(super) struct PeerExchange {
    pub peer: usize,
    pub sent: Range<usize>,
    pub received: Range<usize>,
}

/// Plans the rounds of an all-gather, in which rank r starts with the elements `bounds[r]..bounds[r + 1]` and
/// `bounds[0]` is 0. Each round multiplies the number of parts that a rank holds by a prime factor of the number of
/// ranks.
pub(super) fn rounds(rank: usize, bounds: &[usize]) -> Vec<Vec<PeerExchange>> {
    let size = bounds.len() - 1;
    let mut rounds = Vec::new();
    let mut stride = 1;
    while let Some(radix) = (2..=size / stride).find(|radix| (size / stride).is_multiple_of(*radix)) {
        let range_of = |rank: usize| bounds[rank / stride * stride]..bounds[(rank / stride + 1) * stride];
        let digit = rank / stride % radix;
        let peers = (0..radix).filter(|&other| other != digit).map(|other| rank - digit * stride + other * stride);
        rounds.push(peers.map(|peer| PeerExchange { peer, sent: range_of(rank), received: range_of(peer) }).collect());
        stride *= radix;
    }
    rounds
}

/// Returns the boundaries of consecutive parts whose lengths are `counts`: 0, and then the end of each part.
pub(super) fn bounds_of(counts: &[usize]) -> Vec<usize> {
    counts.iter().chain([&0]).scan(0, |end, &count| Some(std::mem::replace(end, *end + count))).collect()
}

/// Returns the boundaries that split `0..len` into `size` nearly equal parts.
pub(super) fn even_bounds(len: usize, size: usize) -> Vec<usize> {
    (0..size).map(|rank| share(len, rank, size).start).chain([len]).collect()
}

/// Returns the ranges between consecutive `bounds`.
pub(super) fn parts_between(bounds: &[usize]) -> Vec<Range<usize>> {
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

impl Comm {
    /// All-gathers `data` in place. It consists of one part for each rank, of length `counts[rank]`, and each rank has
    /// filled in its own part. Collective.
    pub fn all_gather<T: Datum>(&self, data: &mut [T], counts: &[usize], idle: Idle<'_>) {
        // SAFETY: `data` is borrowed until all messages have completed.
        unsafe { self.all_gather_raw(RawSlice::new(data), counts, idle) }
    }

    /// [`Comm::all_gather`] in any memory that MPI can use.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub unsafe fn all_gather_raw(&self, data: RawSlice, counts: &[usize], idle: Idle<'_>) {
        let bounds = bounds_of(counts);
        assert!(counts.len() == self.size() && bounds[self.size()] == data.len());
        let own = counts[self.rank()] * data.element_size();
        self.count_collective(own, data.bytes() - own);
        // SAFETY: passed on to the caller.
        unsafe {
            match &self.levels {
                Some(levels) => levels.all_gather(data, &parts_between(&bounds), idle),
                None => self.gather_in_one_level(data, &bounds, idle),
            }
        }
    }

    /// All-gathers without regard to nodes. Rank r starts with the elements `bounds[r]..bounds[r + 1]`.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn gather_in_one_level(&self, data: RawSlice, bounds: &[usize], idle: Idle<'_>) {
        let bytes = data.bytes();
        let parts = parts_between(bounds);
        let is_lopsided = parts.iter().any(|part| 4 * part.len() * self.size() > 5 * data.len());
        // SAFETY: passed on to the caller.
        unsafe {
            if self.size() > 2 && bytes >= self.size() * self.shortest_ring_segment() {
                self.gather_in_ring(data, &Vec::from_iter(parts.into_iter().map(|part| vec![part])), idle);
            } else if self.size() > 2 && is_lopsided && bytes >= SHORT_MESSAGE_BYTES {
                let even = even_bounds(data.len(), self.size());
                self.redistribute(data, &parts, &parts_between(&even), idle);
                self.gather_in_rounds(data, &rounds(self.rank(), &even), idle);
            } else {
                self.gather_in_rounds(data, &rounds(self.rank(), bounds), idle);
            }
        }
    }

    /// The fewest bytes that a ring forwards at a time.
    fn shortest_ring_segment(&self) -> usize {
        self.pace.get().segment_bytes / RING_SEGMENT_DIVISOR
    }

    /// Redistributes `data`. Each rank starts with its part in `old`, and gets what any rank has of its part in `new`.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn redistribute(
        &self,
        data: RawSlice,
        old: &[Range<usize>],
        new: &[Range<usize>],
        idle: Idle<'_>,
    ) {
        let me = self.rank();
        let moving = |from: usize, to: usize| data.part(intersect(&old[from], &new[to]));
        let peers = (0..self.size()).filter(|&peer| peer != me);
        let sends = Vec::from_iter(peers.clone().map(|peer| PeerBuffer { peer, data: moving(me, peer) }));
        let receives = Vec::from_iter(peers.map(|peer| PeerBuffer { peer, data: moving(peer, me) }));
        // SAFETY: passed on to the caller. The pieces are disjoint.
        unsafe { self.exchange_uncounted(&sends, &receives, Hooks::idling(idle)) };
    }

    /// Runs the all-gather that `rounds` describes.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn gather_in_rounds(&self, data: RawSlice, rounds: &[Vec<PeerExchange>], idle: Idle<'_>) {
        for exchanges in rounds {
            let buffers = |side: fn(&PeerExchange) -> &Range<usize>| {
                Vec::from_iter(
                    exchanges
                        .iter()
                        .map(|exchange| PeerBuffer { peer: exchange.peer, data: data.part(side(exchange).clone()) }),
                )
            };
            // SAFETY: passed on to the caller. The ranges that are sent and received are disjoint.
            unsafe {
                self.exchange_uncounted(
                    &buffers(|exchange| &exchange.sent),
                    &buffers(|exchange| &exchange.received),
                    Hooks::idling(idle),
                )
            };
        }
    }

    /// All-gathers round a ring, where rank r starts with the ranges `held[r]`. Each rank forwards what it receives to
    /// the next rank, one segment at a time. So a link carries each element once, however uneven the parts are.
    ///
    /// The ring is paced as an [exchange](super::exchange) is. It starts with a few segments for each link, which the
    /// ranks send in proportion to what they hold. After that, a rank sends one segment for each that it receives. A
    /// rank with nothing to send has already passed on all that its successor needs, or will receive more, so none
    /// stalls.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn gather_in_ring(&self, data: RawSlice, held: &[Vec<Range<usize>>], idle: Idle<'_>) {
        let size = self.size();
        let behind = |steps: usize| (self.rank() + size - steps) % size;
        let next = behind(size - 1);
        // With this segment length, filling the pipeline from a single source takes an eighth of the total time.
        let segment = (data.len() / (8 * size)).max(self.shortest_ring_segment() / data.element_size());
        let segments_of = |owner: usize| {
            held[owner].iter().flat_map(move |part| panels(part.clone(), segment)).map(move |range| data.part(range))
        };
        let own: usize = held[self.rank()].iter().map(Range::len).sum();
        // SAFETY: passed on to the caller. The segments are disjoint, and each is sent only once it has arrived.
        unsafe {
            let expected =
                (1..size).map(behind).flat_map(|owner| segments_of(owner).map(move |segment| (owner, segment)));
            let arrivals = Vec::from_iter(
                expected.map(|(owner, segment)| (owner, segment, self.start_receive(segment, behind(1)))),
            );
            let mut waiting = VecDeque::from_iter(segments_of(self.rank()));
            let mut sends = Vec::new();
            let mut send = |waiting: &mut VecDeque<RawSlice>, most: usize| {
                sends.extend(waiting.drain(..most.min(waiting.len())).map(|segment| self.start_send(segment, next)));
            };
            let in_flight = (self.pace.get().ahead_bytes / (segment * data.element_size())).max(2);
            send(&mut waiting, (in_flight * size * own).div_ceil(data.len()));
            for (owner, segment, arrival) in arrivals {
                arrival.wait_working(idle);
                waiting.extend((owner != next).then_some(segment));
                send(&mut waiting, 1);
            }
            send(&mut waiting, usize::MAX);
            Pending::from_iter(sends).wait_working(idle);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::{Grid, NO_WORK, communicator};
    use crate::layout::Span;

    #[test]
    fn gathers_of_even_uneven_and_lone_parts_and_sums_are_right_at_any_length_on_any_nodes() {
        slate_testkit::on_ranks(&[1, 2, 3, 6, 8], || {
            let world = Grid::world().unwrap();
            let node_of: [&dyn Fn(usize) -> usize; 4] = [&|_| 0, &|rank| rank / 3, &|rank| rank % 3, &|rank| rank % 2];
            node_of.into_iter().for_each(|node_of| check(communicator(&world.with_nodes(node_of), Span::All)));
        });
    }

    fn check(all: &Comm) {
        let size = all.size();
        for len in [0, 1, 300, 1500, 5000, (1 << 17) + 3] {
            let shapes: [&dyn Fn(usize) -> usize; 3] =
                [&|_| len, &|rank| len * (rank % 3), &|rank| len * usize::from(rank == size / 2)];
            for shape in shapes {
                let counts = Vec::from_iter((0..size).map(shape));
                let owners = (0..size).flat_map(|rank| std::iter::repeat_n(rank, counts[rank]));
                let mut data =
                    Vec::from_iter(owners.enumerate().map(|(i, owner)| if owner == all.rank() { i + 1 } else { 0 }));
                all.all_gather(&mut data, &counts, NO_WORK);
                assert!(data.iter().copied().eq(1..=data.len()), "{counts:?}");

                let bounds = bounds_of(&counts);
                data.iter_mut().for_each(|term| *term <<= all.rank());
                all.reduce_scatter(&mut data, &counts, NO_WORK);
                let mut own = bounds[all.rank()]..bounds[all.rank() + 1];
                assert!(own.all(|i| data[i] == (i + 1) * ((1 << size) - 1)), "{counts:?}");
            }
            let mut terms = Vec::from_iter((0..len).map(|i| (i + 1) << all.rank()));
            all.sum(&mut terms, NO_WORK);
            assert!(terms.into_iter().eq((0..len).map(|i| (i + 1) * ((1 << size) - 1))), "{len}");
        }
        let mut record = vec![(all.rank() + 1) % size, all.rank()];
        all.least(&mut record, <[usize]>::cmp, NO_WORK);
        assert_eq!(record, [0, size - 1]);
    }
}
