//! The messages of the bulge chase between two neighbouring ranks.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::reduce::{Chase, Pipeline};
use crate::comm::{Comm, Pending};
use crate::scalar::Scalar;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Left,
    Right,
}

/// The conversation across one border. For each group, columns go back to the left rank, and then columns
/// and reflectors go on to the right one. A message starts only when the one before is complete.
pub(super) struct Link<'a, T> {
    pipeline: &'a Pipeline<'a, T>,
    comm: &'a Comm,
    side: Side,
    /// The rank to the right of the border.
    right: usize,
    /// Message 2g goes back, and 2g + 1 goes on.
    messages: Range<usize>,
    pending: Option<Pending<'a>>,
}

impl<'a, T: Scalar> Link<'a, T> {
    pub fn new(pipeline: &'a Pipeline<'a, T>, comm: &'a Comm, side: Side) -> Self {
        let right = pipeline.rank + side as usize;
        let groups = if right == 0 { 0 } else { pipeline.chase.schedule.groups_of(right) };
        // The right rank ends by returning all that it has.
        let messages = 0..if groups == 0 { 0 } else { 2 * groups + 1 };
        Self { pipeline, comm, side, right, messages, pending: None }
    }

    /// Does what can be done without waiting, and says whether anything is left.
    pub fn advance(&mut self) -> bool {
        let arrived = &self.pipeline.arrived[self.side as usize].0;
        while !self.messages.is_empty() {
            let (group, goes_on) = (self.messages.start / 2, self.messages.start % 2 == 1);
            let receives = goes_on == (self.side == Side::Left);
            if self.pending.is_none() && (receives || self.can_send(group)) {
                self.pending = Some(self.start(group, goes_on, receives));
            }
            if self.pending.take_if(|pending| pending.test()).is_none() {
                return true;
            }
            if receives {
                arrived.store(group + 1, Release);
            }
            self.messages.start += 1;
        }
        if arrived.load(Relaxed) != usize::MAX {
            arrived.store(usize::MAX, Release);
        }
        false
    }

    fn can_send(&self, group: usize) -> bool {
        let pipeline = self.pipeline;
        match self.side {
            Side::Left => group == 0 || pipeline.has_reached(group - 1, pipeline.tiles(group - 1).start + 1),
            Side::Right => pipeline.has_reached(group, pipeline.tiles(group).end),
        }
    }

    fn start(&self, group: usize, goes_on: bool, receives: bool) -> Pending<'a> {
        let Chase { schedule, band, carried } = self.pipeline.chase;
        let columns = schedule.handover(group, self.right)[usize::from(goes_on)].clone();
        let parts =
            [band.col_range(columns), carried.col_range(if goes_on { schedule.sweeps_of(group) } else { 0..0 })];
        let peer = if self.side == Side::Left { self.right - 1 } else { self.right };
        // SAFETY: the schedule keeps tiles and messages that are under way in different columns.
        let parts = parts.into_iter().map(|part| unsafe { part.elements() });
        parts.map(|data| if receives { self.comm.receive(data, peer) } else { self.comm.send(data, peer) }).collect()
    }
}
