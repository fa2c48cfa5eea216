//! The update of a Hermitian trailing matrix by a panel that its ranks already have.

use std::ops::Range;

use crate::context::Context;
use crate::device::{Accuracy, Gemm, Masked};
use crate::dist::Dist;
use crate::layout::Band;
use crate::scalar::Scalar;

/// `C -= X Yᴴ`, in the lower triangle. It needs no messages.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct RankUpdate<T> {
    pub c: Dist<T>,
    /// Dealt out as the rows of C are.
    pub x_mc: Dist<T>,
    /// Dealt out as its columns are.
    pub y_mr: Dist<T>,
    pub accuracy: Accuracy,
}

impl<T: Scalar> RankUpdate<T> {
    /// Updates some columns.
    pub fn apply(&self, ctx: &Context, cols: Range<usize>) {
        let x = self.x_mc.below(cols.start);
        let y = self.y_mr.row_range(cols.clone());
        let c = self.c.below(cols.start).col_range(cols);
        let gemm = Gemm::new(-T::one(), x.local, y.local.h(), T::one(), c.local);
        ctx.multiply(Gemm { masked: Masked::C(c.mask(Band::LOWER)), accuracy: self.accuracy, ..gemm });
    }
}
