//! The part of the spectrum that a caller wants.

use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeFull, RangeTo};

use crate::error::{Result, ensure};

/// Which eigenpairs to compute. `..`, `..10` and `5..10` convert to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Spectrum {
    /// All of them.
    All,
    /// Those with these indices, counted from 0 in ascending order of value.
    Indices(Range<usize>),
    /// Those whose values lie in a half-open interval. Its ends may be infinite.
    Values {
        /// The values are greater than this.
        above: f64,
        /// They are no greater than this.
        up_to: f64,
    },
}

impl Spectrum {
    /// Whether a matrix of order `n` has such a part.
    pub(super) fn check(&self, n: usize) -> Result<()> {
        if let Self::Indices(range) = self {
            ensure!(range.start <= range.end && range.end <= n, Shape, "the indices {range:?} are not within 0..{n}");
        }
        if let Self::Values { above, up_to } = self {
            ensure!(above <= up_to, Argument, "({above}, {up_to}] is not an interval");
        }
        Ok(())
    }

    /// The indices for a matrix of order `n`, unless they depend on the values.
    pub(super) fn indices(&self, n: usize) -> Option<Range<usize>> {
        match self {
            Self::All => Some(0..n),
            Self::Indices(range) => Some(range.clone()),
            Self::Values { .. } => None,
        }
    }

    fn key(&self) -> (Option<Range<usize>>, Option<[u64; 2]>) {
        match self {
            Self::All => (None, None),
            Self::Indices(range) => (Some(range.clone()), None),
            // Adding zero turns -0 into 0.
            Self::Values { above, up_to } => (None, Some([above, up_to].map(|end| (end + 0.0).to_bits()))),
        }
    }
}

impl PartialEq for Spectrum {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Spectrum {}

impl Hash for Spectrum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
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
