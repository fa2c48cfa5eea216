//! Triangular solves, by substitution a panel at a time. No block is inverted, so they are backward stable.

use std::ops::Range;

use super::product::Stationary;
use super::{Pair, Panels, Product};
use crate::algorithms::verify::Probe;
use crate::context::Context;
use crate::device::{Gemm, Masked, Op};
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::layout::{Axis, Band, Block, in_order, panels};
use crate::scalar::Scalar;

/// `b = b a⁻¹` on one rank, for the upper or else the lower triangle of `a`. `b` is as it is stored.
pub(in crate::algorithms) fn divide<T: Scalar>(ctx: &Context, b: Block<T>, a: Block<T>, upper: bool) {
    let (n, leaf) = (a.rows(), ctx.tuning.leaf);
    if b.is_empty() {
        return;
    }
    if n <= leaf {
        return ctx.submit(Op::Substitute { a, upper, b });
    }
    let middle = (n / 2).next_multiple_of(leaf);
    let [first, second] = if upper { [0..middle, middle..n] } else { [middle..n, 0..middle] };
    let [solved, rest] = [&first, &second].map(|cols| b.col_range(cols.clone()));
    divide(ctx, solved, a.sub(first.clone(), first.clone()), upper);
    ctx.exact_product(-T::one(), solved, a.sub(first, second.clone()), T::one(), rest);
    divide(ctx, rest, a.sub(second.clone(), second), upper);
}

impl<T: Scalar> Panels<T> {
    /// `to = from a⁻¹`, for a tall `from`, which is else `to`, and a triangle that every rank has. Each rank solves for
    /// some of the rows. `to` has whole rows, as they are stored. Collective.
    pub fn divide(&self, ctx: &Context, from: Option<Dist<T>>, (a, upper): (Block<T>, bool), to: Dist<T>) {
        let owners = ctx.place().refine(to.rows);
        if owners == to.rows {
            from.inspect(|from| from.copy_to(ctx, to));
            return divide(ctx, to.local, a, upper);
        }
        let share = Dist::within(self.share, owners, to.cols);
        from.unwrap_or(to).copy_to(ctx, share);
        divide(ctx, share.local, a, upper);
        share.copy_to(ctx, to);
    }

    /// Divides `b` by the product of some triangles, as all that a `routine` does. Collective.
    pub fn solve_checked(
        &self,
        ctx: &Context,
        routine: &str,
        probe: Probe<T>,
        factors: &[Structured<T>],
        b: Dist<T>,
    ) -> Result<()> {
        probe.solving(ctx, routine, factors, b, b, || {
            factors.iter().for_each(|&factor| self.solve(ctx, factor, b, false));
            Ok(())
        })
    }

    /// `b = a⁻¹ b`, for a triangular `a`. With `normwise`, an error that is only small in norm will do. Collective.
    pub fn solve(&self, ctx: &Context, a: Structured<T>, b: Dist<T>, normwise: bool) {
        let (a, b) = if b.local.is_conjugated() { (a.conj(), b.conj()) } else { (a, b) };
        let substitution = Substitution { a, b, work: self, normwise };
        match Product::triangular(T::one(), a, b).cheapest().0 {
            Stationary::C => substitution.with_b_in_place(ctx),
            Stationary::A => panels(0..b.cols.len, ctx.tuning.panel)
                .for_each(|cols| Substitution { b: b.col_range(cols), ..substitution }.with_a_in_place(ctx)),
        }
    }
}

#[derive(Clone, Copy)]
struct Substitution<'a, T> {
    a: Structured<T>,
    b: Dist<T>,
    work: &'a Panels<T>,
    normwise: bool,
}

impl<T: Scalar> Substitution<'_, T> {
    /// The rows that each step solves for, and those that it leaves.
    fn steps(&self, ctx: &Context) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<T> {
        let (n, upper) = (self.b.rows.len, self.a.kind.is_upper());
        in_order(panels(0..n, ctx.tuning.panel), !upper)
            .map(move |rows| (rows.clone(), if upper { 0..rows.start } else { rows.end..n }))
    }

    /// What the transposed rows of a step are divided by.
    fn divisor(&self, ctx: &Context, rows: Range<usize>) -> (Block<T>, bool) {
        (self.a.diagonal_block(rows).whole(ctx, self.work.squares[0]).t(), !self.a.kind.is_upper())
    }

    fn subtract(&self, ctx: &Context, a: Dist<T>, x: Dist<T>, from: Dist<T>) {
        let (one, normwise) = (T::one(), self.normwise);
        ctx.gemm(Gemm { alpha: -one, a: a.local, b: x.local, beta: one, c: from.local, masked: Masked::No, normwise });
    }

    fn with_b_in_place(self, ctx: &Context) {
        let Self { a, b, work, .. } = self;
        let fetch = |(rows, rest): (Range<usize>, Range<usize>), &[for_a, for_x]: &Pair<T>| {
            let (solved, whole, later) =
                (b.row_range(rows.clone()), Axis::whole(rows.len()), b.row_range(rest.clone()));
            let x = Dist::within(for_x, b.cols, whole);
            work.divide(ctx, Some(solved.t()), self.divisor(ctx, rows.clone()), x);
            x.t().copy_to(ctx, solved);
            (a.stored.sub(rest, rows).aligned(ctx, later.rows, whole, for_a), x.t(), later)
        };
        let update = |&(panel, x, later): &(Dist<T>, Dist<T>, Dist<T>), urgent: bool| {
            let (len, next) = (later.rows.len, ctx.tuning.panel.min(later.rows.len));
            let parts = if a.kind.is_upper() { [0..len - next, len - next..len] } else { [next..len, 0..next] };
            let rows = &parts[usize::from(urgent)];
            self.subtract(ctx, panel.row_range(rows.clone()), x, later.row_range(rows.clone()));
        };
        ctx.look_ahead(self.steps(ctx), &work.pairs, fetch, |step| update(step, true), |step, ()| update(step, false));
    }

    /// For at most a panel of columns. Each rank keeps the sum of its own terms, and only those move.
    fn with_a_in_place(self, ctx: &Context) {
        let (Self { a, b, work, .. }, width) = (self, Axis::whole(self.b.cols.len));
        let terms = Dist::within(work.pairs[0][0], a.stored.rows, width);
        terms.scale(ctx, Band::ALL, T::zero());
        for (rows, rest) in self.steps(ctx) {
            let (solved, panel) = (b.row_range(rows.clone()), a.stored.sub(rest.clone(), rows.clone()));
            let x = Dist::whole(work.squares[1].carve(0, width.len, rows.len())).t();
            solved.copy_to(ctx, x);
            terms.row_range(rows.clone()).to(x).summed().scaled(T::one(), T::one()).run(ctx);
            let (divisor, upper) = self.divisor(ctx, rows);
            divide(ctx, x.local.t(), divisor, upper);
            x.copy_to(ctx, solved);
            self.subtract(ctx, panel, x.aligned(ctx, panel.cols, width, work.pairs[0][1]), terms.row_range(rest));
        }
    }
}
