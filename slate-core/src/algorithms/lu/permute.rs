//! Applies a sequence of row interchanges as a single permutation.

use crate::algorithms::level3::PanelBuffers;
use crate::context::Context;
use crate::dist::Dist;
use crate::layout::panels;
use crate::scalar::Scalar;

/// Converts interchanges, where row i is swapped with row `pivots[i] - offset`, to a permutation of `len` rows. Element
/// i of the result is the original index of the row that ends up in position i.
pub(super) fn order_of(pivots: &[usize], offset: usize, len: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    pivots.iter().enumerate().for_each(|(i, pivot)| order.swap(i, pivot - offset));
    order
}

impl<T: Scalar> PanelBuffers<T> {
    /// Moves row `order[i]` of `a` to position i. Collective.
    pub fn permute_rows(&self, ctx: &Context, a: Dist<T>, order: &[usize]) {
        if order.is_sorted() {
            return;
        }
        for part in panels(0..a.cols.len, self.diagonal.rows()).map(|cols| a.col_range(cols)) {
            let copy = part.copy_destination(part.rows, part.cols, self.pairs[0][0]);
            part.copy_to(ctx, copy);
            copy.t().to(part.t()).picking(order).run(ctx);
        }
    }

    /// Moves row i of `a` to position `order[i]`, which undoes [`Self::permute_rows`]. Collective.
    pub fn unpermute_rows(&self, ctx: &Context, a: Dist<T>, order: &[usize]) {
        let mut inverse = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| inverse[row] = place);
        self.permute_rows(ctx, a, &inverse);
    }
}
