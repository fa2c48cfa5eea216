//! Messages between many pairs of ranks at once, paced so that they do not pile up in the network.
//!
//! Ranks that send all they have at once fill the queues, behind which acknowledgements then wait: TCP loses a third of its rate.
//! So long messages go in segments, and a rank sends little more than it has received. All go by one order, in which every
//! message advances at the same pace, and the next rank comes first. Then no rank waits for one that waits for it.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Comm, Datum, Pending};
use crate::layout::panels;
use crate::meter::count_message;

/// The bytes of the shortest segment.
const SEGMENT: usize = 24 << 10;

/// A message has no more segments than this, so that those of a long one use a fast network well.
const MOST_SEGMENTS: usize = 16;

/// Elements in any memory that MPI can use, and the rank that they are for or from.
#[derive(Clone, Copy)]
pub struct Parcel<T> {
    /// The other rank.
    pub peer: usize,
    /// The elements.
    pub data: *mut [T],
}

/// A segment's place in the order: how far through its message it is, and then how many ranks ahead of its sender its receiver is.
type Sequence = usize;

/// Some elements of a slice that may be in a device's memory.
pub(super) fn raw_part<T>(data: *mut [T], range: Range<usize>) -> *mut [T] {
    assert!(range.end <= data.len());
    std::ptr::slice_from_raw_parts_mut(data.cast::<T>().wrapping_add(range.start), range.len())
}

impl Comm {
    /// Sends and receives at most one parcel for each peer. It runs `meanwhile` before its first wait, and waits by `complete`.
    ///
    /// # Safety
    /// As for [`Comm::send_raw`] and [`Comm::receive_raw`].
    pub unsafe fn exchange<T: Datum>(
        &self,
        sends: &[Parcel<T>],
        receives: &[Parcel<T>],
        meanwhile: impl FnOnce(),
        complete: impl Fn(Pending<'_>),
    ) {
        sends.iter().for_each(|parcel| count_message::<T>(parcel.data.len(), 0));
        receives.iter().for_each(|parcel| count_message::<T>(0, parcel.data.len()));
        // SAFETY: passed on to the caller.
        unsafe { self.exchange_uncounted(sends, receives, meanwhile, complete) };
    }

    /// # Safety
    /// As for [`Comm::exchange`].
    pub(super) unsafe fn exchange_uncounted<T: Datum>(
        &self,
        sends: &[Parcel<T>],
        receives: &[Parcel<T>],
        meanwhile: impl FnOnce(),
        complete: impl Fn(Pending<'_>),
    ) {
        let distance = |from: usize, to: usize| (to + self.size() - from) % self.size();
        let mut meanwhile = Some(meanwhile);
        let mut wait = |messages: Pending<'_>| {
            meanwhile.take().into_iter().for_each(|work| work());
            complete(messages);
        };
        let receive = |(turn, segment): (Sequence, Parcel<T>)| {
            // SAFETY: passed on to the caller.
            (turn, segment.data.len(), unsafe { self.start_receive(segment.data, segment.peer) })
        };
        let mut arrivals =
            VecDeque::from_iter(self.segments(receives, |peer| distance(peer, self.rank())).into_iter().map(receive));
        let mut sent = Vec::new();
        for (turn, Parcel { peer, data }) in self.segments(sends, |peer| distance(self.rank(), peer)) {
            // What was due before this turn must have come, but for the latest segment, or as many short ones.
            let due = arrivals.partition_point(|(earlier, ..)| *earlier < turn);
            let mut bytes = 0;
            let latest = arrivals.range(..due).rev().take_while(|(_, len, _)| {
                let later = bytes;
                bytes += len * size_of::<T>();
                later < SEGMENT
            });
            let overdue = due - latest.count();
            arrivals.drain(..overdue).for_each(|(.., arrival)| wait(arrival));
            // SAFETY: passed on to the caller.
            sent.push(unsafe { self.start_send(data, peer) });
        }
        wait(arrivals.into_iter().map(|(.., arrival)| arrival).chain(sent).collect());
    }

    /// The segments of some `parcels`, in their order. Two ranks need none.
    fn segments<T>(&self, parcels: &[Parcel<T>], distance: impl Fn(usize) -> usize) -> Vec<(Sequence, Parcel<T>)> {
        let mut all = Vec::new();
        for &Parcel { peer, data } in parcels {
            let len =
                data.len().div_ceil(if self.size() > 2 { MOST_SEGMENTS } else { 1 }).max(SEGMENT / size_of::<T>());
            let ranges = panels(0..data.len(), len);
            let count = ranges.len();
            let turn = |number: usize| (number * self.size() + distance(peer)) * MOST_SEGMENTS / count;
            all.extend(
                ranges.enumerate().map(|(number, range)| (turn(number), Parcel { peer, data: raw_part(data, range) })),
            );
        }
        all.sort_by_key(|&(turn, _)| turn);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::{Grid, communicator};
    use crate::layout::Span;

    #[test]
    fn any_pattern_of_short_long_and_missing_messages_arrives() {
        slate_testkit::on_ranks(&[2, 5], || {
            let grid = Grid::world().unwrap();
            let all = communicator(&grid, Span::All);
            for pattern in 0..12 {
                let message = |from: usize, to: usize| {
                    let len = [0, 1, 4000, 0, 70_000][(from * from + pattern * to + pattern / 3) % 5];
                    Vec::from_iter((0..len).map(|i| 25 * i + 5 * from + to))
                };
                let mut out = Vec::from_iter((0..all.size()).map(|to| message(all.rank(), to)));
                let expected = Vec::from_iter((0..all.size()).map(|from| message(from, all.rank())));
                let mut into = Vec::from_iter(expected.iter().map(|message| vec![0; message.len()]));
                let [sends, receives] = [&mut out, &mut into].map(|messages| {
                    Vec::from_iter(
                        messages.iter_mut().enumerate().map(|(peer, data)| Parcel { peer, data: &raw mut **data }),
                    )
                });
                let mut has_worked = false;
                // SAFETY: the vectors outlive the call.
                unsafe { all.exchange(&sends, &receives, || has_worked = true, |messages| messages.wait()) };
                assert!(has_worked && into == expected, "{pattern}");
            }
        });
    }
}
