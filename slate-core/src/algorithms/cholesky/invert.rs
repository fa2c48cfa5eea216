//! The inverse of a triangular matrix (trtri), and the product `Lᴴ L` (lauum). Both recurse on halves, down to the
//! width of one panel.

use crate::algorithms::level3::{PanelBuffers, Product, local_trsm};
use crate::context::Context;
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::layout::{Axis, Band, Kind, Span, Uplo};
use crate::scalar::Scalar;

impl<T: Scalar> PanelBuffers<T> {
    /// Overwrites a triangular matrix A with its inverse X. Collective.
    ///
    /// As in LAPACK, the left residual `X A - I` is at the level of the rounding error. To achieve this, the
    /// off-diagonal block is multiplied by the inverse of one diagonal block, and then goes through a triangular solve
    /// with the other. Two solves would not give a small residual (Du Croz and Higham, IMA J. Numer. Anal. 12, 1992).
    pub fn trtri(&self, ctx: &Context, a: Structured<T>) {
        let n = a.stored.rows.len;
        if n <= ctx.tuning.panel {
            let whole = a.whole_triangle(ctx, self.diagonal);
            // Each row of the inverse is computed on one rank. A row assembled from several ranks' solutions would not
            // have a small residual.
            let inverse = Dist::within(self.scratch, ctx.place().in_pieces(Span::All, n), Axis::whole(n));
            inverse.set_identity(ctx);
            local_trsm(ctx, whole, inverse.local);
            return inverse.to(a.stored).only(a.kind.band()).run(ctx);
        }
        let half = (n / 2).next_multiple_of(ctx.tuning.panel);
        let (rows, cols) = if a.kind.is_upper() { (0..half, half..n) } else { (half..n, 0..half) };
        let off_diagonal = a.stored.sub(rows.clone(), cols.clone());
        let [left, right] = [rows, cols].map(|range| a.diagonal_block(range));
        self.trtri(ctx, left);
        Product::triangular(-T::one(), left, off_diagonal).run(ctx, &self.pairs);
        self.trsm(ctx, right.t(), off_diagonal.t(), Accuracy::Componentwise);
        self.trtri(ctx, right);
    }

    /// Overwrites L with the lower triangle of `Lᴴ L`. Collective.
    pub(super) fn lauum(&self, ctx: &Context, l: Dist<T>) {
        let n = l.rows.len;
        let one = T::one();
        let hermitian = Kind::Hermitian(Uplo::Lower);
        if n <= ctx.tuning.panel {
            let whole = Dist::whole(l.seen_as(Kind::LOWER).whole(ctx, self.diagonal));
            let product = Dist::whole(self.scratch.carve(0, n, n));
            Product::new(one, whole.h().seen_as(Kind::General), whole, T::zero(), product.seen_as(hermitian))
                .run(ctx, &self.pairs);
            return product.to(l).only(Band::LOWER).run(ctx);
        }
        let [l11, l21, l22] = l.lower_blocks((n / 2).next_multiple_of(ctx.tuning.panel));
        self.lauum(ctx, l11);
        Product::new(one, l21.h().seen_as(Kind::General), l21, one, l11.seen_as(hermitian)).run(ctx, &self.pairs);
        Product::triangular(one, l22.seen_as(Kind::LOWER).h(), l21).run(ctx, &self.pairs);
        self.lauum(ctx, l22);
    }
}
