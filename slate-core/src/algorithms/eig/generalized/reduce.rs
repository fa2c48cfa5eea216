//! hegst: `L⁻¹ A L⁻ᴴ` or `Lᴴ A L`, in the lower triangle of A.
//!
//! Each recurses on two blocks of the diagonal. Half of a term is added before the update of rank 2k and half after it,
//! which keeps that update symmetric (Poulson, van de Geijn and Bennighof, FLAME Working Note 56, 2011).

use crate::algorithms::level3::{PanelBuffers, Product, local_trsm};
use crate::algorithms::pencil::Pencil;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Balanced, Dist, Structured};
use crate::layout::{Band, Kind, Uplo};
use crate::scalar::{Scalar, real};

const HERMITIAN: Kind = Kind::Hermitian(Uplo::Lower);

/// The block that is multiplied twice is this part of the matrix. Halves would take a seventh more work.
const PARTS: usize = 4;

pub(super) struct Hegst<T> {
    a: Balanced<T>,
    work: PanelBuffers<T>,
}

impl<T: Scalar> Hegst<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, l: Dist<T>) -> Self {
        let a = Balanced::reserve(arena, a);
        Self { a, work: PanelBuffers::reserve(arena, l, a.dist) }
    }

    /// Collective.
    pub fn run(&self, ctx: &Context, pencil: Pencil, l: Structured<T>) {
        self.recurse(ctx, pencil, self.a.load(ctx, Band::LOWER), l);
        self.a.store(ctx, Band::LOWER);
    }

    fn recurse(&self, ctx: &Context, pencil: Pencil, a: Dist<T>, l: Structured<T>) {
        let n = a.rows.len;
        let panel = ctx.tuning.panel;
        let one = T::one();
        if n <= panel {
            return self.one_panel(ctx, pencil, a, l);
        }
        let small = n.div_ceil(PARTS).next_multiple_of(panel);
        let first = if pencil == Pencil::AxLambdaBx { small } else { (n - small).next_multiple_of(panel) };
        let [a11, a21, a22] = a.lower_blocks(first);
        let [l11, l21, l22] = l.stored.lower_blocks(first);
        let [l11, l22] = [l11, l22].map(|block| block.seen_as(l.kind));
        let run = |product: Product<T>| product.with(Accuracy::Normwise).run(ctx, &self.work.pairs);
        let around =
            |half: Product<T>, rank_2k: Product<T>| [half, rank_2k, rank_2k.mirrored(), half].into_iter().for_each(run);

        self.recurse(ctx, pencil, a11, l11);
        if pencil == Pencil::AxLambdaBx {
            self.work.trsm(ctx, l11.conj(), a21.t(), Accuracy::Normwise);
            around(
                Product::new(real(-0.5), a11.seen_as(HERMITIAN).t(), l21.t(), one, a21.t().seen_as(Kind::General)),
                Product::new(-one, a21.seen_as(Kind::General), l21.h(), one, a22.seen_as(HERMITIAN)),
            );
            self.work.trsm(ctx, l22, a21, Accuracy::Normwise);
        } else {
            run(Product::triangular(one, l11.t(), a21.t()));
            around(
                Product::new(real(0.5), a22.seen_as(HERMITIAN), l21, one, a21.seen_as(Kind::General)),
                Product::new(one, a21.h().seen_as(Kind::General), l21, one, a11.seen_as(HERMITIAN)),
            );
            run(Product::triangular(one, l22.h(), a21));
        }
        self.recurse(ctx, pencil, a22, l22);
    }

    /// Every rank transforms its own copy.
    fn one_panel(&self, ctx: &Context, pencil: Pencil, a: Dist<T>, l: Structured<T>) {
        let [for_l, for_half] = self.work.scratch;
        let n = a.rows.len;
        let whole = a.seen_as(HERMITIAN).whole(ctx, self.work.diagonal);
        let l = l.whole_triangle(ctx, for_l);
        let half = for_half.carve(0, n, n);
        let result = if pencil == Pencil::AxLambdaBx {
            local_trsm(ctx, l.h(), whole);
            ctx.assign(whole.h(), half);
            local_trsm(ctx, l.h(), half);
            half
        } else {
            ctx.gemm(T::one(), whole, l.block, T::zero(), half);
            ctx.gemm(T::one(), l.block.h(), half, T::zero(), whole);
            whole
        };
        Dist::whole(result).map(ctx, Band::DIAGONAL, crate::device::Map::RealPart);
        Dist::whole(result).to(a).only(Band::LOWER).run(ctx);
    }
}
