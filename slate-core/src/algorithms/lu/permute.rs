//! Row interchanges, made all at once as the permutation that they add up to.

use crate::algorithms::level3::PanelBuffers;
use crate::context::Context;
use crate::dist::Dist;
use crate::layout::panels;
use crate::scalar::Scalar;

/// Which of `len` rows ends up in each place, once each row i has been swapped with row `pivots[i] - offset`.
pub(super) fn order_of(pivots: &[usize], offset: usize, len: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    pivots.iter().enumerate().for_each(|(i, pivot)| order.swap(i, pivot - offset));
    order
}

impl<T: Scalar> PanelBuffers<T> {
    /// Puts row `order[i]` of `a` in place i. Collective.
    pub fn permute_rows(&self, ctx: &Context, a: Dist<T>, order: &[usize]) {
        if order.is_sorted() {
            return;
        }
        for part in panels(0..a.cols.len, self.diagonal.rows()).map(|cols| a.col_range(cols)) {
            let copy = part.stand_in(part.rows, part.cols, self.vc);
            part.copy_to(ctx, copy);
            copy.t().to(part.t()).picking(order).run(ctx);
        }
    }

    /// Puts them back. Collective.
    pub fn unpermute_rows(&self, ctx: &Context, a: Dist<T>, order: &[usize]) {
        let mut inverse = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| inverse[row] = place);
        self.permute_rows(ctx, a, &inverse);
    }
}
