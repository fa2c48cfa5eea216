//! The inverse of a lower triangle, and the product `Lᴴ L`. Each recurses on halves, down to one panel.

use crate::algorithms::level3::{Panels, Product, divide};
use crate::context::Context;
use crate::dist::{Dist, Structured};
use crate::layout::{Band, Kind, Uplo};
use crate::scalar::Scalar;

impl<T: Scalar> Panels<T> {
    /// Collective.
    pub fn invert(&self, ctx: &Context, l: Structured<T>) {
        let (n, kind) = (l.stored.rows.len, l.kind);
        if n <= ctx.tuning.panel {
            let (whole, inverse) = (l.whole(ctx, self.squares[0]), Dist::whole(self.squares[1].carve(0, n, n)));
            inverse.set_identity(ctx);
            divide(ctx, inverse.local, whole, false);
            return inverse.to(l.stored).only(kind.band()).run(ctx);
        }
        let [l11, l21, l22] = l.stored.lower_blocks((n / 2).next_multiple_of(ctx.tuning.panel));
        l21.scale(ctx, Band::ALL, -T::one());
        self.solve(ctx, l22.seen_as(kind), l21, false);
        self.solve(ctx, l11.seen_as(kind).t(), l21.t(), false);
        self.invert(ctx, l11.seen_as(kind));
        self.invert(ctx, l22.seen_as(kind));
    }

    /// Overwrites L with the lower triangle of `Lᴴ L`. Collective.
    pub(super) fn square(&self, ctx: &Context, l: Dist<T>) {
        let (n, one, hermitian) = (l.rows.len, T::one(), Kind::Hermitian(Uplo::Lower));
        if n <= ctx.tuning.panel {
            let whole = Dist::whole(l.seen_as(Kind::LOWER).whole(ctx, self.squares[0]));
            let product = Dist::whole(self.squares[1].carve(0, n, n));
            Product::new(one, whole.h().seen_as(Kind::General), whole, T::zero(), product.seen_as(hermitian))
                .run(ctx, &self.pairs);
            return product.to(l).only(Band::LOWER).run(ctx);
        }
        let [l11, l21, l22] = l.lower_blocks((n / 2).next_multiple_of(ctx.tuning.panel));
        self.square(ctx, l11);
        Product::new(one, l21.h().seen_as(Kind::General), l21, one, l11.seen_as(hermitian)).run(ctx, &self.pairs);
        Product::triangular(one, l22.seen_as(Kind::LOWER).h(), l21).run(ctx, &self.pairs);
        self.square(ctx, l22);
    }
}
