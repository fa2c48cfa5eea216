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
    /// Applies the update to the columns `cols` of C.
    pub fn apply(&self, ctx: &Context, cols: Range<usize>) {
        let x = self.x_mc.below(cols.start);
        let y = self.y_mr.row_range(cols.clone());
        let c = self.c.below(cols.start).col_range(cols);
        let gemm = Gemm::new(-T::one(), x.local, y.local.h(), T::one(), c.local);
        ctx.multiply(Gemm { masked: Masked::C(c.mask(Band::LOWER)), accuracy: self.accuracy, ..gemm });
    }
}
