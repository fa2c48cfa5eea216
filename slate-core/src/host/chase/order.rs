//! The synchronization of a rank's threads in the bulge chase.
//!
//! In every group, each thread computes a contiguous range of this rank's tiles, so its columns stay in its cache. A
//! tile may start once the tiles that it [depends on](crate::layout::Schedule) have finished, and its columns have
//! arrived from the neighbouring ranks.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::layout::{Schedule, share};
use crate::sync::AtomicUsize;

/// A neighbouring rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Neighbour {
    Left,
    Right,
}

/// An atomic counter on a cache line of its own. Adjacent counters are written by different threads, so this avoids
/// false sharing.
#[derive(Default)]
#[repr(align(64))]
pub struct Counter(pub AtomicUsize);

/// The progress of this rank's tiles and messages, from which the threads learn what may start.
pub struct Order {
    pub schedule: Schedule,
    pub rank: usize,
    threads: usize,
    /// For each group in which this rank has tiles, the index after its last finished tile, or 0 if none has finished.
    finished: Vec<Counter>,
    /// The number of groups whose columns have arrived from the left neighbour. `from_right` counts those from the
    /// right neighbour.
    from_left: Counter,
    from_right: Counter,
}

impl Order {
    pub fn new(schedule: Schedule, rank: usize, threads: usize) -> Self {
        let finished = (0..schedule.groups_of(rank)).map(|_| Counter::default()).collect();
        Self { schedule, rank, threads, finished, from_left: Counter::default(), from_right: Counter::default() }
    }

    /// The groups in which this rank has tiles.
    pub fn groups(&self) -> Range<usize> {
        0..self.finished.len()
    }

    /// This rank's tiles of a group.
    pub fn tiles(&self, group: usize) -> Range<usize> {
        self.schedule.tiles_of(group, self.rank)
    }

    /// Returns the contiguous range of this rank's tiles that `thread` computes in `group`.
    pub fn stretch(&self, group: usize, thread: usize) -> Range<usize> {
        let tiles = self.tiles(group);
        let own = share(tiles.len(), thread, self.threads);
        tiles.start + own.start..tiles.start + own.end
    }

    /// Returns whether all of this rank's tiles that `tile` depends on have finished.
    pub fn is_next(&self, group: usize, tile: usize) -> bool {
        (tile == self.tiles(group).start || self.has_reached(group, tile))
            && (group == 0 || self.has_reached(group - 1, self.tiles(group - 1).end.min(tile + 2)))
    }

    /// Whether the columns that a tile shares with other ranks have arrived.
    pub fn has_columns(&self, group: usize, tile: usize) -> bool {
        let tiles = self.tiles(group);
        let has_arrived = |from: &Counter| from.0.load(Acquire) > group;
        (tile > tiles.start || has_arrived(&self.from_left)) && (tile + 1 < tiles.end || has_arrived(&self.from_right))
    }

    pub fn finish(&self, group: usize, tile: usize) {
        self.finished[group].0.store(tile + 1, Release);
    }

    pub fn is_finished(&self) -> bool {
        self.groups().next_back().is_none_or(|last| self.has_reached(last, self.tiles(last).end))
    }

    /// Whether this rank is done with the columns that a neighbour needs for a group.
    pub fn can_send(&self, to: Neighbour, group: usize) -> bool {
        match to {
            Neighbour::Left => group == 0 || self.has_reached(group - 1, self.tiles(group - 1).start + 1),
            Neighbour::Right => self.has_reached(group, self.tiles(group).end),
        }
    }

    /// Records that a neighbour's columns have arrived for the first `groups` groups. Only one thread may call this.
    pub fn note_arrival(&self, from: Neighbour, groups: usize) {
        let Counter(arrived) = if from == Neighbour::Left { &self.from_left } else { &self.from_right };
        // Skipping a redundant store avoids invalidating the other threads' cache line.
        if arrived.load(Relaxed) != groups {
            arrived.store(groups, Release);
        }
    }

    fn has_reached(&self, group: usize, tile: usize) -> bool {
        self.finished[group].0.load(Acquire) >= tile
    }
}
