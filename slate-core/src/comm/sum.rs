//! All-reduces and reduce-scatters, which use the [rounds](rounds) of an all-gather.
//!
//! A long sum is a reduce-scatter followed by an all-gather. In a short sum, ranks exchange their whole vectors in each
//! round.

use std::cmp::Ordering;
use std::ops::{AddAssign, Range};

use super::collective::{PeerExchange, bounds_of, even_bounds, rounds};
use super::{Comm, Hooks, Idle, PeerBuffer, Pending, RawSlice, Reduction};
use crate::scalar::Datum;
use crate::tuning::messages::{LARGEST_RADIX, LONG_SUM_BYTES, MAX_SUMMED_ELEMENTS};

/// `add(starts, range)` adds the terms that begin at each of the `starts` in the scratch buffer to `data[range]`.
pub(super) type Add<'a> = &'a dyn Fn(&[usize], Range<usize>);

impl Comm {
    /// Replaces `record` by the minimum of all ranks' records under `order`. Only identical records may compare as
    /// equal. Collective.
    pub fn least<T: Datum>(&self, record: &mut [T], order: impl Fn(&[T], &[T]) -> Ordering, idle: Idle<'_>) {
        let keep_first = |first: &mut [T], other: &[T]| {
            if order(other, first).is_lt() {
                first.copy_from_slice(other);
            }
        };
        self.merge(record, &keep_first, idle);
    }

    /// Replaces each element of the short array `words` by its maximum over all ranks. Collective.
    pub fn greatest(&self, words: &mut [usize], idle: Idle<'_>) {
        let keep_greater = |kept: &mut [usize], other: &[usize]| {
            kept.iter_mut().zip(other).for_each(|(kept, &other)| *kept = other.max(*kept));
        };
        self.merge(words, &keep_greater, idle);
    }

    /// Replaces `data` by its sum over all ranks. Every rank gets a bitwise identical result. Collective.
    pub fn sum<T: Datum + AddAssign>(&self, data: &mut [T], idle: Idle<'_>) {
        let is_short = size_of_val(data) < LONG_SUM_BYTES;
        if let Some(levels) = self.levels.as_ref().filter(|_| is_short) {
            self.count_collective(size_of_val(data), size_of_val(data));
            levels.all_reduce_short(data, &|level, data| level.sum(data, idle), idle);
        } else if is_short && self.even_rounds(0).iter().all(|exchanges| exchanges.len() < LARGEST_RADIX) {
            self.merge(data, &add, idle);
        } else if is_short || self.is_local_pair() {
            // SAFETY: `data` is borrowed until the wait has returned.
            unsafe { self.start_all_reduce(RawSlice::new(data), Reduction::Sum) }.wait_working(idle);
        } else {
            for piece in data.chunks_mut(MAX_SUMMED_ELEMENTS) {
                let scratch_len = piece.len() + self.size();
                // SAFETY: the buffers are those of `adding_on_host`, which nothing else uses.
                adding_on_host(piece, scratch_len, &|data, scratch, add| unsafe {
                    self.sum_raw(data, scratch, add, idle)
                });
            }
        }
    }

    /// Sums `data` over all ranks by a reduce-scatter and an all-gather, in any memory that MPI can use. Collective.
    ///
    /// The peers' terms are received in `scratch`, which must be longer than `data` by one element for each rank.
    ///
    /// # Safety
    /// Both buffers must be allocated, and nothing but `add` may use them during the call.
    pub(crate) unsafe fn sum_raw(&self, data: RawSlice, scratch: RawSlice, add: Add<'_>, idle: Idle<'_>) {
        self.count_collective(data.bytes(), data.bytes());
        if let Some(levels) = &self.levels {
            // SAFETY: passed on to the caller.
            return unsafe { levels.sum(data, scratch, add, idle) };
        }
        let rounds = self.even_rounds(data.len());
        // SAFETY: the caller keeps `data` and `scratch` allocated, and nothing but `add` uses them.
        unsafe {
            self.reduce_scatter_raw(data, scratch, &rounds, add, idle);
            self.gather_in_rounds(data, &rounds, idle);
        }
    }

