//! The order that the threads of a rank keep in the bulge chase.
//!
//! Each thread has a stretch of this rank's tiles in every group, so its columns stay in its cache. A tile may start once those
//! that it [follows](crate::layout::Schedule) have finished, and its columns have come from the neighbouring ranks.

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

/// On a cache line of its own, since neighbouring counters belong to different threads.
#[derive(Default)]
#[repr(align(64))]
pub struct Counter(pub AtomicUsize);

pub struct Order {
    pub schedule: Schedule,
    pub rank: usize,
    threads: usize,
    /// For each group in which this rank has tiles: the tile after the last one finished, or 0.
    finished: Vec<Counter>,
    /// The groups for which each neighbour's columns have arrived.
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

    /// A thread's stretch of them.
    pub fn stretch(&self, group: usize, thread: usize) -> Range<usize> {
        let tiles = self.tiles(group);
        let own = share(tiles.len(), thread, self.threads);
        tiles.start + own.start..tiles.start + own.end
    }

    /// Whether all of this rank's tiles that a tile follows have finished.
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

    /// Takes note that a neighbour's columns have arrived for so many `groups`. One thread alone calls this.
    pub fn note_arrival(&self, from: Neighbour, groups: usize) {
        let Counter(arrived) = if from == Neighbour::Left { &self.from_left } else { &self.from_right };
        // Looking first spares the other threads' caches.
        if arrived.load(Relaxed) != groups {
            arrived.store(groups, Release);
        }
    }

    fn has_reached(&self, group: usize, tile: usize) -> bool {
        self.finished[group].0.load(Acquire) >= tile
    }
}
