//! Cholesky's method, right-looking and with lookahead.
//!
//! It stops at the first pivot that is not positive. The columns before that are then those of L, and the rest of the
//! triangle is their Schur complement.

use std::cell::Cell;
use std::ops::Range;

use crate::algorithms::level3::{Pair, Panels, divide};
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked, Op};
use crate::dist::{Balanced, Dist};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Axis, Band, Block, Kind, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms) struct Cholesky<T> {
    a: Balanced<T>,
    work: Panels<T>,
    /// The first pivot that was not positive, counted from 1, or 0.
    failure: Staged<f64>,
    normwise: bool,
}

/// A panel of L, laid out as the trailing matrix's rows are and as its columns are, and that matrix.
type Step<T> = [Dist<T>; 3];

impl<T: Scalar> Cholesky<T> {
    /// For the lower triangle of `a`. With `normwise`, an error that is only small in norm will do.
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>, normwise: bool) -> Self {
        let a = Balanced::take(arena, a);
        Self { a, work: Panels::take(arena, a.dist, a.dist), failure: arena.staged(1, 1), normwise }
    }

    /// Overwrites the triangle with L. `what` names the routine and the matrix. Collective.
    pub fn run(&self, ctx: &Context, what: &str) -> Result<()> {
        let (a, panel) = (self.a.load(ctx, Band::LOWER), ctx.tuning.panel);
        ctx.clear(self.failure.device);
        let update = |&[left, right, trailing]: &Step<T>, cols: Range<usize>| {
            update_lower(ctx, [left, right], trailing, cols, self.normwise);
        };
        let bad_pivot = Cell::new(None);
        ctx.look_ahead(
            panels(0..a.rows.len, panel).take_while(|_| bad_pivot.get().is_none()),
            &self.work.pairs,
            |cols, buffers| {
                let l11 = self.factor_diagonal(ctx, a, cols.clone());
                bad_pivot.set(self.first_bad_pivot(ctx));
                let width = bad_pivot.get().unwrap_or(cols.end) - cols.start;
                self.solve_panel(ctx, a, cols.start, l11.sub(0..width, 0..width), buffers)
            },
            |step| update(step, 0..panel.min(step[2].cols.len)),
            |step, ()| update(step, panel.min(step[2].cols.len)..step[2].cols.len),
        );
        self.a.store(ctx, Band::LOWER);

        bad_pivot.get().map_or(Ok(()), |index| {
            let message = format!("{what} is not positive definite: its leading minor of order {} is not", index + 1);
            Err(error(ErrorKind::NotPositiveDefinite, message).at(index))
        })
    }

    /// Every rank's own factor of the diagonal block in some columns. Collective.
    fn factor_diagonal(&self, ctx: &Context, a: Dist<T>, cols: Range<usize>) -> Block<T> {
        let l11 = a.seen_as(Kind::LOWER).diagonal_block(cols.clone()).whole(ctx, self.work.squares[0]);
        self.factor_block(ctx, l11, cols.start + 1);
        l11
    }

    /// Collective, since ranks may round differently.
    fn first_bad_pivot(&self, ctx: &Context) -> Option<usize> {
        ctx.first_of_all(ctx.read(self.failure, |failure| (failure[0] as usize).checked_sub(1)))
    }

    /// Stores `l11` on the diagonal from `start` on, and solves for the rows below it. Collective.
    fn solve_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        start: usize,
        l11: Block<T>,
        &[for_left, for_right]: &Pair<T>,
    ) -> Step<T> {
        let [diagonal, below, trailing] = a.sub(start..a.rows.len, start..a.rows.len).lower_blocks(l11.cols());
        Dist::whole(l11).to(diagonal).only(Band::LOWER).run(ctx);

        let whole = Axis::whole(l11.cols());
        let (left, right) =
            (Dist::within(for_left, trailing.rows, whole), Dist::within(for_right, trailing.cols, whole));
        self.work.divide(ctx, Some(below), (l11.h(), true), left);
        left.copy_to(ctx, below);
        left.copy_to(ctx, right);
        [left, right, trailing]
    }

    /// Every rank factors a block of the diagonal, whose first pivot has the number `first`.
    fn factor_block(&self, ctx: &Context, a: Block<T>, first: usize) {
        if a.rows() <= ctx.tuning.leaf {
            return ctx.submit(Op::Cholesky { a, first, failure: self.failure.device });
        }
        let half = (a.rows() / 2).next_multiple_of(ctx.tuning.leaf);
        let [a11, a21, a22] = Dist::whole(a).lower_blocks(half);
        self.factor_block(ctx, a11.local, first);
        divide(ctx, a21.local, a11.local.h(), true);
        update_lower(ctx, [a21, a21], a22, 0..a22.cols.len, false);
        self.factor_block(ctx, a22.local, first + half);
    }
}

/// Subtracts `left rightᴴ` from some columns of the lower triangle of `a`. The factors are laid out as its rows are,
/// and as its columns are.
pub(in crate::algorithms) fn update_lower<T: Scalar>(
    ctx: &Context,
    [left, right]: [Dist<T>; 2],
    a: Dist<T>,
    cols: Range<usize>,
    normwise: bool,
) {
    let c = a.below(cols.start).col_range(cols.clone());
    let (a, b, masked) =
        (left.below(cols.start).local, right.row_range(cols).local.h(), Masked::C(c.mask(Band::LOWER)));
    ctx.gemm(Gemm { alpha: -T::one(), a, b, beta: T::one(), c: c.local, masked, normwise });
}
