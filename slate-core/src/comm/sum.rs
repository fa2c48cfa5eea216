//! Sums, in the [rounds](rounds) of a gather. A long one is summed in parts, which are then gathered. Of a short one, ranks trade all
//! that they have. `complete` waits for some messages.

use std::cmp::Ordering;
use std::ops::{AddAssign, Range};

use super::collective::{SHORT, Trade, bounds_of, even_bounds, rounds};
use super::exchange::raw_part;
use super::{Comm, Datum, Parcel, Pending, Reduction};

/// A longer sum goes in pieces of this many elements, which bounds the room for arriving terms.
const LONGEST: usize = 1 << 17;

/// Where a prime factor of the ranks is greater, a short sum takes fewer messages in MPI's tree.
const LARGEST_RADIX: usize = 7;

impl Comm {
    /// Gives every rank the first of all ranks' `record`s, in an `order` that ties only equal ones. Collective.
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

    /// Replaces each of a few `words` by the greatest that any rank has. Collective.
    pub fn greatest(&self, words: &mut [usize], complete: impl Fn(Pending<'_>)) {
        let keep_greater = |kept: &mut [usize], other: &[usize]| {
            kept.iter_mut().zip(other).for_each(|(kept, &other)| *kept = other.max(*kept));
        };
        self.merge(words, &rounds(self.rank(), &even_bounds(0, self.size())), keep_greater, complete);
    }

    /// Replaces `data` by its sum over all ranks, which get the very same. Collective.
    pub fn sum<T: Datum + AddAssign>(&self, data: &mut [T], complete: impl Fn(Pending<'_>)) {
        if size_of_val(data) < SHORT / 4 {
            let rounds = rounds(self.rank(), &even_bounds(0, self.size()));
            return match rounds.iter().all(|trades| trades.len() < LARGEST_RADIX) {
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
            // SAFETY: it is borrowed until all messages have completed.
            unsafe { self.gather_in_rounds(piece, &rounds, &complete) };
        }
    }

    /// The same in any memory that MPI can use. Terms arrive in the `room`, which has an element more for each rank, and `add` adds
    /// those from some place there to a stretch of the data. Collective.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`], but for what `add` does.
    pub unsafe fn sum_raw<T: Datum>(
        &self,
        data: *mut [T],
        room: *mut [T],
        add: impl Fn(&[usize], Range<usize>),
        complete: impl Fn(Pending<'_>),
    ) {
        self.count_collective::<T>(data.len(), data.len());
        let rounds = rounds(self.rank(), &even_bounds(data.len(), self.size()));
        // SAFETY: passed on to the caller.
        unsafe {
            for trades in rounds.iter().rev() {
                add(&self.trade_terms(data, room, trades, &complete), trades[0].given.clone());
            }
            self.gather_in_rounds(data, &rounds, complete);
        }
    }

    /// Gives each rank the sum of its own part of `data`, `counts[rank]` long, and leaves nothing of use in the others. Collective.
    pub fn sum_parts<T: Datum + AddAssign>(&self, data: &mut [T], counts: &[usize], complete: impl Fn(Pending<'_>)) {
        let own = counts[self.rank()];
        self.count_collective::<T>(data.len() - own, own * (self.size() - 1));
        self.sum_on_host(data, &rounds(self.rank(), &bounds_of(counts)), complete);
    }

    fn sum_on_host<T: Datum + AddAssign>(&self, data: &mut [T], rounds: &[Vec<Trade>], complete: impl Fn(Pending<'_>)) {
        for trades in rounds.iter().rev() {
            let kept = trades[0].given.clone();
            let mut room = data[kept.clone()].repeat(trades.len());
            // SAFETY: both outlive the messages.
            for start in unsafe { self.trade_terms(data, &raw mut *room, trades, &complete) } {
                add(&mut data[kept.clone()], &room[start..]);
            }
        }
    }

    /// A round of a long sum. Returns where each peer's terms start in the `room`.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    unsafe fn trade_terms<T: Datum>(
        &self,
        data: *mut [T],
        room: *mut [T],
        trades: &[Trade],
        complete: impl Fn(Pending<'_>),
    ) -> Vec<usize> {
        let len = trades[0].given.len();
        let starts = Vec::from_iter((0..trades.len()).map(|index| index * len));
        let sends = trades.iter().map(|trade| Parcel { peer: trade.peer, data: raw_part(data, trade.got.clone()) });
        let receives = trades
            .iter()
            .zip(&starts)
            .map(|(trade, &start)| Parcel { peer: trade.peer, data: raw_part(room, start..start + len) });
        // SAFETY: passed on to the caller.
        unsafe { self.exchange_uncounted(&Vec::from_iter(sends), &Vec::from_iter(receives), || (), complete) };
        starts
    }

    /// All ranks `merge` the records of a round in the same order, so they get the very same.
    fn merge<T: Datum>(
        &self,
        record: &mut [T],
        rounds: &[Vec<Trade>],
        merge: impl Fn(&mut [T], &[T]),
        complete: impl Fn(Pending<'_>),
    ) {
        self.count_collective::<T>(record.len(), record.len());
        for trades in rounds {
            let mut all = vec![record.to_vec(); trades.len() + 1];
            // SAFETY: both outlive the messages.
            let trade = |(trade, other): (&Trade, &mut Vec<T>)| unsafe {
                [self.start_receive(&raw mut **other, trade.peer), self.start_send(&raw const *record, trade.peer)]
            };
            complete(Pending::from_iter(trades.iter().zip(&mut all[1..]).flat_map(trade)));
            all[..=trades.partition_point(|trade| trade.peer < self.rank())].rotate_left(1);
            record.copy_from_slice(&all[0]);
            all[1..].iter().for_each(|other| merge(record, other));
        }
    }
}

fn add<T: Copy + AddAssign>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
}
