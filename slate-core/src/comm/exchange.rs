//! Messages between many pairs of ranks at once, paced so that they do not pile up in the network.
//!
//! If ranks send everything at once, they fill the network's queues, and acknowledgements wait behind the data. TCP
//! then loses a third of its rate. MPI's handshake for a long message also waits behind data in the opposite direction,
//! so that two ranks would take turns. So long messages are split into segments, and a rank sends little more than it
//! has received.
//!
//! All ranks order the segments by the same rule: every message advances at the same pace, and the nearest following
//! rank is served first. This common order prevents deadlock.

use std::collections::VecDeque;

use super::{Comm, Idle, Pending, RawSlice};
use crate::layout::panels;
use crate::meter::count_message;
use crate::tuning::messages::MAX_SEGMENTS;

/// A message buffer in any memory that MPI can use, and the rank that it is sent to or received from.
#[derive(Clone, Copy)]
pub struct PeerBuffer {
    /// The other rank.
    pub peer: usize,
    /// The elements.
    pub data: RawSlice,
}

/// A segment's position in the common order. Segments are ordered by their relative position in their message, and then
/// by the cyclic distance from the sender's rank to the receiver's.
type Sequence = usize;

/// What an exchange does besides its messages.
#[derive(Clone, Copy)]
pub struct Hooks<'a> {
    /// Returns when the buffers to send are filled. It is called after the receives have been posted, with a function
    /// that lets them make progress.
    pub wait_for_data: &'a dyn Fn(&mut dyn FnMut()),
    /// Called once, before the first wait for a message.
    pub meanwhile: &'a dyn Fn(),
    /// Called during every wait for a message.
    pub idle: Idle<'a>,
}

impl<'a> Hooks<'a> {
    /// The hooks of an exchange whose data is ready.
    pub fn idling(idle: Idle<'a>) -> Self {
        Self { wait_for_data: &|_| (), meanwhile: &|| (), idle }
    }
}

impl Comm {
    /// Sends at most one buffer to each peer, and receives at most one from each.
    ///
    /// # Safety
    /// As for [`Comm::send_raw`] and [`Comm::receive_raw`].
    pub unsafe fn exchange(&self, sends: &[PeerBuffer], receives: &[PeerBuffer], hooks: Hooks<'_>) {
        sends.iter().for_each(|buffer| count_message(buffer.data.bytes(), 0));
        receives.iter().for_each(|buffer| count_message(0, buffer.data.bytes()));
        // SAFETY: passed on to the caller.
        unsafe { self.exchange_uncounted(sends, receives, hooks) };
    }

    /// Does what [`Comm::exchange`] does, but does not add to the message counters.
    ///
    /// # Safety
    /// As for [`Comm::exchange`].
    pub(super) unsafe fn exchange_uncounted(&self, sends: &[PeerBuffer], receives: &[PeerBuffer], hooks: Hooks<'_>) {
        let Hooks { wait_for_data, meanwhile, idle } = hooks;
        let distance = |from: usize, to: usize| (to + self.size() - from) % self.size();
        let mut meanwhile = Some(meanwhile);
        let mut wait = |messages: Pending| {
            meanwhile.take().into_iter().for_each(|work| work());
            messages.wait_working(idle);
        };
        let receive = |(position, segment): (Sequence, PeerBuffer)| {
            // SAFETY: passed on to the caller.
            (position, segment.data.bytes(), unsafe { self.start_receive(segment.data, segment.peer) })
        };
        let mut arrivals =
            VecDeque::from_iter(self.segments(receives, |peer| distance(peer, self.rank())).into_iter().map(receive));
        wait_for_data(&mut || _ = arrivals.iter_mut().all(|(.., arrival)| arrival.test()));
        // Between two ranks, no other message competes for the link.
        let ahead_bytes = if self.size() > 2 { self.pace.get().ahead_bytes } else { usize::MAX };
        let mut sent = Vec::new();
        for (position, PeerBuffer { peer, data }) in self.segments(sends, |peer| distance(self.rank(), peer)) {
            // Before this send, wait for the receives that come earlier in the order. The latest of them may stay in
            // flight, as far as the pace allows.
            let due = arrivals.partition_point(|(earlier, ..)| *earlier < position);
            let mut bytes = 0;
            let latest = arrivals.range(..due).rev().take_while(|(_, len, _)| {
                let later = bytes;
                bytes += len;
                later < ahead_bytes
            });
            let overdue = due - latest.count();
            arrivals.drain(..overdue).for_each(|(.., arrival)| wait(arrival));
            // SAFETY: passed on to the caller.
            sent.push(unsafe { self.start_send(data, peer) });
        }
        wait(arrivals.into_iter().map(|(.., arrival)| arrival).chain(sent).collect());
    }

    /// Splits `buffers` into segments, and sorts them into the common order. Two ranks on one node do not split
    /// their messages.
    fn segments(&self, buffers: &[PeerBuffer], distance: impl Fn(usize) -> usize) -> Vec<(Sequence, PeerBuffer)> {
        let mut all = Vec::new();
        for &PeerBuffer { peer, data } in buffers {
            let len = data
                .len()
                .div_ceil(if self.is_local_pair() { 1 } else { MAX_SEGMENTS })
                .max(self.pace.get().segment_bytes / data.element_size());
            let ranges = panels(0..data.len(), len);
            let count = ranges.len();
            let position = |number: usize| (number * self.size() + distance(peer)) * MAX_SEGMENTS / count;
            all.extend(
                ranges
                    .enumerate()
                    .map(|(number, range)| (position(number), PeerBuffer { peer, data: data.part(range) })),
            );
        }
        all.sort_by_key(|&(position, _)| position);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comm::{Grid, NO_WORK, communicator};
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
                        messages
                            .iter_mut()
                            .enumerate()
                            .map(|(peer, data)| PeerBuffer { peer, data: RawSlice::new(&raw mut **data) }),
                    )
                });
                let has_worked = std::cell::Cell::new(false);
                // SAFETY: the vectors outlive the call.
                unsafe {
                    all.exchange(
                        &sends,
                        &receives,
                        Hooks { meanwhile: &|| has_worked.set(true), ..Hooks::idling(NO_WORK) },
                    )
                };
                assert!(has_worked.get() && into == expected, "{pattern}");
            }
        });
    }
}
