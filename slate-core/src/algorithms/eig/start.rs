//! Whether Q is applied to a given matrix, or to the identity.
//!
//! Reflectors are applied last first, and each reaches one row higher than the one before. So in the identity, a
//! reflector meets only zeros in the columns before its own first row. Skipping those saves a third of the work.

use crate::context::Context;
use crate::device::Map;
use crate::dist::Dist;
use crate::layout::Band;
use crate::scalar::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    /// The matrix's own elements.
    Given,
    /// The columns of the identity from column `first` on. The matrix's own elements are ignored.
    Identity { first: usize },
}

impl Start {
    /// The number of leading columns, out of `cols`, that reflectors which start in `row` leave unchanged.
    pub fn skipped(self, row: usize, cols: usize) -> usize {
        match self {
            Self::Given => 0,
            Self::Identity { first } => row.saturating_sub(first).min(cols),
        }
    }

    /// Writes the identity's elements to `part`, whose first row is row `top`. A given matrix is left alone.
    pub fn set<T: Scalar>(self, ctx: &Context, part: Dist<T>, top: usize) {
        if let Self::Identity { first } = self {
            ctx.clear(part.local);
            part.map(ctx, Band::DIAGONAL.from(top, first), Map::Fill(T::one()));
        }
    }
}
