//! The LU factorization of one panel, recursively (Toledo, SIAM J. Matrix Anal. Appl. 18, 1997).

use std::ops::Range;

use crate::algorithms::level3::local_trsm;
use crate::context::Context;
use crate::dist::Dist;
use crate::layout::{Block, Kind};
use crate::scalar::Scalar;

#[derive(Clone, Copy)]
pub(super) struct Pivot {
    /// The row of the panel in which the pivot was found.
    pub row: usize,
    pub is_zero: bool,
}

/// A panel's factors. Their buffers stay valid until the next panel is factored.
pub(super) struct Factored<T> {
    pub pivots: Vec<Pivot>,
    /// L11 and U11, packed into one square.
    pub lu11: Dist<T>,
    pub l21: Dist<T>,
}

/// The recursive factorization of a rank's local part of a panel.
pub(super) struct Recursion<'a, T> {
    pub panel: Block<T>,
    /// The maximum number of columns to pass to `eliminate`.
    pub narrow: usize,
    pub scratch: [Block<T>; 2],
    /// The base case, which factors a few columns and interchanges whole rows of the panel.
    pub eliminate: &'a mut dyn FnMut(Range<usize>),
    /// Broadcasts one rank's copy of a packed block of U to all ranks that factor the panel together.
    pub share: &'a dyn Fn(Block<T>),
}

impl<T: Scalar> Recursion<'_, T> {
    /// Factors the columns `cols` of the panel.
    pub fn factor(&mut self, ctx: &Context, cols: Range<usize>) {
        let &mut Self { panel: a, narrow, scratch: [for_l11, for_u12], .. } = self;
        if cols.len() <= narrow {
            return (self.eliminate)(cols);
        }
        let middle = cols.start + (cols.len() / 2).next_multiple_of(narrow);
        let left = cols.start..middle;
        let right = middle..cols.end;
        let a11 = a.sub(left.clone(), left.clone());
        let a12 = a.sub(left.clone(), right.clone());
        let a21 = a.sub(middle..a.rows(), left.clone());
        let a22 = a.sub(middle..a.rows(), right.clone());

        self.factor(ctx, left);
        // A12 = L11⁻¹ A12, as a solve from the right on its transpose.
        let l11 = Dist::whole(a11).seen_as(Kind::UNIT_LOWER).whole_triangle(ctx, for_l11);
        let transposed = for_u12.carve(0, a12.cols(), a12.rows());
        ctx.assign(a12.t(), transposed);
        local_trsm(ctx, l11.t(), transposed);
        (self.share)(transposed);
        ctx.assign(transposed.t(), a12);
        ctx.gemm(-T::one(), a21, a12, T::one(), a22);
        self.factor(ctx, right);
    }
}
