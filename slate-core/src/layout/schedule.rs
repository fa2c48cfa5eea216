//! Which rank makes which step of the bulge chase, and which columns it needs for that.
//!
//! Sweep s clears column s. Its step k works on the b columns from `s + 1 + k b` on, and must follow step
//! k + 1 of the sweep before. Sweeps travel in *groups* of G, cut into slanted *tiles*:
//!
//! ```text
//!            step 0 1 2 3 4 5 6 7
//!   sweep 3g      a a a b b b c c     G = 3. Tile t follows tile t - 1 of its group,
//!   sweep 3g+1    a a b b b c c c     and tile t + 1 of the group before.
//!   sweep 3g+2    a b b b c c c d
//! ```
//!
//! Each rank has an equal run of every group's tiles, so the borders creep along as the matrix shrinks.

use std::ops::Range;

/// A rank has at least this many tiles of a group, so that it shares columns with its neighbours only.
const FEWEST_TILES: usize = 2;

/// Groups are small enough for each thread to have about this many tiles of the first.
const TILES_TO_START: usize = 8;

/// The chase of one band.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The order.
    pub n: usize,
    /// The band's width.
    pub b: usize,
    ranks: usize,
    group: usize,
}

/// Columns that go between two neighbouring ranks.
pub struct Handover {
    /// To the left one, for its last tile of the group.
    pub returned: Range<usize>,
    /// To the right one, after that tile.
    pub passed_on: Range<usize>,
}

impl Schedule {
    /// For ranks that have so many `threads` each.
    pub fn new(n: usize, b: usize, ranks: usize, threads: usize, largest_group: usize) -> Self {
        Self::with_group(n, b, ranks, (n / (TILES_TO_START * b * ranks * threads)).clamp(1, largest_group))
    }

    /// With so many sweeps in a `group`.
    pub fn with_group(n: usize, b: usize, ranks: usize, group: usize) -> Self {
        Self { n, b, ranks, group }
    }

    /// The last sweep clears nothing, but makes its element real.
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

    /// Once this is empty, it is for all later groups too.
    pub fn tiles_of(&self, group: usize, rank: usize) -> Range<usize> {
        self.border(group, rank)..self.border(group, rank + 1)
    }

    /// How many groups `rank` has tiles in.
    pub fn groups_of(&self, rank: usize) -> usize {
        (0..self.groups()).take_while(|&group| !self.tiles_of(group, rank).is_empty()).count()
    }

    /// The steps of a sweep that lie in some tiles.
    pub fn steps_in(&self, sweep: usize, tiles: Range<usize>) -> Range<usize> {
        let step = |tile: usize| (tile * self.group).saturating_sub(sweep % self.group).min(self.steps(sweep));
        step(tiles.start)..step(tiles.end)
    }

    /// The steps of a sweep that `rank` makes.
    pub fn steps_of(&self, sweep: usize, rank: usize) -> Range<usize> {
        self.steps_in(sweep, self.tiles_of(sweep / self.group, rank))
    }

    /// The ranks that make some `steps` of a sweep.
    pub fn makers(&self, sweep: usize, steps: &Range<usize>) -> Range<usize> {
        let tiles = self.tiles(sweep / self.group);
        // It inverts `border`.
        let maker = |step: usize| {
            let tile = (step + sweep % self.group) / self.group;
            (((tile + 1) * self.ranks - 1) / tiles).min(tile / FEWEST_TILES)
        };
        let steps = steps.start..steps.end.min(self.steps(sweep));
        if steps.is_empty() { 0..0 } else { maker(steps.start)..maker(steps.end - 1) + 1 }
    }

    /// The columns that a group touches on both sides of the border before `rank`. If that has no tiles, the
    /// range is empty, at the matrix's end.
    fn shared(&self, group: usize, rank: usize) -> Range<usize> {
        if self.tiles_of(group, rank).is_empty() {
            return self.n..self.n;
        }
        let column =
            |j: usize| self.n.min(group * self.group + j + 1 + (self.border(group, rank) * self.group - j) * self.b);
        column(self.group - 1)..column(0)
    }

    /// The columns that cross the border before `rank` for a group. All ranks start with the whole band.
    pub fn handover(&self, group: usize, rank: usize) -> Handover {
        let shared = self.shared(group, rank);
        let held = group.checked_sub(1).map_or(shared.end, |before| self.shared(before, rank).start);
        let end = held.max(shared.end);
        Handover { returned: held..end, passed_on: shared.start..end }
    }

    /// About how many elements cross all borders. Each group passes on its reflectors, and the shared columns go both
    /// ways and advance by G. When a border moves back a tile, that tile's columns go on in their place.
    pub fn traffic(&self, column_len: usize) -> f64 {
        let g = self.group;
        let b = self.b;
        let usual = 2 * (g - 1) * (b - 1) + g;
        let moved = g * (b - 1);
        let across = |rank: usize| {
            let groups = self.sweeps().saturating_sub(((FEWEST_TILES * rank - 1) * g + 1) * b).div_ceil(g);
            let moves = self.border(0, rank).saturating_sub(FEWEST_TILES * rank).min(groups);
            ((groups - moves) * usual + moves * moved) * column_len + groups * g * b
        };
        (1..self.ranks).map(across).take_while(|&elements| elements > 0).map(|elements| elements as f64).sum()
    }
}
