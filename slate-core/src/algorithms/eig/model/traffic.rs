//! The cost of moving data on a process grid, both on average and on the critical path.
//!
//! Collectives bring each element to a node once, so the nodes exchange data as if they were the ranks of a smaller
//! grid. The model therefore evaluates each formula twice: on the grid of ranks, and on the grid of nodes.

use std::ops::{Add, Mul};

use crate::comm::NodeShape;
use crate::layout::{Place, Span};

/// A count of elements and messages.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// The elements that a rank receives, on average.
    pub mean: f64,
    /// The elements that pass through the busiest link of each move. All ranks wait for these.
    pub waited: f64,
    /// The number of short messages that must follow one another.
    pub rounds: f64,
}

impl Traffic {
    pub fn rounds(rounds: f64) -> Self {
        Self { rounds, ..Self::default() }
    }

    /// Every rank receives this many `elements`, all at the same time.
    pub fn even(elements: f64) -> Self {
        Self { mean: elements, waited: elements, rounds: 0.0 }
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, waited: self.waited + other.waited, rounds: self.rounds + other.rounds }
    }
}

impl Mul<f64> for Traffic {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self { mean: self.mean * times, waited: self.waited * times, rounds: self.rounds * times }
    }
}

/// The traffic of common moves on a p x q grid of ranks or of nodes, for each element of a tall panel or of a small
/// block.
#[derive(Clone, Copy)]
pub(super) struct Moves {
    pub p: f64,
    pub q: f64,
    /// The ranks that make up one position of this grid.
    pub members: NodeShape,
}

/// 1 if there are several `ranks`, and 0 for one, which sends nothing.
pub(super) fn several(ranks: f64) -> f64 {
    f64::from(ranks > 1.0 + f64::EPSILON)
}

impl Moves {
    /// The moves between groups of ranks that have the shape `members`, in the grid of `place`.
    pub fn new(place: Place, members: NodeShape) -> Self {
        Self { p: place.p as f64 / members.in_column, q: place.q as f64 / members.in_row, members }
    }

    pub fn with_rows_and_columns_swapped(self) -> Self {
        let Self { p, q, members } = self;
        Self { p: q, q: p, members: NodeShape { in_column: members.in_row, in_row: members.in_column, ..members } }
    }

    /// The number of positions along `span`.
    pub fn count(self, span: Span) -> f64 {
        match span {
            Span::None => 1.0,
            Span::Rows => self.p,
            Span::Cols => self.q,
            Span::All => self.ranks(),
        }
    }

    pub fn ranks(self) -> f64 {
        self.p * self.q
    }

    /// A redistribution from one layout on all ranks to another.
    pub fn redistributed(self) -> Traffic {
        Traffic::even((1.0 - 1.0 / self.ranks()) / self.ranks())
    }

    /// A redistribution in which the senders or the receivers are only this many `ranks`.
    pub fn through(self, ranks: f64) -> Traffic {
        Traffic { waited: (1.0 - 1.0 / self.ranks()) / ranks.min(self.ranks()), ..self.redistributed() }
    }

    /// An all-gather within each process row, or a reduce-scatter.
    pub fn within_rows(self) -> Traffic {
        Traffic::even((self.q - 1.0) / self.ranks())
    }

    /// A broadcast along the process rows, of a panel that lies in this many process `columns`.
    pub fn along_rows(self, columns: f64) -> Traffic {
        let is_everywhere = self.q <= 1.0 || columns >= self.q * self.members.in_row;
        if is_everywhere { self.within_rows() } else { Traffic { waited: 1.0 / self.p, ..self.within_rows() } }
    }

    /// A move of a panel from the process rows to the process columns, or the reverse move for a sum.
    pub fn transposed(self) -> Traffic {
        let mean = (self.p - 1.0) / self.ranks();
        Traffic { mean, waited: if self.q > 1.0 { several(self.p) / self.q } else { mean }, rounds: 0.0 }
    }

    /// A broadcast to all ranks, by a scatter and an all-gather.
    pub fn broadcast(self) -> Traffic {
        let mean = 1.0 - 1.0 / self.ranks();
        Traffic { mean, waited: mean * if self.ranks() > 2.0 { 2.0 } else { 1.0 }, rounds: 0.0 }
    }

    /// An all-reduce among this many `ranks`. The mean counts each element once, as the message counters do, although
    /// it takes a reduce-scatter and an all-gather.
    pub fn summed(ranks: f64) -> Traffic {
        Traffic { mean: several(ranks), waited: 2.0 * (1.0 - 1.0 / ranks), rounds: 0.0 }
    }

    /// The delay of filling a ring of this many `ranks`, in an all-gather of `len` elements that start on a few of
    /// them. The ring forwards at least `segment` elements at a time.
    pub fn filling_ring(ranks: f64, len: f64, segment: f64) -> Traffic {
        Traffic { waited: ((ranks - 2.0).max(0.0) * segment.max(len / (8.0 * ranks))).min(len), ..Traffic::default() }
    }

    /// The rounds of `count` short collectives over all ranks.
    pub fn collectives(self, count: f64) -> Traffic {
        Traffic::rounds(count * self.ranks().log2())
    }
}
