//! The update `A - V Wᴴ - W Vᴴ` that both reductions make, as one product `[V W] [W V]ᴴ`.

use std::ops::Range;

use crate::algorithms::cholesky::update_lower;
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::layout::{Axis, Block};
use crate::scalar::Scalar;

/// The two factors, laid out as the trailing matrix's rows are and as its columns are.
#[derive(Clone, Copy)]
pub(super) struct Update<T> {
    pub trailing: Dist<T>,
    left: Dist<T>,
    right: Dist<T>,
}

impl<T: Scalar> Update<T> {
    /// Room for the factors of panels of `width`, in parts of `a`.
    pub fn buffers(arena: &mut Arena<'_>, a: Dist<T>, width: usize) -> [Block<T>; 2] {
        [a.local.rows(), a.local.cols()].map(|len| arena.block(len, 2 * width))
    }

    pub fn within([for_left, for_right]: [Block<T>; 2], trailing: Dist<T>, width: usize) -> Self {
        let both = Axis::whole(2 * width);
        Self {
            trailing,
            left: Dist::within(for_left, trailing.rows, both),
            right: Dist::within(for_right, trailing.cols, both),
        }
    }

    pub fn v(self) -> [Dist<T>; 2] {
        let b = self.left.cols.len / 2;
        [self.left.col_range(0..b), self.right.col_range(b..2 * b)]
    }

    pub fn w(self) -> [Dist<T>; 2] {
        let b = self.left.cols.len / 2;
        [self.left.col_range(b..2 * b), self.right.col_range(0..b)]
    }

    /// Updates some columns of the lower triangle.
    pub fn apply(self, ctx: &Context, cols: Range<usize>) {
        update_lower(ctx, [self.left, self.right], self.trailing, cols, true);
    }
}

/// Sets both copies of V, or of W. Collective.
pub(super) fn spread<T: Scalar>(ctx: &Context, from: Dist<T>, [as_rows, as_cols]: [Dist<T>; 2]) {
    from.copy_to(ctx, as_rows);
    as_rows.copy_to(ctx, as_cols);
}
