//! The part of the spectrum that a caller wants.

use std::ops::{Range, RangeFull, RangeTo};

use crate::error::{Result, ensure};

/// Which eigenpairs to compute. `..`, `..10` and `5..10` convert to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Spectrum {
    /// All of them.
    All,
    /// Those with these indices, counted from 0 in ascending order of value.
    Indices(Range<usize>),
}

impl Spectrum {
    /// The indices, for a matrix of order `n`.
    pub(super) fn indices(&self, n: usize) -> Result<Range<usize>> {
        let Self::Indices(range) = self else { return Ok(0..n) };
        ensure!(range.start <= range.end && range.end <= n, Shape, "the indices {range:?} are not within 0..{n}");
        Ok(range.clone())
    }
}

impl From<RangeFull> for Spectrum {
    fn from(_: RangeFull) -> Self {
        Self::All
    }
}

impl From<Range<usize>> for Spectrum {
    fn from(indices: Range<usize>) -> Self {
        Self::Indices(indices)
    }
}

impl From<RangeTo<usize>> for Spectrum {
    fn from(lowest: RangeTo<usize>) -> Self {
        Self::Indices(0..lowest.end)
    }
}
