//! All-reduces and reduce-scatters, which use the [rounds](rounds) of an all-gather.
//!
//! A long sum is a reduce-scatter followed by an all-gather. In a short sum, ranks exchange their whole vectors in each
//! round. Each function takes a callback `complete`, which must wait for the messages that it is given.

use std::cmp::Ordering;
use std::ops::{AddAssign, Range};

use super::collective::{PeerExchange, SHORT, bounds_of, even_bounds, rounds};
use super::exchange::raw_part;
use super::{Comm, Datum, Parcel, Pending, Reduction};

/// The maximum number of elements that are summed at once. It bounds the size of the receive buffer.
const LONGEST: usize = 1 << 17;

/// If the number of ranks has a larger prime factor than this, a short sum uses MPI's tree, which takes fewer messages.
const LARGEST_RADIX: usize = 7;

impl Comm {
    /// Replaces `record` by the minimum of all ranks' records under `order`. Only identical records may compare as
    /// equal. Collective.
    pub fn least<T: Datum>(
        &self,
        record: &mut [T],
        order: impl Fn(&[T], &[T]) -> Ordering,
        complete: impl Fn(Pending<'_>),
    ) {
        let keep_first = |first: &mut [T], other: &[T]| {
            if order(other, first).is_lt() {
                first.copy_from_slice(other);
            }
        };
        self.merge(record, &rounds(self.rank(), &even_bounds(0, self.size())), keep_first, complete);
    }

    /// Replaces each element of the short array `words` by its maximum over all ranks. Collective.
    pub fn greatest(&self, words: &mut [usize], complete: impl Fn(Pending<'_>)) {
        let keep_greater = |kept: &mut [usize], other: &[usize]| {
            kept.iter_mut().zip(other).for_each(|(kept, &other)| *kept = other.max(*kept));
        };
        self.merge(words, &rounds(self.rank(), &even_bounds(0, self.size())), keep_greater, complete);
    }

    /// Replaces `data` by its sum over all ranks. Every rank gets a bitwise identical result. Collective.
    pub fn sum<T: Datum + AddAssign>(&self, data: &mut [T], complete: impl Fn(Pending<'_>)) {
        if size_of_val(data) < SHORT / 4 {
            let rounds = rounds(self.rank(), &even_bounds(0, self.size()));
            return match rounds.iter().all(|exchanges| exchanges.len() < LARGEST_RADIX) {
                true => self.merge(data, &rounds, add, complete),
                false => complete(self.all_reduce(data, Reduction::Sum)),
            };
        }
        if self.size() <= 2 {
            return complete(self.all_reduce(data, Reduction::Sum));
        }
        self.count_collective::<T>(data.len(), data.len());
        for piece in data.chunks_mut(LONGEST) {
            let rounds = rounds(self.rank(), &even_bounds(piece.len(), self.size()));
            self.sum_on_host(piece, &rounds, &complete);
            // SAFETY: `piece` is borrowed until all messages have completed.
            unsafe { self.gather_in_rounds(piece, &rounds, &complete) };
        }
    }

    /// Sums `data` over all ranks as [`Comm::sum`] does, in any memory that MPI can use. Collective.
    ///
    /// The peers' terms are received in `scratch`, which must be longer than `data` by one element for each rank.
    /// `add(starts, range)` must add the terms that begin at each of the `starts` in `scratch` to `data[range]`.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`], except that `add` may use the buffers.
    pub unsafe fn sum_raw<T: Datum>(
        &self,
        data: *mut [T],
        scratch: *mut [T],
        add: impl Fn(&[usize], Range<usize>),
        complete: impl Fn(Pending<'_>),
    ) {
        self.count_collective::<T>(data.len(), data.len());
        let rounds = rounds(self.rank(), &even_bounds(data.len(), self.size()));
        // SAFETY: passed on to the caller.
        unsafe {
            for exchanges in rounds.iter().rev() {
                add(&self.exchange_terms(data, scratch, exchanges, &complete), exchanges[0].sent.clone());
            }
            self.gather_in_rounds(data, &rounds, complete);
        }
    }

    /// A reduce-scatter: each rank gets the sum of its own part of `data`, which has length `counts[rank]`. The other
    /// parts are left undefined. Collective.
    pub fn sum_parts<T: Datum + AddAssign>(&self, data: &mut [T], counts: &[usize], complete: impl Fn(Pending<'_>)) {
        let own = counts[self.rank()];
        self.count_collective::<T>(data.len() - own, own * (self.size() - 1));
        self.sum_on_host(data, &rounds(self.rank(), &bounds_of(counts)), complete);
    }

    /// Runs a reduce-scatter in host memory, by taking the `rounds` of an all-gather in reverse.
    fn sum_on_host<T: Datum + AddAssign>(
        &self,
        data: &mut [T],
        rounds: &[Vec<PeerExchange>],
        complete: impl Fn(Pending<'_>),
    ) {
        for exchanges in rounds.iter().rev() {
            let kept = exchanges[0].sent.clone();
            let mut scratch = data[kept.clone()].repeat(exchanges.len());
            // SAFETY: `data` and `scratch` outlive the messages.
            for start in unsafe { self.exchange_terms(data, &raw mut *scratch, exchanges, &complete) } {
                add(&mut data[kept.clone()], &scratch[start..]);
            }
        }
    }

    /// Exchanges the messages of one round of a reduce-scatter. Returns where each peer's terms start in `scratch`.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    unsafe fn exchange_terms<T: Datum>(
        &self,
        data: *mut [T],
        scratch: *mut [T],
        exchanges: &[PeerExchange],
        complete: impl Fn(Pending<'_>),
    ) -> Vec<usize> {
        let len = exchanges[0].sent.len();
        let starts = Vec::from_iter((0..exchanges.len()).map(|index| index * len));
        let sends = exchanges
            .iter()
            .map(|exchange| Parcel { peer: exchange.peer, data: raw_part(data, exchange.received.clone()) });
        let receives = exchanges
            .iter()
            .zip(&starts)
            .map(|(exchange, &start)| Parcel { peer: exchange.peer, data: raw_part(scratch, start..start + len) });
        // SAFETY: passed on to the caller.
        unsafe { self.exchange_uncounted(&Vec::from_iter(sends), &Vec::from_iter(receives), || (), complete) };
        starts
    }

    /// All-reduces a short `record`, with `merge` as the operation. All ranks combine the records of a round in the
    /// same order, so their results are bitwise identical.
    fn merge<T: Datum>(
        &self,
        record: &mut [T],
        rounds: &[Vec<PeerExchange>],
        merge: impl Fn(&mut [T], &[T]),
        complete: impl Fn(Pending<'_>),
    ) {
        self.count_collective::<T>(record.len(), record.len());
        for exchanges in rounds {
            let mut all = vec![record.to_vec(); exchanges.len() + 1];
            // SAFETY: `record` and `all` outlive the messages.
            let start = |(exchange, other): (&PeerExchange, &mut Vec<T>)| unsafe {
                [
                    self.start_receive(&raw mut **other, exchange.peer),
                    self.start_send(&raw const *record, exchange.peer),
                ]
            };
            complete(Pending::from_iter(exchanges.iter().zip(&mut all[1..]).flat_map(start)));
            all[..=exchanges.partition_point(|exchange| exchange.peer < self.rank())].rotate_left(1);
            record.copy_from_slice(&all[0]);
            all[1..].iter().for_each(|other| merge(record, other));
        }
    }
}

fn add<T: Copy + AddAssign>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
}
