//! The Cholesky factorization, right-looking and with lookahead.
//!
//! ```text
//!   | A11     |     L11 L11ᴴ = A11        potrf, on a copy that every rank has
//!   | A21 A22 |     L21 = A21 L11⁻ᴴ       trsm
//!                   A22 -= L21 L21ᴴ       herk
//! ```
//!
//! The factorization stops at the first pivot that is not positive. The columns before that pivot then hold L, and the
//! rest of the triangle holds their Schur complement.
//!
//! Ranks may round differently. If each kept its own copy of L, the copies would differ by the rounding error times the
//! condition number of L11. So each row of L21 is computed on one rank only, and all ranks take the first rank's L11
//! unless their copies are bitwise identical.

use std::cell::Cell;

use crate::algorithms::level3::{Pair, PanelBuffers, RankUpdate, local_trsm, panel_trsm};
use crate::context::{Arena, Comparison, Context, Staged};
use crate::device::{Accuracy, Op, Triangle};
use crate::dist::{Balanced, Dist};
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Ahead, Axis, Band, Block, Direction, Kind, panels};
use crate::scalar::Scalar;

/// The matrix and the workspace of a Cholesky factorization.
pub(in crate::algorithms) struct Cholesky<T> {
    a: Balanced<T>,
    width: usize,
    buffers: PanelBuffers<T>,
    /// LAPACK's INFO: the first pivot that was not positive, counted from 1, or 0.
    info: Staged<f64>,
    /// The accuracy of the trailing matrix updates. Only `hegv` asks for normwise accuracy.
    accuracy: Accuracy,
}

impl<T: Scalar> Cholesky<T> {
    /// Reserves the workspace to factor the lower triangle of `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, accuracy: Accuracy) -> Self {
        let a = Balanced::reserve(arena, a);
        let width = arena.tuning.cholesky_panel_for(arena.place, a.dist.rows.len);
        Self {
            a,
            width,
            buffers: PanelBuffers::for_factorization(arena, a.dist, width),
            info: arena.staged(1, 1),
            accuracy,
        }
    }

    /// Overwrites the lower triangle with L. `routine` and `operand` are the names to use in an error message.
    /// Collective.
    pub fn run(&self, ctx: &Context, routine: &str, operand: char) -> Result<()> {
        let a = self.a.load(ctx, Band::LOWER);
        let n = a.rows.len;
        let width = self.width;
        let bad_pivot = Cell::new(None);
        let ahead = |herk: &RankUpdate<T>| Ahead::new(herk.c.cols.len, width, Direction::Forward);

        ctx.clear(self.info.device);
        ctx.look_ahead(
            panels(0..n, width).take_while(|_| bad_pivot.get().is_none()),
            &self.buffers.pairs,
            |cols, buffers| {
                let (l11, failure) = self.factor_diagonal(ctx, a.sub(cols.clone(), cols.clone()), cols.start);
                bad_pivot.set(failure);
                // If a pivot is not positive, the panel ends just before it. No further panel follows, and this panel's
                // update leaves the Schur complement.
                let l11 = l11.diagonal_block(0..bad_pivot.get().unwrap_or(cols.end) - cols.start);
                self.finish_panel(ctx, a.sub(cols.start..n, cols.start..n), l11, buffers)
            },
            |herk| herk.apply(ctx, ahead(herk).next),
            |herk, ()| herk.apply(ctx, ahead(herk).rest),
        );
        self.a.store(ctx, Band::LOWER);

        let Some(index) = bad_pivot.get() else { return Ok(()) };
        let minor = index + 1;
        let message =
            format!("{routine}: {operand} is not positive definite: its leading minor of order {minor} is not");
        Err(error(ErrorKind::NotPositiveDefinite, message).with_operand(operand).at(index))
    }

    /// Factors the diagonal block `a11`, which starts in column `offset` of the whole matrix. Returns L11, identical on
    /// all ranks, and the index of the first pivot that is not positive, if any. Collective.
    ///
    /// Every rank factors the block, and the first rank broadcasts its copy only if the copies differ. Always
    /// broadcasting would take a fifth more time on a slow network, since the whole block would cross that rank's link
    /// twice.
    fn factor_diagonal(&self, ctx: &Context, a11: Dist<T>, offset: usize) -> (Triangle<T>, Option<usize>) {
        let own = a11.seen_as(Kind::LOWER).whole_triangle(ctx, self.buffers.scratch);
        self.local_potrf(ctx, own.block, offset);
        let info = ctx.read(self.info, |info| info[0] as usize);
        let Comparison { are_identical, first_ranks_word: info } = ctx.compare_copies(own.block, info);
        let bad_pivot = info.checked_sub(1);
        if are_identical {
            return (own, bad_pivot);
        }
        let width = a11.rows.len;
        let first_ranks = Dist::within(self.buffers.scratch, ctx.place().single(width, 0), Axis::whole(width));
        (first_ranks.seen_as(Kind::LOWER).whole_triangle(ctx, self.buffers.diagonal), bad_pivot)
    }

    /// Solves for L21, stores L11 and L21 in `a`, and returns the pending update of the trailing matrix A22.
    /// Collective.
    fn finish_panel(&self, ctx: &Context, a: Dist<T>, l11: Triangle<T>, &[for_mc, for_mr]: &Pair<T>) -> RankUpdate<T> {
        let star = Axis::whole(l11.block.cols());
        let [a11, a21, a22] = a.lower_blocks(star.len);
        let l21_mc = Dist::within(for_mc, a22.rows, star);
        let l21_mr = Dist::within(for_mr, a22.cols, star);

        Dist::whole(l11.block).to(a11).only(Band::LOWER).run(ctx);
        panel_trsm(ctx, l11.h(), a21, l21_mc, self.buffers.vc);
        l21_mc.copy_to(ctx, a21);
        l21_mc.copy_to(ctx, l21_mr);
        RankUpdate { c: a22, x_mc: l21_mc, y_mr: l21_mr, accuracy: self.accuracy }
    }

    /// Factors the local block `a` by recursion on halves. `a` starts in column `offset` of the whole matrix.
    fn local_potrf(&self, ctx: &Context, a: Block<T>, offset: usize) {
        if a.rows() <= ctx.tuning.leaf {
            return ctx.submit(Op::Cholesky { a, first: offset + 1, failure: self.info.device });
        }
        let half = (a.rows() / 2).next_multiple_of(ctx.tuning.leaf);
        let [a11, a21, a22] = Dist::whole(a).lower_blocks(half);
        self.local_potrf(ctx, a11.local, offset);
        local_trsm(ctx, Triangle::lower(a11.local).h(), a21.local);
        RankUpdate { c: a22, x_mc: a21, y_mr: a21, accuracy: Accuracy::Componentwise }.apply(ctx, 0..a22.cols.len);
        self.local_potrf(ctx, a22.local, offset + half);
    }
}
