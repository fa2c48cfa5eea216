//! The LU factorization of one panel, recursively (Toledo, SIAM J. Matrix Anal. Appl. 18, 1997).

use std::ops::Range;

use crate::algorithms::level3::local_trsm;
use crate::context::Context;
use crate::dist::Dist;
use crate::layout::{Block, Kind};
use crate::scalar::Scalar;

#[derive(Clone, Copy)]
pub(super) struct Pivot {
    /// The panel's row that it was in.
    pub row: usize,
    pub is_zero: bool,
}

/// A panel's factors, in buffers that last until the next panel.
pub(super) struct Factored<T> {
    pub pivots: Vec<Pivot>,
    /// L11 and U11.
    pub lu11: Dist<T>,
    pub l21: Dist<T>,
}

/// Factors some `cols` of a local panel `a`. `eliminate` does that for `narrow` ones, and interchanges whole rows.
pub(super) fn recurse<T: Scalar>(
    ctx: &Context,
    a: Block<T>,
    cols: Range<usize>,
    narrow: usize,
    scratch @ [for_l11, for_u12]: [Block<T>; 2],
    eliminate: &mut dyn FnMut(Range<usize>),
) {
    if cols.len() <= narrow {
        return eliminate(cols);
    }
    let middle = cols.start + (cols.len() / 2).next_multiple_of(narrow);
    let left = cols.start..middle;
    let right = middle..cols.end;
    let a11 = a.sub(left.clone(), left.clone());
    let a12 = a.sub(left.clone(), right.clone());
    let a21 = a.sub(middle..a.rows(), left.clone());
    let a22 = a.sub(middle..a.rows(), right.clone());

    recurse(ctx, a, left, narrow, scratch, eliminate);
    // A12 = L11⁻¹ A12, as a solve from the right on its transpose.
    let l11 = Dist::whole(a11).seen_as(Kind::UNIT_LOWER).whole_triangle(ctx, for_l11);
    let transposed = for_u12.carve(0, a12.cols(), a12.rows());
    ctx.assign(a12.t(), transposed);
    local_trsm(ctx, l11.t(), transposed);
    ctx.assign(transposed.t(), a12);
    ctx.gemm(-T::one(), a21, a12, T::one(), a22);
    recurse(ctx, a, right, narrow, scratch, eliminate);
}