    /// A reduce-scatter: each rank gets the sum of its own part of `data`, which has length `counts[rank]`. The other
    /// parts are left undefined. Collective.
    pub fn reduce_scatter<T: Datum + AddAssign>(&self, data: &mut [T], counts: &[usize], idle: Idle<'_>) {
        if self.levels.is_some() {
            // An all-reduce brings each element to a node twice, but the rounds would do so once for each of its ranks.
            return self.sum(data, idle);
        }
        let own = counts[self.rank()] * size_of::<T>();
        self.count_collective(size_of_val(data) - own, own * (self.size() - 1));
        let rounds = rounds(self.rank(), &bounds_of(counts));
        let scratch_len = rounds.iter().map(|exchanges| exchanges.len() * exchanges[0].sent.len()).max().unwrap_or(0);
        // SAFETY: the buffers are those of `adding_on_host`, which nothing else uses.
        adding_on_host(data, scratch_len, &|data, scratch, add| unsafe {
            self.reduce_scatter_raw(data, scratch, &rounds, add, idle)
        });
    }

    /// The rounds of an all-gather of `len` elements in even parts.
    pub(super) fn even_rounds(&self, len: usize) -> Vec<Vec<PeerExchange>> {
        rounds(self.rank(), &even_bounds(len, self.size()))
    }

    /// Runs a reduce-scatter, by taking the `rounds` of an all-gather in reverse.
    ///
    /// # Safety
    /// Both buffers must be allocated, and nothing but `add` may use them during the call.
    pub(super) unsafe fn reduce_scatter_raw(
        &self,
        data: RawSlice,
        scratch: RawSlice,
        rounds: &[Vec<PeerExchange>],
        add: Add<'_>,
        idle: Idle<'_>,
    ) {
        for exchanges in rounds.iter().rev() {
            let kept = exchanges[0].sent.clone();
            let starts = Vec::from_iter((0..exchanges.len()).map(|index| index * kept.len()));
            let mut sends = Vec::new();
            let mut receives = Vec::new();
            for (&PeerExchange { peer, ref received, .. }, &start) in exchanges.iter().zip(&starts) {
                sends.push(PeerBuffer { peer, data: data.part(received.clone()) });
                receives.push(PeerBuffer { peer, data: scratch.part(start..start + kept.len()) });
            }
            // SAFETY: the caller keeps `data` and `scratch` allocated, and nothing but `add` uses them.
            unsafe { self.exchange_uncounted(&sends, &receives, Hooks::idling(idle)) };
            add(&starts, kept);
        }
    }

    /// All-reduces a short `record`, with `merge` as the operation. All ranks combine the records of a round in the
    /// same order, so their results are bitwise identical.
    fn merge<T: Datum>(&self, record: &mut [T], merge: &dyn Fn(&mut [T], &[T]), idle: Idle<'_>) {
        self.count_collective(size_of_val(record), size_of_val(record));
        if let Some(levels) = &self.levels {
            return levels.all_reduce_short(record, &|level, record| level.merge(record, merge, idle), idle);
        }
        for exchanges in self.even_rounds(0) {
            let mut all = vec![record.to_vec(); exchanges.len() + 1];
            // SAFETY: `record` and `all` outlive the messages.
            let start = |(exchange, other): (&PeerExchange, &mut Vec<T>)| unsafe {
                [
                    self.start_receive(RawSlice::new(&raw mut **other), exchange.peer),
                    self.start_send(RawSlice::for_sending(record), exchange.peer),
                ]
            };
            Pending::from_iter(exchanges.iter().zip(&mut all[1..]).flat_map(start)).wait_working(idle);
            all[..=exchanges.partition_point(|exchange| exchange.peer < self.rank())].rotate_left(1);
            record.copy_from_slice(&all[0]);
            all[1..].iter().for_each(|other| merge(record, other));
        }
    }
}

/// Calls `reduce` with `data`, a scratch buffer of `scratch_len` elements, and the function that adds on the host.
/// `reduce` may call that function only while no message is using the two buffers.
fn adding_on_host<T: Datum + AddAssign>(
    data: &mut [T],
    scratch_len: usize,
    reduce: &dyn Fn(RawSlice, RawSlice, Add<'_>),
) {
    let mut scratch = data.first().map_or_else(Vec::new, |&any| vec![any; scratch_len]);
    let [data, scratch] = [&raw mut *data, &raw mut *scratch];
    reduce(RawSlice::new(data), RawSlice::new(scratch), &|starts, range| {
        // SAFETY: both buffers are borrowed here, and no message is using them.
        let (data, scratch) = unsafe { (&mut *data, &*scratch) };
        starts.iter().for_each(|&start| add(&mut data[range.clone()], &scratch[start..]));
    });
}

fn add<T: Copy + AddAssign>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
}
