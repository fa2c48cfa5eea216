//! Triangular solves, by substitution a panel at a time. No block is inverted, so they are backward stable.
//!
//! ```text
//!   | A11     | | X1 |   | B1 |     X1 = A11⁻¹ B1     trsm, on a copy of A11
//!   | A21 A22 | | X2 | = | B2 |     B2 -= A21 X1      gemm
//! ```
//!
//! For an upper triangle, the same steps run backwards from the last panel. The local trsm solves from the right, for
//! X1ᵀ.

use std::ops::Range;

use super::buffers::{Pair, PanelBuffers};
use super::product::{Product, Stationary};
use crate::algorithms::verify::Probe;
use crate::context::Context;
use crate::device::{Accuracy, Gemm, Op, Triangle};
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::layout::{Ahead, Axis, Band, Block, Direction, Uplo, panels};
use crate::scalar::Scalar;

/// Computes `b = b a⁻¹` on one rank, by recursion on halves. `b` must not be a transposed or conjugated view.
pub(in crate::algorithms) fn local_trsm<T: Scalar>(ctx: &Context, a: Triangle<T>, b: Block<T>) {
    let n = a.block.rows();
    if b.is_empty() {
        return;
    }
    if n <= ctx.tuning.leaf {
        return ctx.submit(Op::Trsm { a, b });
    }
    let half = (n / 2).next_multiple_of(ctx.tuning.leaf);
    let (first, second) = if a.uplo == Uplo::Upper { (0..half, half..n) } else { (half..n, 0..half) };
    let b1 = b.col_range(first.clone());
    let b2 = b.col_range(second.clone());
    local_trsm(ctx, a.diagonal_block(first.clone()), b1);
    ctx.gemm(-T::one(), b1, a.block.sub(first, second.clone()), T::one(), b2);
    local_trsm(ctx, a.diagonal_block(second), b2);
}

/// Computes `x = b a⁻¹`, for a tall `b` and a triangle `a` that is replicated on every rank. Each rank solves for some
/// of the rows, in `buffer`. The columns of `x` must not be distributed, and `x` must not be a transposed or conjugated
/// view. Collective.
pub(in crate::algorithms) fn panel_trsm<T: Scalar>(
    ctx: &Context,
    a: Triangle<T>,
    b: Dist<T>,
    x: Dist<T>,
    buffer: Block<T>,
) {
    let vc = ctx.place().refine(x.rows);
    if vc == x.rows {
        b.copy_to(ctx, x);
        return local_trsm(ctx, a, x.local);
    }
    let x_vc = Dist::within(buffer, vc, x.cols);
    b.copy_to(ctx, x_vc);
    local_trsm(ctx, a, x_vc.local);
    x_vc.copy_to(ctx, x);
}

impl<T: Scalar> PanelBuffers<T> {
    /// Computes `b = a⁻¹ b`, for a triangular `a`. Collective.
    pub fn trsm(&self, ctx: &Context, a: Structured<T>, b: Dist<T>, accuracy: Accuracy) {
        let (a, b) = if b.local.is_conjugated() { (a.conj(), b.conj()) } else { (a, b) };
        let trsm = Trsm { a, b, buffers: self, accuracy };
        match Product::triangular(T::one(), a, b).cheapest().stationary {
            Stationary::C => trsm.with_b_in_place(ctx),
            Stationary::A => {
                for cols in panels(0..b.cols.len, ctx.tuning.panel) {
                    Trsm { b: b.col_range(cols), ..trsm }.with_a_in_place(ctx);
                }
            }
        }
    }

    /// Computes `b = A⁻¹ b`, where A is the product of the triangular `factors`, and lets `probe` verify the result.
    /// This is the whole body of the public `routine`. Collective.
    pub fn trsm_checked(
        &self,
        ctx: &Context,
        routine: &str,
        probe: Probe<T>,
        factors: &[Structured<T>],
        b: Dist<T>,
    ) -> Result<()> {
        probe.check_solve(ctx, routine, factors, b, b, || {
            factors.iter().for_each(|&factor| self.trsm(ctx, factor, b, Accuracy::Componentwise));
            Ok(())
        })
    }
}

#[derive(Clone, Copy)]
struct Trsm<'a, T> {
    a: Structured<T>,
    b: Dist<T>,
    buffers: &'a PanelBuffers<T>,
    accuracy: Accuracy,
}

/// The rows of B1 and of B2 in one step.
struct Split {
    first: Range<usize>,
    second: Range<usize>,
}

/// The operands of the update `B2 -= A21 X1`. A21 and X1 are already distributed to match B2.
struct SolvedRows<T> {
    a21_mc: Dist<T>,
    x1_mr: Dist<T>,
    b2: Dist<T>,
}

