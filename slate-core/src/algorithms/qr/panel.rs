//! The QR factorization of one distributed panel.
//!
//! A short panel is gathered to one rank. A tall panel uses TSQR (Demmel, Grigori, Hoemmen and Langou, SIAM J. Sci.
//! Comput. 34, 2012). The rows below the top square block are split into slices, and each slice is factored on one
//! rank. The slices' R factors are then stacked below the top square, and the stack is factored. This keeps the pivots
//! in the first rows, as a graded matrix needs. The Householder form is reconstructed from Q. Both methods also work
//! for a rank-deficient panel.

use super::slicing::Slicing;
use crate::context::{Arena, Context, Machine};
use crate::device::{Op, PanelMethod};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Span};
use crate::scalar::Scalar;
use crate::tuning::Tuning;

/// A panel's R stored above its T in one block, so that one broadcast sends both.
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

/// How much the rows of a matrix differ in size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::algorithms) enum Rows {
    /// The rows differ little in size, or their sizes decrease steadily in a matrix that is otherwise well conditioned.
    Usual,
    /// Huge rows, possibly rank deficient, lie above small rows whose errors must stay small relative to their own
    /// size. TSQR builds on each slice's R, so each R must then be accurate row by row. If the device cannot provide
    /// that accuracy, the panel is not sliced.
    Stiff,
}

impl Rows {
    fn allow_slices(self, tuning: Tuning) -> bool {
        self == Self::Usual || tuning.has_unblocked_qr
    }
}

/// The workspace to factor one panel at a time.
pub(in crate::algorithms) struct PanelQr<T> {
    width: usize,
    sizes: Rows,
    machine: Machine,
    /// This rank's slice of the panel. `slice_q` holds its slice of Q.
    slice: Block<T>,
    slice_q: Block<T>,
    /// On the root, the top square stacked on the R factors of all slices. `stack_q` holds the Q of that stack.
    stack: Block<T>,
    stack_q: Block<T>,
    /// On the root, the R and T of the whole panel.
    factors: Block<T>,
    /// The R of this rank's slice. `slice_t` holds its T.
    slice_r: Block<T>,
    slice_t: Block<T>,
    u_inverse: Block<T>,
    scratch: [Block<T>; 2],
}

impl<T: Scalar> PanelQr<T> {
    /// Reserves the workspace for panels that have a subrange of `rows`, and at most `width` columns.
    pub fn reserve(arena: &mut Arena<'_>, rows: Axis, width: usize, sizes: Rows) -> Self {
        let Arena { place, tuning, machine, .. } = *arena;
        let may_slice = sizes.allow_slices(tuning);
        let even = |m: usize| if may_slice { Slicing::even_count(place, tuning, m, width) } else { 1 };
        let in_place = if rows.procs > 1 { rows.longest() } else { 0 };
        let tallest = (0..=rows.len).map(|m| m.div_ceil(even(m))).fold(width.max(in_place), usize::max);
        let most = if may_slice { even(rows.len).max(rows.procs) } else { 1 };
        let stacked = if most > 1 { most + 1 } else { 0 };
        Self {
            width,
            sizes,
            machine,
            slice: arena.block(tallest, width),
            slice_q: arena.block(if most > 1 { tallest } else { 0 }, width),
            stack: arena.block(stacked * width, width),
            stack_q: arena.block(stacked * width, width),
            factors: arena.block(2 * width, width),
            slice_r: arena.block(width, width),
            slice_t: arena.block(width, width),
            u_inverse: arena.block(width, width),
            scratch: [(); 2].map(|()| arena.block(width, width)),
        }
    }

    /// Factors `panel`, broadcasts its R and T into `factors` on every rank, and returns V. Collective.
    ///
    /// The root has the most work. For a panel that is factored in place, it is the owner of the first element. For one
    /// that is no wider than a block, it is an owner of the middle column, so that little has to move. Otherwise the
    /// panel's `number` selects it in round-robin order.
    pub fn run(&self, ctx: &Context, panel: Dist<T>, number: usize, factors: PanelFactors<T>) -> Dist<T> {
        let place = ctx.place();
        let (m, b) = panel.shape();
        let slicing = match self.sizes.allow_slices(ctx.tuning) {
            true => Slicing::choose(T::PRECISION, place, ctx.tuning, self.machine, panel.rows, self.width),
            false => Slicing::Even(1),
        };
        let root = match slicing {
            Slicing::InPlace => panel.first_owner(place),
            _ if b <= panel.cols.block && panel.cols.procs > 1 => panel.col_range(b / 2..b).first_owner(place),
            _ => number % ctx.grid().size(),
        };
        let at_root = PanelFactors(self.factors.carve(0, 2 * b, b));
        let v = match slicing {
            Slicing::Even(1) => self.on_one_rank(ctx, panel, root, at_root),
            Slicing::Even(count) => {
                let rows = Axis { source: root, ..place.cyclic(Span::All, m, m.div_ceil(count)) };
                self.tsqr(ctx, panel, Dist::within(self.slice, rows, Axis::whole(b)), count, at_root)
            }
            Slicing::InPlace => {
                let v = Dist::within(self.slice, panel.rows, panel.cols.with_first_owner());
                self.tsqr(ctx, panel, v, panel.rows.procs, at_root)
            }
        };
        Dist::within(at_root.0, place.single(2 * b, root), Axis::whole(b)).copy_to(ctx, Dist::whole(factors.0));
        v
    }

