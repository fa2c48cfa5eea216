//! The QR factorization of one distributed panel.
//!
//! A short panel is gathered to one rank. A tall one is factored in slices, whose triangles are then factored
//! together (TSQR: Demmel, Grigori, Hoemmen and Langou, SIAM J. Sci. Comput. 34, 2012), and its Householder
//! form is reconstructed from Q. Both ways survive a panel of any rank.

use crate::context::{Arena, Context};
use crate::device::{Op, Tuning};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Place, Span};
use crate::scalar::Scalar;

/// TSQR does twice the work, so two slices gain nothing but room. They are for panels this many times taller than a slice need be.
const VERY_TALL: usize = 16;

pub(in crate::algorithms) struct PanelQr<T> {
    b: usize,
    /// A rank's slice, and its part of Q.
    slices: [Block<T>; 2],
    /// The triangles of all slices, and their Q.
    stacks: [Block<T>; 2],
    /// R above T, for the whole panel.
    factors: Block<T>,
    squares: [Block<T>; 5],
}

/// How many ranks share a panel of `m` rows. The stack of their triangles is no taller than a slice.
fn slices(place: Place, tuning: Tuning, m: usize, b: usize) -> usize {
    let count = place.count(Span::All).min(m / tuning.tsqr_rows).min((m / b).isqrt());
    if count == 2 && m < VERY_TALL * tuning.tsqr_rows { 1 } else { count.max(1) }
}

impl<T: Scalar> PanelQr<T> {
    /// For panels of at most `n` rows and `b` columns.
    pub fn take(arena: &mut Arena<'_>, n: usize, b: usize) -> Self {
        let (place, tuning) = (arena.place, arena.tuning);
        let tallest = (0..=n).map(|m| m.div_ceil(slices(place, tuning, m, b))).fold(b, usize::max);
        let most = slices(place, tuning, n, b);
        Self {
            b,
            slices: [tallest, if most > 1 { tallest } else { 0 }].map(|rows| arena.block(rows, b)),
            stacks: [(); 2].map(|()| arena.block(most * b, b)),
            factors: arena.block(2 * b, b),
            squares: [(); 5].map(|()| arena.block(b, b)),
        }
    }

    /// Gives every rank R above T in `r_and_t`, and returns V. The rank `root` does the most work.
    pub fn run(&self, ctx: &Context, panel: Dist<T>, root: usize, r_and_t: Block<T>) -> Dist<T> {
        let (count, b) = (slices(ctx.place(), ctx.tuning, panel.rows.len, self.b), panel.cols.len);
        let fitted = Self {
            b,
            factors: self.factors.carve(0, 2 * b, b),
            squares: self.squares.map(|square| square.carve(0, b, b)),
            ..*self
        };
        let v = if count == 1 { fitted.gathered(ctx, panel, root) } else { fitted.sliced(ctx, panel, root, count) };
        broadcast(ctx, fitted.factors, root, r_and_t);
        v
    }

    fn r_and_t(&self) -> [Block<T>; 2] {
        [0, self.b].map(|top| self.factors.row_range(top..top + self.b))
    }

    fn gathered(&self, ctx: &Context, panel: Dist<T>, root: usize) -> Dist<T> {
        // Rows of zeros make a flat panel square, and leave its reflectors as they are.
        let (m, b) = (panel.rows.len, self.b);
        let padded = Dist::within(self.slices[0], ctx.place().single(m.max(b), root), Axis::whole(b));
        ctx.clear(padded.below(m).local);
        panel.copy_to(ctx, padded.row_range(0..m));
        factor(ctx, padded.local, self.r_and_t());
        padded.row_range(0..m)
    }

    fn sliced(&self, ctx: &Context, panel: Dist<T>, root: usize, count: usize) -> Dist<T> {
        let (m, b, place) = (panel.rows.len, self.b, ctx.place());
        let dealt = |len: usize| Axis { source: root, ..place.cyclic(Span::All, len, len.div_ceil(count)) };
        let [v, q] = self.slices.map(|buffer| Dist::within(buffer, dealt(m), Axis::whole(b)));
        let [stack, stack_q] =
            self.stacks.map(|buffer| Dist::within(buffer, place.single(count * b, root), Axis::whole(b)));
        let ([r, t], [own_square, own_t, u_inverse, ..]) = (self.r_and_t(), self.squares);
        let own = Dist::within(own_square, dealt(count * b), Axis::whole(b));

        panel.copy_to(ctx, v);
        factor(ctx, v.local, [own.local, own_t]);
        own.copy_to(ctx, stack);
        factor(ctx, stack.local, [r, t]);

        stack_q.set_identity(ctx);
        self.multiply_by_q(ctx, stack.local, t, stack_q.local);
        stack_q.copy_to(ctx, own);
        ctx.clear(q.local);
        ctx.assign(own.local, q.local.row_range(0..own.local.rows()));
        self.multiply_by_q(ctx, v.local, own_t, q.local);

        let top = q.row_range(0..b).local;
        if !top.is_empty() {
            ctx.submit(Op::Reconstruct { q: top, u_inverse: own_square, r, t });
        }
        broadcast(ctx, own_square, root, u_inverse);
        ctx.assign(top, v.row_range(0..b).local);
        ctx.exact_product(T::one(), q.below(b).local, u_inverse, T::zero(), v.below(b).local);
        v
    }

    /// `x = (I - V T Vᴴ) x`, where `x` is zero below its top square.
    fn multiply_by_q(&self, ctx: &Context, v: Block<T>, t: Block<T>, x: Block<T>) {
        let [.., first, second] = self.squares;
        if !v.is_empty() {
            ctx.exact_product(T::one(), v.row_range(0..self.b).h(), x.row_range(0..self.b), T::zero(), first);
            ctx.exact_product(T::one(), t, first, T::zero(), second);
            ctx.exact_product(-T::one(), v, second, T::one(), x);
        }
    }
}

/// Factors `v` on the ranks that have one.
fn factor<T: Scalar>(ctx: &Context, v: Block<T>, [r, t]: [Block<T>; 2]) {
    if !v.is_empty() {
        ctx.submit(Op::PanelQr { v, r, t });
    }
}

/// Sets every rank's `to` to the `from` of `root`.
fn broadcast<T: Scalar>(ctx: &Context, from: Block<T>, root: usize, to: Block<T>) {
    Dist::within(from, ctx.place().single(to.rows(), root), Axis::whole(to.cols())).copy_to(ctx, Dist::whole(to));
}