impl<T: Scalar> Trsm<'_, T> {
    /// Solves with B stationary. Each step broadcasts a panel of A to the ranks that own B.
    fn with_b_in_place(self, ctx: &Context) {
        let solve = |Split { first, second }: Split, &[for_a, for_x]: &Pair<T>| {
            let star = Axis::whole(first.len());
            let b1 = self.b.row_range(first.clone());
            let b2 = self.b.row_range(second.clone());
            let x1_mr = Dist::within(for_x, self.b.cols, star).t();
            panel_trsm(ctx, self.a11(ctx, first.clone()).t(), b1.t(), x1_mr.t(), self.buffers.vc);
            x1_mr.copy_to(ctx, b1);
            let a21_mc = self.a.stored.sub(second, first).aligned(ctx, b2.rows, star, for_a);
            SolvedRows { a21_mc, x1_mr, b2 }
        };
        let ahead = |step: &SolvedRows<T>| Ahead::new(step.b2.rows.len, self.width(ctx), self.direction());
        let update = |step: &SolvedRows<T>, rows: Range<usize>| {
            self.subtract(ctx, step.a21_mc.row_range(rows.clone()), step.x1_mr, step.b2.row_range(rows));
        };
        ctx.look_ahead(
            self.steps(panels(0..self.b.rows.len, self.width(ctx))),
            &self.buffers.pairs,
            solve,
            |step| update(step, ahead(step).next),
            |step, ()| update(step, ahead(step).rest),
        );
    }

    /// Solves with A stationary, for at most one panel of right-hand sides.
    ///
    /// Each rank accumulates its own contributions to `-A21 X1`, and these partial sums are communicated in place of
    /// A21. The rank that owns the first element of A11 solves with that block. With few right-hand sides, the steps
    /// follow A's distribution blocks unless those are tiny, and then no part of A moves.
    fn with_a_in_place(self, ctx: &Context) {
        let [[for_terms, for_x], _] = self.buffers.pairs;
        let a = self.a.stored;
        let star = Axis::whole(self.b.cols.len);
        let width = self.width(ctx);
        let follows_blocks = ctx.grid().size() > 1 && a.rows.block >= star.len.max(width / 8);
        let stretches = match follows_blocks {
            true => (0..a.rows.blocks()).map(|block| a.rows.block_range(block)).collect(),
            false => vec![Range { start: 0, end: a.rows.len }],
        };
        let firsts = Vec::from_iter(stretches.into_iter().flat_map(|stretch| panels(stretch, width)));

        let terms_mc = Dist::within(for_terms, a.rows, star);
        terms_mc.scale(ctx, Band::ALL, T::zero());
        for Split { first, second } in self.steps(firsts.into_iter()) {
            let a11 = self.a.diagonal_block(first.clone());
            let a21 = a.sub(second.clone(), first.clone());
            let b1 = self.b.row_range(first.clone());
            let triangle = a11.stored.on_first_owner(ctx.place(), self.buffers.diagonal);
            let x1 = Dist::within(self.buffers.scratch, star, triangle.rows).t();

            a11.expand_to_full(ctx, 0..first.len(), triangle);
            b1.copy_to(ctx, x1);
            terms_mc.row_range(first).to(x1).summed().added().run(ctx);
            let uplo = a11.kind.uplo().expect("it is a triangle");
            local_trsm(ctx, Triangle { block: triangle.local, uplo }.t(), x1.local.t());
            x1.copy_to(ctx, b1);
            self.subtract(ctx, a21, x1.aligned(ctx, a21.cols, star, for_x), terms_mc.row_range(second));
        }
    }

    fn direction(&self) -> Direction {
        if self.a.kind.is_upper() { Direction::Backward } else { Direction::Forward }
    }

    fn width(&self, ctx: &Context) -> usize {
        ctx.place().panel_width(ctx.tuning.panel, self.b.rows.len + self.b.cols.len)
    }

    /// Returns the steps in the order of the solve. `firsts` lists the rows of each B1, in ascending order.
    fn steps(&self, firsts: impl DoubleEndedIterator<Item = Range<usize>>) -> impl Iterator<Item = Split> {
        let n = self.b.rows.len;
        let direction = self.direction();
        direction.order(firsts).map(move |first| Split {
            second: if direction == Direction::Forward { first.end..n } else { 0..first.start },
            first,
        })
    }

    /// Replicates the diagonal block of A in these `rows` on every rank. Collective.
    fn a11(&self, ctx: &Context, rows: Range<usize>) -> Triangle<T> {
        self.a.diagonal_block(rows).whole_triangle(ctx, self.buffers.diagonal)
    }

    /// Computes `c -= a x` on the local parts.
    fn subtract(&self, ctx: &Context, a: Dist<T>, x: Dist<T>, c: Dist<T>) {
        ctx.multiply(Gemm { accuracy: self.accuracy, ..Gemm::new(-T::one(), a.local, x.local, T::one(), c.local) });
    }
}
