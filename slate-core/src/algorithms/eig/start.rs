//! What a product with Q starts from.
//!
//! Reflectors are applied last first, and each reaches one row higher than those before it. So on the identity they never meet
//! the columns before their own first row, which saves a third of the work.

use crate::context::Context;
use crate::device::Map;
use crate::dist::Dist;
use crate::layout::Band;
use crate::scalar::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    /// What the matrix holds.
    Given,
    /// The columns of the identity from the `first` on, whatever the matrix holds.
    Identity { first: usize },
}

impl Start {
    /// How many of a matrix's `cols` are left alone by reflectors that start in `row`.
    pub fn skipped(self, row: usize, cols: usize) -> usize {
        match self {
            Self::Given => 0,
            Self::Identity { first } => row.saturating_sub(first).min(cols),
        }
    }

    /// Sets the `part` of a matrix that starts in row `top`, unless it is given.
    pub fn set<T: Scalar>(self, ctx: &Context, part: Dist<T>, top: usize) {
        if let Self::Identity { first } = self {
            ctx.clear(part.local);
            part.map(ctx, Band::DIAGONAL.from(top, first), Map::Fill(T::one()));
        }
    }
}
