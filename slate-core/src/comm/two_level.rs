//! Collectives in two levels, in which each element enters a node once.
//!
//! The data is cut into equal shares, one for each *lane*. Lane i consists of rank i of every node, so the lanes use a
//! node's network cards side by side.
//!
//! ```text
//!   node 0    a0  a1  a2     1. Within each node, the data goes to the rank in its lane. A sum is added up on the way.
//!             |   |          2. The ranks of each lane all-gather or all-reduce its share.
//!   node 1    b0  b1         3. Within each node, the ranks all-gather the lanes' shares.
//! ```

use std::ops::Range;

use super::channel::Levels;
use super::collective::{bounds_of, even_bounds, parts_between};
use super::sum::Add;
use super::{Comm, Idle, RawSlice};
use crate::layout::intersect;
use crate::scalar::Datum;
use crate::tuning::messages::SHORT_MESSAGE_BYTES;

impl Levels {
    /// The number of lanes for `data`. It is at most the size of the smallest node, and short data takes fewer.
    fn lanes_for(&self, data: RawSlice) -> usize {
        let smallest_node = self.nodes.all().iter().map(Vec::len).min().unwrap_or(1);
        (data.bytes() / SHORT_MESSAGE_BYTES).clamp(1, smallest_node)
    }

    /// The boundaries of the shares of this node's ranks. The ranks beyond the last lane have empty shares.
    fn shares(&self, data: RawSlice) -> Vec<usize> {
        let mut bounds = even_bounds(data.len(), self.lanes_for(data));
        bounds.resize(self.node.size() + 1, data.len());
        bounds
    }

    /// This rank's share, if it is in a lane.
    fn own_share(&self, data: RawSlice) -> Option<Range<usize>> {
        let me = self.node.rank();
        (me < self.lanes_for(data)).then(|| parts_between(&self.shares(data)).swap_remove(me))
    }

    /// All-gathers `data`, of which each rank has the part that `parts` names. Collective.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn all_gather(&self, data: RawSlice, parts: &[Range<usize>], idle: Idle<'_>) {
        let shares = self.shares(data);
        let on_this_node = Vec::from_iter(self.nodes.all()[self.node_index].iter().map(|&rank| parts[rank].clone()));
        // SAFETY: passed on to the caller.
        unsafe { self.node.redistribute(data, &on_this_node, &parts_between(&shares), idle) };

        if let Some(share) = self.own_share(data) {
            let held_by = |ranks: &Vec<usize>| {
                let within_share = ranks.iter().map(|&rank| intersect(&share, &parts[rank]));
                joined(within_share.map(|part| part.start - share.start..part.end - share.start))
            };
            let held = Vec::from_iter(self.nodes.all().iter().map(held_by));
            let is_in_node_order = held.iter().flatten().is_sorted_by_key(|part| part.start);
            let share = data.part(share);
            // SAFETY: passed on to the caller.
            unsafe {
                if is_in_node_order {
                    let counts = Vec::from_iter(held.iter().map(|parts| parts.iter().map(Range::len).sum()));
                    self.lane.gather_in_one_level(share, &bounds_of(&counts), idle);
                } else {
                    self.lane.gather_in_ring(share, &held, idle);
                }
            }
        }
        // SAFETY: passed on to the caller.
        unsafe { self.node.gather_in_one_level(data, &shares, idle) };
    }

    /// Does what [`Comm::sum_raw`] does. Collective.
    ///
    /// # Safety
    /// As for [`Comm::sum_raw`].
    pub(super) unsafe fn sum(&self, data: RawSlice, scratch: RawSlice, add: Add<'_>, idle: Idle<'_>) {
        let shares = self.shares(data);
        let summed = parts_between(&even_bounds(data.len(), self.node.size()));
        // SAFETY: passed on to the caller.
        unsafe {
            self.node.reduce_scatter_raw(data, scratch, &self.node.even_rounds(data.len()), add, idle);
            self.node.redistribute(data, &summed, &parts_between(&shares), idle);
            if let Some(share) = self.own_share(data) {
                let add_to_share = |starts: &[usize], range: Range<usize>| {
                    add(starts, share.start + range.start..share.start + range.end)
                };
                self.lane.sum_raw(data.part(share.clone()), scratch, &add_to_share, idle);
            }
            self.node.gather_in_one_level(data, &shares, idle);
        }
    }

    /// All-reduces a short `record` in the first lane alone. `all_reduce` does that on one level. Collective.
    pub(super) fn all_reduce_short<T: Datum>(
        &self,
        record: &mut [T],
        all_reduce: &dyn Fn(&Comm, &mut [T]),
        idle: Idle<'_>,
    ) {
        all_reduce(&self.node, record);
        if self.node.rank() == 0 {
            all_reduce(&self.lane, record);
        }
        self.node.broadcast_working(record, 0, idle);
    }
}

/// Drops the empty `ranges`, and joins those that follow each other directly.
fn joined(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut all: Vec<Range<usize>> = Vec::new();
    for range in ranges.filter(|range| !range.is_empty()) {
        match all.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => all.push(range),
        }
    }
    all
}