    fn on_one_rank(&self, ctx: &Context, panel: Dist<T>, root: usize, factors: PanelFactors<T>) -> Dist<T> {
        // A panel with fewer rows than columns is padded to a square with zero rows, which do not change its
        // reflectors.
        let (m, b) = panel.shape();
        let padded = Dist::within(self.slice, ctx.place().single(m.max(b), root), Axis::whole(b));
        ctx.clear(padded.below(m).local);
        panel.copy_to(ctx, padded.row_range(0..m));
        let method = if self.sizes == Rows::Stiff { PanelMethod::Unsliced } else { PanelMethod::Fastest };
        local_geqrt(ctx, padded.local, factors.r(), factors.t(), method);
        padded.row_range(0..m)
    }

    /// Factors `panel` by TSQR, and returns V in `v`. The distribution of `v` defines the `count` slices, and its first
    /// owner is the root.
    fn tsqr(&self, ctx: &Context, panel: Dist<T>, v: Dist<T>, count: usize, factors: PanelFactors<T>) -> Dist<T> {
        let b = panel.cols.len;
        let root = v.first_owner(ctx.place());
        let on_root = ctx.place().single((count + 1) * b, root);
        let [stack, stack_q] = [self.stack, self.stack_q].map(|buffer| Dist::within(buffer, on_root, Axis::whole(b)));
        let slice = v.below(b).local;
        let q = self.slice_q.carve(0, slice.rows(), slice.cols());
        let [own_square, slice_t] = [self.slice_r, self.slice_t].map(|buffer| buffer.carve(0, b, b));
        // Each rank that has a slice holds one square block: first the slice's R, and later its part of the stack's Q.
        let squares = Dist::within(own_square, Axis { len: count * b, first: b, block: b, ..v.rows }, v.cols);

        // Up the tree: each slice is factored, and then the stack.
        panel.copy_to(ctx, v);
        let method = if self.sizes == Rows::Stiff { PanelMethod::Unblocked } else { PanelMethod::Fastest };
        local_geqrt(ctx, slice, squares.local, slice_t, method);
        v.row_range(0..b).copy_to(ctx, stack.row_range(0..b));
        squares.copy_to(ctx, stack.below(b));
        local_geqrt(ctx, stack.local, factors.r(), factors.t(), PanelMethod::Unsliced);

        // Reconstruct the Householder form: with Q1 - S = L U, V = [L; Q2 U⁻¹]. The root does as much of this as it can
        // on the stack.
        if !stack.local.is_empty() {
            let u_inverse = self.u_inverse.carve(0, b, b);
            stack_q.set_identity(ctx);
            self.local_larfb(ctx, stack.local, factors.t(), stack_q.local);
            ctx.submit(Op::Reconstruct { q: stack_q.row_range(0..b).local, u_inverse, r: factors.r(), t: factors.t() });
            ctx.gemm(T::one(), stack_q.below(b).local, u_inverse, T::zero(), stack.below(b).local);
        }

        // Down the tree: each rank multiplies its block from the root by its slice's Q, which gives its rows of V.
        stack_q.row_range(0..b).copy_to(ctx, v.row_range(0..b));
        stack.below(b).copy_to(ctx, squares);
        if !slice.is_empty() {
            ctx.clear(q);
            ctx.assign(squares.local, q.row_range(0..b));
            self.local_larfb(ctx, slice, slice_t, q);
            ctx.assign(q, slice);
        }
        v
    }

    /// Computes `x = (I - V T Vᴴ) x`, where `x` is zero below its top square.
    fn local_larfb(&self, ctx: &Context, v: Block<T>, t: Block<T>, x: Block<T>) {
        let b = t.rows();
        let [projection, w] = self.scratch.map(|buffer| buffer.carve(0, b, b));
        ctx.gemm(T::one(), v.row_range(0..b).h(), x.row_range(0..b), T::zero(), projection);
        ctx.gemm(T::one(), t, projection, T::zero(), w);
        ctx.gemm(-T::one(), v, w, T::one(), x);
    }
}

/// Factors the local block `v`, unless it is empty on this rank.
fn local_geqrt<T: Scalar>(ctx: &Context, v: Block<T>, r: Block<T>, t: Block<T>, method: PanelMethod) {
    if !v.is_empty() {
        ctx.submit(Op::PanelQr { v, r, t, method });
    }
}
