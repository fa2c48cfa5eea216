//! The part of the spectrum that a caller wants.

use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeFull, RangeTo};

use crate::error::{Result, ensure};
use crate::scalar::{Scalar, epsilon, least_normal, real};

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

    /// The number of type `R` that is nearest to a selected `value`, and lies in the interval, if this is one. A value is selected by
    /// a count, and computed afterwards with other rounding errors.
    pub(super) fn confine<R: Scalar>(&self, value: f64) -> R {
        let &Self::Values { above, up_to } = self else { return real(value) };
        let rounded = |x: f64| real::<R>(x).parts().0;
        // Programs may flush subnormal numbers to zero, so no step is shorter than the least normal one.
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
