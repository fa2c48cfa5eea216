//! The update of a Hermitian trailing matrix by a panel that has already been broadcast.

use std::ops::Range;

use crate::context::Context;
use crate::device::{Accuracy, Gemm, Masked};
use crate::dist::Dist;
use crate::layout::Band;
use crate::scalar::Scalar;

/// The update `C -= X Yᴴ` of the lower triangle of C. It needs no communication.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct RankUpdate<T> {
    pub c: Dist<T>,
    /// X, with its rows distributed like the rows of C.
    pub x_mc: Dist<T>,
    /// Y, with its rows distributed like the columns of C.
    pub y_mr: Dist<T>,
    pub accuracy: Accuracy,
}

impl<T: Scalar> RankUpdate<T> {
    /// The update of C's submatrix from row and column `first` on.
    pub fn trailing(self, first: usize) -> Self {
        let [_, _, c] = self.c.lower_blocks(first);
        Self { c, x_mc: self.x_mc.below(first), y_mr: self.y_mr.below(first), ..self }
    }

    /// The update with only these columns of X and Y.
    pub fn terms(self, cols: Range<usize>) -> Self {
        Self { x_mc: self.x_mc.col_range(cols.clone()), y_mr: self.y_mr.col_range(cols), ..self }
    }

    /// Applies the update to the columns `cols` of C.
    pub fn apply(&self, ctx: &Context, cols: Range<usize>) {
        let x = self.x_mc.below(cols.start);
        let y = self.y_mr.row_range(cols.clone());
        let c = self.c.below(cols.start).col_range(cols);
        let gemm = Gemm::new(-T::one(), x.local, y.local.h(), T::one(), c.local);
        ctx.multiply(Gemm { masked: Masked::C(c.mask(Band::LOWER)), accuracy: self.accuracy, ..gemm });
    }
}
