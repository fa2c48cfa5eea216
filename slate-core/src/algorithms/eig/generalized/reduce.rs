//! hegst: `L⁻¹ A L⁻ᴴ` or `Lᴴ A L`, in the lower triangle of A.
//!
//! Each recurses on two blocks of the diagonal. Half of a term is added before the update of rank 2k and half after it,
//! which keeps that update symmetric (Poulson, van de Geijn and Bennighof, FLAME Working Note 56, 2011).

use super::Pencil;
use crate::algorithms::level3::{Panels, Product, divide};
use crate::context::{Arena, Context};
use crate::dist::{Balanced, Dist, Structured};
use crate::layout::{Band, Kind, Uplo};
use crate::scalar::{Scalar, real};

const HERMITIAN: Kind = Kind::Hermitian(Uplo::Lower);

/// The block that is multiplied twice is this part of the matrix. Halves would take a seventh more work.
const PARTS: usize = 4;

pub(super) struct Reduction<T> {
    a: Balanced<T>,
    work: Panels<T>,
}

impl<T: Scalar> Reduction<T> {
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>, l: Dist<T>) -> Self {
        let a = Balanced::take(arena, a);
        Self { a, work: Panels::take(arena, l, a.dist) }
    }

    /// Collective.
    pub fn run(&self, ctx: &Context, pencil: Pencil, l: Structured<T>) {
        self.recurse(ctx, pencil == Pencil::AxLambdaBx, self.a.load(ctx, Band::LOWER), l);
        self.a.store(ctx, Band::LOWER);
    }

    fn recurse(&self, ctx: &Context, inverse: bool, a: Dist<T>, l: Structured<T>) {
        let (n, panel, one) = (a.rows.len, ctx.tuning.panel, T::one());
        if n <= panel {
            return self.one_panel(ctx, inverse, a, l);
        }
        let small = n.div_ceil(PARTS).next_multiple_of(panel);
        let first = if inverse { small } else { (n - small).next_multiple_of(panel) };
        let ([a11, a21, a22], [l11, l21, l22]) = (a.lower_blocks(first), l.stored.lower_blocks(first));
        let [l11, l22] = [l11, l22].map(|block| block.seen_as(l.kind));
        let run = |product: Product<T>| product.normwise(true).run(ctx, &self.work.pairs);
        let around =
            |half: Product<T>, rank_2k: Product<T>| [half, rank_2k, rank_2k.mirrored(), half].into_iter().for_each(run);

        self.recurse(ctx, inverse, a11, l11);
        if inverse {
            self.work.solve(ctx, l11.conj(), a21.t(), true);
            around(
                Product::new(real(-0.5), a11.seen_as(HERMITIAN).t(), l21.t(), one, a21.t().seen_as(Kind::General)),
                Product::new(-one, a21.seen_as(Kind::General), l21.h(), one, a22.seen_as(HERMITIAN)),
            );
            self.work.solve(ctx, l22, a21, true);
        } else {
            run(Product::triangular(one, l11.t(), a21.t()));
            around(
                Product::new(real(0.5), a22.seen_as(HERMITIAN), l21, one, a21.seen_as(Kind::General)),
                Product::new(one, a21.h().seen_as(Kind::General), l21, one, a11.seen_as(HERMITIAN)),
            );
            run(Product::triangular(one, l22.h(), a21));
        }
        self.recurse(ctx, inverse, a22, l22);
    }

    /// Every rank transforms its own copy.
    fn one_panel(&self, ctx: &Context, inverse: bool, a: Dist<T>, l: Structured<T>) {
        let ([for_a, for_l, for_half], n) = (self.work.squares, a.rows.len);
        let (whole, l, half) = (a.seen_as(HERMITIAN).whole(ctx, for_a), l.whole(ctx, for_l), for_half.carve(0, n, n));
        let result = if inverse {
            divide(ctx, whole, l.h(), true);
            ctx.assign(whole.h(), half);
            divide(ctx, half, l.h(), true);
            half
        } else {
            ctx.exact_product(T::one(), whole, l, T::zero(), half);
            ctx.exact_product(T::one(), l.h(), half, T::zero(), whole);
            whole
        };
        Dist::whole(result).map(ctx, Band::DIAGONAL, crate::device::Map::RealPart);
        Dist::whole(result).to(a).only(Band::LOWER).run(ctx);
    }
}
