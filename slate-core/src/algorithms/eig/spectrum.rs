//! The part of the spectrum that a caller wants.

use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeFull, RangeTo};

use crate::error::{Result, ensure};
use crate::scalar::{Scalar, epsilon, least_normal, real};

/// Which eigenpairs to compute. Ranges such as `..`, `..10` and `5..10` convert to a `Spectrum`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Spectrum {
    /// All eigenpairs.
    All,
    /// The eigenpairs with these indices, counted from 0 in ascending order of eigenvalue.
    Indices(Range<usize>),
    /// The eigenpairs whose eigenvalues lie in the half-open interval (`above`, `up_to`]. Either end may be infinite.
    Values {
        /// The exclusive lower bound.
        above: f64,
        /// The inclusive upper bound.
        up_to: f64,
    },
}

impl Spectrum {
    /// Checks that the selection is valid for a matrix of order `n`.
    pub(in crate::algorithms) fn check(&self, n: usize) -> Result<()> {
        if let Self::Indices(range) = self {
            ensure!(range.start <= range.end && range.end <= n, Shape, "the indices {range:?} are not within 0..{n}");
        }
        if let Self::Values { above, up_to } = self {
            ensure!(above <= up_to, Argument, "({above}, {up_to}] is not an interval");
        }
        Ok(())
    }

    /// Returns the selected indices for a matrix of order `n`, or `None` if they depend on the eigenvalues.
    pub(super) fn indices(&self, n: usize) -> Option<Range<usize>> {
        match self {
            Self::All => Some(0..n),
            Self::Indices(range) => Some(range.clone()),
            Self::Values { .. } => None,
        }
    }

    /// Rounds a selected eigenvalue to type `R`. If the selection is an interval, a result outside it is moved just
    /// inside. This is needed because a Sturm count selects the eigenvalue, which is then computed with different
    /// rounding errors.
    pub(super) fn round_into_interval<R: Scalar>(&self, value: f64) -> R {
        let &Self::Values { above, up_to } = self else { return real(value) };
        let rounded = |x: f64| real::<R>(x).parts().0;
        // Programs may flush subnormal numbers to zero, so the step is at least the smallest normal number.
        let step = |x: f64| (epsilon::<R>() * x.abs()).max(least_normal::<R>());
        let mut value = rounded(value);
        if value <= above && above.is_finite() {
            value = rounded(above + step(above));
        }
        if value > up_to && up_to.is_finite() {
            value = if rounded(up_to) <= up_to { up_to } else { up_to - step(up_to) };
        }
        real(value)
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
