//! Gaussian elimination with partial pivoting, right-looking and with lookahead.

use std::ops::Range;

use super::panel::Panel;
use super::permute::order_of;
use crate::algorithms::level3::{Pair, Panels};
use crate::algorithms::norm::singular;
use crate::context::{Arena, Context, Staged};
use crate::dist::{Balanced, Dist};
use crate::error::Result;
use crate::layout::{Axis, Band, Block, Kind, Span, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms) struct Lu<T> {
    a: Balanced<T>,
    work: Panels<T>,
    stack: Staged<T>,
    scratch: [Block<T>; 2],
}

/// What a factored panel leaves to do.
struct Step<T> {
    /// The columns to its right, from its first row down.
    right: Dist<T>,
    /// Their rows, as the panel's interchanges order them.
    order: Vec<usize>,
    /// L below the top square, laid out as those rows are; and room for U's rows, transposed.
    l: Dist<T>,
    u: Dist<T>,
}

impl<T: Scalar> Lu<T> {
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let (a, width) = (Balanced::take(arena, a), arena.tuning.factored_panel().min(a.rows.len).min(a.cols.len));
        let stack = arena.staged(width + a.dist.rows.len.div_ceil(arena.place.count(Span::All)), width);
        Self {
            a,
            work: Panels::take(arena, a.dist, a.dist),
            stack,
            scratch: [(); 2].map(|()| arena.host(width, width)),
        }
    }

    /// Overwrites the matrix with L and U, and sets `pivots`, even if one of them is zero. Collective.
    pub fn run(&self, ctx: &Context, routine: &str, pivots: &mut Vec<usize>) -> Result<()> {
        let (a, panel, mut first_zero) = (self.a.load(ctx, Band::ALL), ctx.tuning.factored_panel(), None);
        let steps = panels(0..a.rows.len.min(a.cols.len), panel);
        let update = |step: &Step<T>, cols: Range<usize>| {
            let (u, c) = (step.u.row_range(cols.clone()).local.t(), step.right.below(step.u.cols.len).col_range(cols));
            ctx.exact_product(-T::one(), step.l.local, u, T::one(), c.local);
        };
        pivots.clear();
        ctx.look_ahead(
            steps.clone(),
            &self.work.pairs,
            |cols, buffers| {
                let (step, found) = self.factor_panel(ctx, a, cols.clone(), buffers);
                pivots.extend(found.iter().map(|(row, _)| cols.start + row));
                first_zero = first_zero.or(found.iter().zip(cols).find(|((_, is_zero), _)| *is_zero).map(|(_, j)| j));
                step
            },
            |step| {
                self.form_u(ctx, step);
                update(step, 0..panel.min(step.right.cols.len));
            },
            |step, ()| update(step, panel.min(step.right.cols.len)..step.right.cols.len),
        );
        for cols in steps {
            let below = a.sub(cols.end..a.rows.len, cols.clone());
            self.work.permute(ctx, below, &order_of(&pivots[cols.end..], cols.end, below.rows.len), false);
        }
        self.a.store(ctx, Band::ALL);
        first_zero.map_or(Ok(()), |j| Err(singular(routine, j)))
    }

    fn factor_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        cols: Range<usize>,
        &[for_l, for_u]: &Pair<T>,
    ) -> (Step<T>, Vec<(usize, bool)>) {
        let (width, rest) = (cols.len(), a.below(cols.start));
        let (panel, right, whole) =
            (rest.col_range(cols.clone()), rest.col_range(cols.end..a.cols.len), Axis::whole(width));
        let owners = ctx.place().in_pieces(Span::All, rest.rows.len - width);
        let stack = self.stack.carve(0, width + owners.local_len(), width);
        let top = Dist::whole(stack.device.row_range(0..width));
        let share = Dist { rows: owners, cols: whole, local: stack.device.row_range(width..stack.device.rows()) };

        panel.row_range(0..width).copy_to(ctx, top);
        panel.below(width).copy_to(ctx, share);
        ctx.read(stack, |_| ());
        let mut factored =
            Panel { ctx: &ctx.on_host(), stack: stack.host, owners, scratch: self.scratch, pivots: Vec::new() };
        factored.factor(0..width);
        ctx.upload(stack);

        let l = Dist::within(for_l, panel.below(width).rows, whole);
        share.copy_to(ctx, l);
        top.copy_to(ctx, panel.row_range(0..width));
        l.copy_to(ctx, panel.below(width));
        top.seen_as(Kind::UNIT_LOWER).whole(ctx, self.work.squares[0]);
        let order = order_of(&Vec::from_iter(factored.pivots.iter().map(|&(row, _)| row)), 0, rest.rows.len);
        (Step { right, order, l, u: Dist::within(for_u, right.cols, whole) }, factored.pivots)
    }

    /// Makes the interchanges to the right of a panel, and solves for its rows of U.
    fn form_u(&self, ctx: &Context, &Step { right, ref order, u, .. }: &Step<T>) {
        // Only rows of the top square move down. They wait in the share, which the solve then needs.
        let (width, top) = (u.cols.len, right.row_range(0..u.cols.len));
        let (targets, sources): (Vec<usize>, Vec<usize>) =
            order.iter().copied().enumerate().skip(width).filter(|(to, from)| to != from).unzip();
        // Where no message is needed, a few columns go at a time, so that the rows that are read stay in the cache.
        let at_once = if right.rows.procs == 1 { ctx.tuning.block * right.cols.procs } else { right.cols.len.max(1) };
        for cols in panels(0..right.cols.len, at_once) {
            let (top, part) = (top.col_range(cols.clone()), right.col_range(cols.clone()));
            let displaced = top.stand_in(Axis::whole(sources.len()), part.cols, self.work.share);
            top.t().to(displaced.t()).picking(&sources).run(ctx);
            part.t().to(u.row_range(cols)).picking(&order[..width]).run(ctx);
            displaced.t().to(part.t()).placing(&targets).run(ctx);
        }

        self.work.divide(ctx, None, (self.work.squares[0].carve(0, width, width).t(), true), u);
        u.t().copy_to(ctx, top);
    }
}
