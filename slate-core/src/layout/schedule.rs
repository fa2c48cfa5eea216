//! Which rank performs each step of the bulge chase, and which columns it needs for them.
//!
//! Sweep s eliminates column s. Its step k works on the b columns that start at `s + 1 + k b`, and must follow step k +
//! 1 of the previous sweep. Sweeps are processed in *groups* of G, which are cut into slanted *tiles*:
//!
//! ```text
//!            step 0 1 2 3 4 5 6 7
//!   sweep 3g      a a a b b b c c     G = 3. Tile t follows tile t - 1 of its group,
//!   sweep 3g+1    a a b b b c c c     and tile t + 1 of the group before.
//!   sweep 3g+2    a b b b c c c d
//! ```
//!
//! Each rank has an equal, contiguous share of every group's tiles. So the borders between ranks move gradually as the
//! remaining matrix shrinks.

use crate::tuning::algorithms::CHASE_TILES_PER_THREAD;
use std::ops::Range;

/// A rank has at least this many tiles of a group, so that it shares columns with its neighbours only.
const FEWEST_TILES: usize = 2;

/// The schedule of the bulge chase for one band matrix.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The order of the matrix.
    pub n: usize,
    /// The bandwidth.
    pub b: usize,
    /// How many ranks take part. Any further ranks have no tiles.
    pub ranks: usize,
    /// G, the number of sweeps in a group.
    pub group: usize,
}

/// The columns that two neighbouring ranks exchange for one group.
pub struct Handover {
    /// The columns that go to the left rank, which needs them for its last tile of the group.
    pub returned: Range<usize>,
    /// The columns that go to the right rank once the left rank has finished that tile.
    pub passed_on: Range<usize>,
}

impl Schedule {
    /// Creates the schedule for `ranks` ranks with `threads` threads each. A group has at most `largest_group` sweeps.
    pub fn new(n: usize, b: usize, ranks: usize, threads: usize, largest_group: usize) -> Self {
        Self::with_group(n, b, ranks, (n / (CHASE_TILES_PER_THREAD * b * ranks * threads)).clamp(1, largest_group))
    }

    /// Creates the schedule with `group` sweeps in each group.
    pub fn with_group(n: usize, b: usize, ranks: usize, group: usize) -> Self {
        Self { n, b, ranks, group }
    }

    /// The number of sweeps. The last sweep eliminates nothing, but makes its subdiagonal element real.
    pub fn sweeps(&self) -> usize {
        self.n.saturating_sub(1)
    }

    /// How many groups of sweeps there are.
    pub fn groups(&self) -> usize {
        self.sweeps().div_ceil(self.group)
    }

    /// The sweeps of a group.
    pub fn sweeps_of(&self, group: usize) -> Range<usize> {
        group * self.group..self.sweeps().min((group + 1) * self.group)
    }

    /// How many steps a sweep has.
    pub fn steps(&self, sweep: usize) -> usize {
        (self.sweeps() - sweep).div_ceil(self.b)
    }

    fn tiles(&self, group: usize) -> usize {
        (self.steps(group * self.group) + self.group - 1).div_ceil(self.group)
    }

    /// The first tile of `rank`.
    fn border(&self, group: usize, rank: usize) -> usize {
        let tiles = self.tiles(group);
        (rank * tiles / self.ranks).max(FEWEST_TILES * rank).min(tiles)
    }

    /// Returns the tiles of a group that `rank` has. If it has none, it has none in any later group either.
    pub fn tiles_of(&self, group: usize, rank: usize) -> Range<usize> {
        self.border(group, rank)..self.border(group, rank + 1)
    }

    /// How many groups `rank` has tiles in.
    pub fn groups_of(&self, rank: usize) -> usize {
        (0..self.groups()).take_while(|&group| !self.tiles_of(group, rank).is_empty()).count()
    }

    /// Returns the steps of a sweep that lie in `tiles`.
    pub fn steps_in(&self, sweep: usize, tiles: Range<usize>) -> Range<usize> {
        let step = |tile: usize| (tile * self.group).saturating_sub(sweep % self.group).min(self.steps(sweep));
        step(tiles.start)..step(tiles.end)
    }

    /// Returns the steps of a sweep that `rank` performs.
    pub fn steps_of(&self, sweep: usize, rank: usize) -> Range<usize> {
        self.steps_in(sweep, self.tiles_of(sweep / self.group, rank))
    }

    /// Returns the ranks that perform any of these `steps` of a sweep.
    pub fn makers(&self, sweep: usize, steps: &Range<usize>) -> Range<usize> {
        let tiles = self.tiles(sweep / self.group);
        // This is the inverse of `border`.
        let maker = |step: usize| {
            let tile = (step + sweep % self.group) / self.group;
            (((tile + 1) * self.ranks - 1) / tiles).min(tile / FEWEST_TILES)
        };
        let steps = steps.start..steps.end.min(self.steps(sweep));
        if steps.is_empty() { 0..0 } else { maker(steps.start)..maker(steps.end - 1) + 1 }
    }

    /// Returns the columns that both `rank` and its left neighbour touch in a group. If `rank` has no tiles, the result
    /// is the empty range `n..n`.
    fn shared(&self, group: usize, rank: usize) -> Range<usize> {
        if self.tiles_of(group, rank).is_empty() {
            return self.n..self.n;
        }
        let column =
            |j: usize| self.n.min(group * self.group + j + 1 + (self.border(group, rank) * self.group - j) * self.b);
        column(self.group - 1)..column(0)
    }

    /// Returns the columns that `rank` and its left neighbour exchange for a group. All ranks start with the whole
    /// band.
    pub fn handover(&self, group: usize, rank: usize) -> Handover {
        let shared = self.shared(group, rank);
        let held = group.checked_sub(1).map_or(shared.end, |before| self.shared(before, rank).start);
        let end = held.max(shared.end);
        Handover { returned: held..end, passed_on: shared.start..end }
    }

    /// Estimates the fraction of all steps that the first rank performs. It has more than the others, because it keeps
    /// its fewest tiles while the sweeps get short.
    pub fn largest_share(&self) -> f64 {
        let ranks = self.ranks as f64;
        let fewest = ((FEWEST_TILES * self.group * self.b) as f64 / self.n as f64).min(1.0);
        let shortened = (fewest * ranks).min(1.0);
        (1.0 - shortened * shortened) / ranks + 2.0 * fewest * shortened - fewest * fewest
    }

    /// Estimates the number of elements that cross the border between `rank` and its left neighbour, both ways.
    ///
    /// For each group, the reflectors cross the border. The shared columns cross it in both directions, and advance by
    /// G. When a border moves back by a tile, that tile's columns are sent instead of the shared columns.
    pub fn traffic_at(&self, rank: usize, column_len: usize) -> f64 {
        let g = self.group;
        let b = self.b;
        let usual = 2 * (g - 1) * (b - 1) + g;
        let moved = g * (b - 1);
        let groups = self.sweeps().saturating_sub(((FEWEST_TILES * rank - 1) * g + 1) * b).div_ceil(g);
        let moves = self.border(0, rank).saturating_sub(FEWEST_TILES * rank).min(groups);
        (((groups - moves) * usual + moves * moved) * column_len + groups * g * b) as f64
    }

    /// Estimates the total number of elements that are sent between ranks.
    pub fn traffic(&self, column_len: usize) -> f64 {
        (1..self.ranks).map(|rank| self.traffic_at(rank, column_len)).take_while(|&elements| elements > 0.0).sum()
    }
}
