//! What it costs to move data on a grid: on average, and on the critical path.

use std::ops::{Add, Mul};

/// A count of elements and messages.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    /// The elements that a rank receives, on average.
    pub mean: f64,
    /// Those that pass the busiest link of each move, for which all ranks wait.
    pub waited: f64,
    /// The short messages that follow each other.
    pub rounds: f64,
}

impl Traffic {
    pub fn rounds(rounds: f64) -> Self {
        Self { rounds, ..Self::default() }
    }

    /// So many `elements` into every rank at once.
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

/// The moves of one element of a tall panel, or of a small block, on a p x q grid.
#[derive(Clone, Copy)]
pub(super) struct Moves {
    pub p: f64,
    pub q: f64,
}

/// 1 if there are several `ranks`, and 0 for one, which sends nothing.
pub(super) fn several(ranks: f64) -> f64 {
    f64::from(ranks > 1.0)
}

impl Moves {
    pub fn new(p: usize, q: usize) -> Self {
        Self { p: p as f64, q: q as f64 }
    }

    pub fn ranks(self) -> f64 {
        self.p * self.q
    }

    /// From any layout on all ranks to another.
    pub fn dealt_anew(self) -> Traffic {
        Traffic::even((1.0 - 1.0 / self.ranks()) / self.ranks())
    }

    /// From so many ranks to as many others, whichever are fewer.
    pub fn through(self, ranks: f64) -> Traffic {
        Traffic { waited: (1.0 - 1.0 / self.ranks()) / ranks, ..self.dealt_anew() }
    }

    /// From shares of a process row's part to all its ranks, or the reverse for a sum.
    pub fn within_rows(self) -> Traffic {
        Traffic::even((self.q - 1.0) / self.ranks())
    }

    /// From a panel of the matrix, which lies in so many process `columns`, along the process rows.
    pub fn along_rows(self, columns: f64) -> Traffic {
        if columns >= self.q { self.within_rows() } else { Traffic { waited: 1.0 / self.p, ..self.within_rows() } }
    }

    /// From the process rows to the process columns, or the reverse for a sum.
    pub fn turned(self) -> Traffic {
        let mean = (self.p - 1.0) / self.ranks();
        Traffic { mean, waited: if self.q > 1.0 { several(self.p) / self.q } else { mean }, rounds: 0.0 }
    }

    /// From some ranks to all. It is dealt out, and gathered.
    pub fn broadcast(self) -> Traffic {
        let mean = 1.0 - 1.0 / self.ranks();
        Traffic { mean, waited: mean * if self.ranks() > 2.0 { 2.0 } else { 1.0 }, rounds: 0.0 }
    }

    /// A sum that so many `ranks` all get. A rank counts it once, though it is summed in parts and gathered.
    pub fn summed(ranks: f64) -> Traffic {
        Traffic { mean: several(ranks), waited: 2.0 * (1.0 - 1.0 / ranks), rounds: 0.0 }
    }

    /// The rounds of so many short collectives over all ranks.
    pub fn collectives(self, count: f64) -> Traffic {
        Traffic::rounds(count * self.ranks().log2())
    }
}
