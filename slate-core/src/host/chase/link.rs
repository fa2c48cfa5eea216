//! The messages of the bulge chase between two neighbouring ranks.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::order::{Neighbour, Order};
use crate::comm::{Comm, Pending, RawSlice};
use crate::layout::HostBlock;
use crate::scalar::Scalar;

/// The sequence of messages between this rank and one neighbour. For each group of sweeps, the right rank first returns
/// columns to the left rank. The left rank then sends columns and reflectors to the right rank. A message starts only
/// when the previous one is complete.
pub(super) struct Link<'a, T> {
    order: &'a Order,
    comm: &'a Comm,
    /// The number in `comm` of each rank of the schedule.
    ranks: &'a [usize],
    band: HostBlock<T>,
    carried: HostBlock<T>,
    neighbour: Neighbour,
    /// The higher of the two ranks.
    right: usize,
    /// The indices of the messages that remain. For group g, message 2g goes to the left and 2g + 1 to the right.
    messages: Range<usize>,
    pending: Option<Pending>,
    /// Whether this rank has given up the chase, if it may do so.
    is_abandoned: Option<&'a AtomicBool>,
    /// The buffer in which each message carries the sender's `is_abandoned`.
    news: Box<Cell<[usize; 1]>>,
}

impl<'a, T: Scalar> Link<'a, T> {
    /// Creates the link to `neighbour`.
    ///
    /// # Safety
    /// `band` and the `carried` reflectors are host memory that outlives the link, and all threads obey `order`.
    pub unsafe fn new(
        order: &'a Order,
        comm: &'a Comm,
        ranks: &'a [usize],
        band: HostBlock<T>,
        carried: HostBlock<T>,
        neighbour: Neighbour,
        is_abandoned: Option<&'a AtomicBool>,
    ) -> Self {
        let right = order.rank + usize::from(neighbour == Neighbour::Right);
        let groups = if right == 0 { 0 } else { order.schedule.groups_of(right) };
        // There is one extra message at the end, in which the right rank returns all of its remaining columns.
        let messages = 0..if groups == 0 { 0 } else { 2 * groups + 1 };
        Self {
            order,
            comm,
            ranks,
            band,
            carried,
            neighbour,
            right,
            messages,
            pending: None,
            is_abandoned,
            news: Box::default(),
        }
    }

    /// Starts and completes as many messages as it can without blocking. Returns whether any remain.
    pub fn advance(&mut self) -> bool {
        while !self.messages.is_empty() {
            let group = self.messages.start / 2;
            let towards = if self.messages.start.is_multiple_of(2) { Neighbour::Left } else { Neighbour::Right };
            let receives = towards != self.neighbour;
            if self.pending.is_none() && (receives || self.order.can_send(self.neighbour, group)) {
                self.pending = Some(self.start(group, towards));
            }
            if self.pending.take_if(|pending| pending.test()).is_none() {
                return true;
            }
            if let Some(is_abandoned) = self.is_abandoned.filter(|_| self.news.get() == [1]) {
                is_abandoned.store(true, Relaxed);
            }
            if receives {
                self.order.note_arrival(self.neighbour, group + 1);
            }
            self.messages.start += 1;
        }
        self.order.note_arrival(self.neighbour, usize::MAX);
        false
    }

    fn start(&self, group: usize, towards: Neighbour) -> Pending {
        let schedule = &self.order.schedule;
        let handover = schedule.handover(group, self.right);
        let (columns, sweeps) = match towards {
            Neighbour::Left => (handover.returned, 0..0),
            Neighbour::Right => (handover.passed_on, schedule.sweeps_of(group)),
        };
        let peer = self.ranks[if self.neighbour == Neighbour::Left { self.right - 1 } else { self.right }];
        let parts = [self.band.col_range(columns), self.carried.col_range(sweeps)]
            .map(|part| RawSlice::new(part.as_raw_slice()));
        // SAFETY: `Order` ensures that no running tile uses the columns of a message in flight.
        let start = |data: RawSlice| unsafe {
            if towards == self.neighbour { self.comm.send_raw(data, peer) } else { self.comm.receive_raw(data, peer) }
        };
        let news = self.is_abandoned.map(|is_abandoned| {
            self.news.set([usize::from(is_abandoned.load(Relaxed))]);
            RawSlice::new(self.news.as_ptr() as *mut [usize])
        });
        parts.into_iter().chain(news).map(start).collect()
    }
}
