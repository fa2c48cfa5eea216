//! Row interchanges, made all at once as the permutation that they add up to.

use crate::algorithms::level3::Panels;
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

impl<T: Scalar> Panels<T> {
    /// Puts row `order[i]` of `a` in place i, or with `undo` the other way round. Collective.
    pub fn permute(&self, ctx: &Context, a: Dist<T>, order: &[usize], undo: bool) {
        if order.is_sorted() {
            return;
        }
        for part in panels(0..a.cols.len, self.squares[0].rows()).map(|cols| a.col_range(cols)) {
            let copy = part.stand_in(part.rows, part.cols, self.share);
            part.copy_to(ctx, copy);
            let transfer = copy.t().to(part.t());
            (if undo { transfer.placing(order) } else { transfer.picking(order) }).run(ctx);
        }
    }
}
