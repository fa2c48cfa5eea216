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

/// A panel's R above its T, so that they travel together.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct PanelFactors<T>(pub Block<T>);

impl<T> PanelFactors<T> {
    pub fn r(self) -> Block<T> {
        self.0.row_range(0..self.0.cols())
    }

    pub fn t(self) -> Block<T> {
        self.0.row_range(self.0.cols()..self.0.rows())
    }
}

pub(in crate::algorithms) struct PanelQr<T> {
    width: usize,
    /// For a rank's slice of the panel, and of Q.
    slice: Block<T>,
    slice_q: Block<T>,
    /// For the triangles of all slices on the root, and for their Q.
    stack: Block<T>,
    stack_q: Block<T>,
    /// For the root's factors of the whole panel.
    factors: Block<T>,
    /// For the R and T of a rank's slice.
    slice_r: Block<T>,
    slice_t: Block<T>,
    u_inverse: Block<T>,
    scratch: [Block<T>; 2],
}

/// How many ranks share a panel of `m` rows. The stack of their triangles is no taller than a slice.
pub(in crate::algorithms) fn tsqr_slices(place: Place, tuning: Tuning, m: usize, b: usize) -> usize {
    let count = place.count(Span::All).min(m / tuning.tsqr_rows).min((m / b).isqrt());
    if count == 2 && m < tuning.tall_panel { 1 } else { count.max(1) }
}

impl<T: Scalar> PanelQr<T> {
    /// For panels of at most `n` rows and `width` columns.
    pub fn reserve(arena: &mut Arena<'_>, n: usize, width: usize) -> Self {
        let Arena { place, tuning, .. } = *arena;
        let tallest = (0..=n).map(|m| m.div_ceil(tsqr_slices(place, tuning, m, width))).fold(width, usize::max);
        let most = tsqr_slices(place, tuning, n, width);
        Self {
            width,
            slice: arena.block(tallest, width),
            slice_q: arena.block(if most > 1 { tallest } else { 0 }, width),
            stack: arena.block(most * width, width),
            stack_q: arena.block(most * width, width),
            factors: arena.block(2 * width, width),
            slice_r: arena.block(width, width),
            slice_t: arena.block(width, width),
            u_inverse: arena.block(width, width),
            scratch: [(); 2].map(|()| arena.block(width, width)),
        }
    }

    /// Gives every rank the `factors`, and returns V. The ranks take turns at doing the most, by the panel's `number`.
    /// Collective.
    pub fn run(&self, ctx: &Context, panel: Dist<T>, number: usize, factors: PanelFactors<T>) -> Dist<T> {
        let root = number % ctx.grid().size();
        let at_root = PanelFactors(self.factors.carve(0, 2 * panel.cols.len, panel.cols.len));
        let v = match tsqr_slices(ctx.place(), ctx.tuning, panel.rows.len, self.width) {
            1 => self.on_one_rank(ctx, panel, root, at_root),
            count => self.tsqr(ctx, panel, root, count, at_root),
        };
        broadcast(ctx, at_root.0, root, factors.0);
        v
    }

    fn on_one_rank(&self, ctx: &Context, panel: Dist<T>, root: usize, factors: PanelFactors<T>) -> Dist<T> {
        // Rows of zeros make a flat panel square, and leave its reflectors as they are.
        let (m, b) = panel.shape();
        let padded = Dist::within(self.slice, ctx.place().single(m.max(b), root), Axis::whole(b));
        ctx.clear(padded.below(m).local);
        panel.copy_to(ctx, padded.row_range(0..m));
        local_geqrt(ctx, padded.local, factors.r(), factors.t());
        padded.row_range(0..m)
    }

    fn tsqr(&self, ctx: &Context, panel: Dist<T>, root: usize, count: usize, factors: PanelFactors<T>) -> Dist<T> {
        let (m, b) = panel.shape();
        let star = Axis::whole(b);
        let sliced = |len: usize| Axis { source: root, ..ctx.place().cyclic(Span::All, len, len.div_ceil(count)) };
        let [v, q] = [self.slice, self.slice_q].map(|buffer| Dist::within(buffer, sliced(m), star));
        let [stack, stack_q] =
            [self.stack, self.stack_q].map(|buffer| Dist::within(buffer, ctx.place().single(count * b, root), star));
        let [own_square, slice_t, u_inverse] =
            [self.slice_r, self.slice_t, self.u_inverse].map(|buffer| buffer.carve(0, b, b));
        // A square on each rank that has a slice: first its R, and then its part of the stack's Q.
        let squares = Dist::within(own_square, sliced(count * b), star);

        // Up the tree: each slice is factored, and then the stack of their triangles.
        panel.copy_to(ctx, v);
        local_geqrt(ctx, v.local, squares.local, slice_t);
        squares.copy_to(ctx, stack);
        local_geqrt(ctx, stack.local, factors.r(), factors.t());

        // Down again: Q is formed.
        stack_q.set_identity(ctx);
        self.local_larfb(ctx, stack.local, factors.t(), stack_q.local);
        stack_q.copy_to(ctx, squares);
        ctx.clear(q.local);
        ctx.assign(squares.local, q.local.row_range(0..squares.local.rows()));
        self.local_larfb(ctx, v.local, slice_t, q.local);

        // The Householder form: with Q1 - S = L U on the root, V = [L; Q2 U⁻¹].
        let q1 = q.row_range(0..b).local;
        if !q1.is_empty() {
            ctx.submit(Op::Reconstruct { q: q1, u_inverse: own_square, r: factors.r(), t: factors.t() });
        }
        broadcast(ctx, own_square, root, u_inverse);
        ctx.assign(q1, v.row_range(0..b).local);
        ctx.gemm(T::one(), q.below(b).local, u_inverse, T::zero(), v.below(b).local);
        v
    }

    /// `x = (I - V T Vᴴ) x` on the ranks that have a V, where `x` is zero below its top square.
    fn local_larfb(&self, ctx: &Context, v: Block<T>, t: Block<T>, x: Block<T>) {
        let b = t.rows();
        let [projection, w] = self.scratch.map(|buffer| buffer.carve(0, b, b));
        if !v.is_empty() {
            ctx.gemm(T::one(), v.row_range(0..b).h(), x.row_range(0..b), T::zero(), projection);
            ctx.gemm(T::one(), t, projection, T::zero(), w);
            ctx.gemm(-T::one(), v, w, T::one(), x);
        }
    }
}

/// Factors `v` on the ranks that have one.
fn local_geqrt<T: Scalar>(ctx: &Context, v: Block<T>, r: Block<T>, t: Block<T>) {
    if !v.is_empty() {
        ctx.submit(Op::PanelQr { v, r, t });
    }
}

/// Sets every rank's `to` to the `from` of `root`.
fn broadcast<T: Scalar>(ctx: &Context, from: Block<T>, root: usize, to: Block<T>) {
    Dist::within(from, ctx.place().single(to.rows(), root), Axis::whole(to.cols())).copy_to(ctx, Dist::whole(to));
}
