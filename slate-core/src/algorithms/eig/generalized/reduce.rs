//! hegst, in the lower triangle of A. This is the variant that communicates only panels (variant 4 of Poulson, van de
//! Geijn and Bennighof, FLAME Working Note 56, 2011). Half of the term with A11 is added before the rank-2k update and
//! half after it, which keeps that update symmetric.
//!
//! ```text
//!                       L⁻¹ A L⁻ᴴ                          Lᴴ A L
//!   | A00         |     A11 = L11⁻¹ A11 L11⁻ᴴ              W = A10ᴴ + ½ L10ᴴ A11
//!   | A10 A11     |     W = A21 L11⁻ᴴ - ½ L21 A11          A10 = L11ᴴ (Wᴴ + ½ A11 L10)
//!   | A20 A21 A22 |     A21 = W - ½ L21 A11                A11 = L11ᴴ A11 L11
//!                       A10 = L11⁻¹ A10                    A20 += A21 L10
//!                       A20 -= L21 A10                     A21 = A21 L11
//!                       A22 -= L21 Wᴴ + W L21ᴴ             A00 += L10ᴴ Wᴴ + W L10
//! ```

use std::ops::Range;

use super::super::update::Her2k;
use crate::algorithms::level3::{local_trsm, panel_trsm};
use crate::algorithms::pencil::Pencil;
use crate::context::{Arena, Context};
use crate::device::{Map, Triangle};
use crate::dist::{Balanced, Dist, Structured};
use crate::layout::{Ahead, Axis, Band, Block, Direction, Kind, Uplo, panels};
use crate::scalar::{Scalar, real};

const HERMITIAN: Kind = Kind::Hermitian(Uplo::Lower);

pub(super) struct Hegst<T> {
    a: Balanced<T>,
    width: usize,
    /// Two sets of buffers, for the current step and the lookahead step.
    buffers: [StepBuffers<T>; 2],
    /// Buffers for two panels in the VC distribution, where each row is on exactly one rank.
    vc: [Block<T>; 2],
    /// Square buffers for each rank's copies of L11, of A11 and of their product, and for the rank's own columns of
    /// such a square.
    squares: [Block<T>; 4],
}

struct StepBuffers<T> {
    her2k: [Block<T>; 2],
    /// The buffer for the one operand of A20's update that is not also an operand of the her2k.
    other: Block<T>,
}

/// The lower blocks of a 3 x 3 partition of a matrix around the diagonal block `x11`.
#[derive(Clone, Copy)]
struct Partition<T> {
    x00: Dist<T>,
    x10: Dist<T>,
    x11: Dist<T>,
    x20: Dist<T>,
    x21: Dist<T>,
    x22: Dist<T>,
}

impl<T: Scalar> Partition<T> {
    fn new(x: Dist<T>, middle: Range<usize>) -> Self {
        let [x00, left, rest] = x.lower_blocks(middle.start);
        let [x11, x21, x22] = rest.lower_blocks(middle.len());
        Self { x00, x10: left.row_range(0..middle.len()), x11, x20: left.below(middle.len()), x21, x22 }
    }
}

/// The trailing updates that remain after a step's panel work: the her2k, and `A20 -= X Yᴴ`.
struct Updates<T> {
    her2k: Her2k<T>,
    a20: Dist<T>,
    x_mc: Dist<T>,
    y_mr: Dist<T>,
}

impl<T: Scalar> Hegst<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let a = Balanced::reserve(arena, a);
        let Dist { rows, cols, .. } = a.dist;
        let width = arena.tuning.factorization_panel_for(arena.place, rows.len).min(rows.len).max(1);
        let longer = |axes: [Axis; 2]| axes[0].longest().max(axes[1].longest());
        let shares = longer([rows, cols].map(|axis| arena.place.refine(axis)));
        Self {
            a,
            width,
            buffers: [(); 2].map(|()| StepBuffers {
                her2k: Her2k::reserve_buffers(arena, a.dist, width),
                other: arena.block(longer([rows, cols]), width),
            }),
            vc: [(); 2].map(|()| arena.block(shares, width)),
            squares: [(); 4].map(|()| arena.block(width, width)),
        }
    }

    /// Overwrites the lower triangle of A with the reduced matrix for `pencil`. Collective.
    pub fn run(&self, ctx: &Context, pencil: Pencil, l: Structured<T>) {
        let a = self.a.load(ctx, Band::LOWER);
        let divides = pencil == Pencil::AxLambdaBx;
        // The next step needs the first rows of A20, and the first columns of A22.
        let rows = |step: &Updates<T>| Ahead::new(step.a20.rows.len, self.width, Direction::Forward);
        let cols = |step: &Updates<T>| {
            Ahead::new(step.her2k.trailing().cols.len, if divides { self.width } else { 0 }, Direction::Forward)
        };
        let update = |step: &Updates<T>, rows: Range<usize>, cols: Range<usize>| {
            let x = step.x_mc.row_range(rows.clone());
            ctx.gemm3m(-T::one(), x.local, step.y_mr.local.h(), T::one(), step.a20.row_range(rows).local);
            step.her2k.apply(ctx, cols);
        };
        ctx.look_ahead(
            panels(0..a.rows.len, self.width),
            &self.buffers,
            |cols, buffers| {
                let l11 = l.diagonal_block(cols.clone()).whole_triangle(ctx, self.squares[0]);
                let [a, l] = [a, l.stored].map(|x| Partition::new(x, cols.clone()));
                match divides {
                    true => self.divide(ctx, a, l.x21, l11, buffers),
                    false => self.multiply(ctx, a, l.x10, l11.block, buffers),
                }
            },
            |step| update(step, rows(step).next, cols(step).next),
            |step, ()| update(step, rows(step).rest, cols(step).rest),
        );
        self.a.store(ctx, Band::LOWER);
    }

    /// Does the panel work for one step of `L⁻¹ A L⁻ᴴ`, and returns the updates that remain. Collective.
    fn divide(
        &self,
        ctx: &Context,
        a: Partition<T>,
        l21: Dist<T>,
        l11: Triangle<T>,
        buffers: &StepBuffers<T>,
    ) -> Updates<T> {
        let width = a.x11.rows.len;
        let new_a11 = self.divide_diagonal(ctx, a.x11, l11);
        store_hermitian(ctx, new_a11, a.x11);

        let her2k = Her2k::within(buffers.her2k, a.x22, width);
        her2k.v.set(ctx, l21);
        let [l21_vc, w_vc] = self.copy_to_vc(ctx, [her2k.v.mc, a.x21]);
        local_trsm(ctx, l11.h(), w_vc.local);
        ctx.gemm3m(real(-0.5), l21_vc.local, new_a11, T::one(), w_vc.local);
        her2k.w.set(ctx, w_vc);
        her2k.w.mc.copy_to(ctx, a.x21);
        self.multiply_into(ctx, real(-0.5), her2k.v.mc, new_a11, T::one(), a.x21);

        let y_mr = Dist::within(buffers.other, a.x10.cols, Axis::whole(width));
        panel_trsm(ctx, l11.h(), a.x10.h(), y_mr, self.vc[0]);
        y_mr.h().copy_to(ctx, a.x10);
        Updates { her2k, a20: a.x20, x_mc: her2k.v.mc, y_mr }
    }

    /// Returns `L11⁻¹ A11 L11⁻ᴴ` on every rank. Collective.
    ///
    /// The error of the two solves grows with the condition number of L11. This error cancels in the rest of the step
    /// only if the whole step uses the same Hermitian matrix. So a single rank computes the block, and averages it with
    /// its adjoint. The average still has a small residual, whereas mirroring one triangle would not give one.
    fn divide_diagonal(&self, ctx: &Context, a11: Dist<T>, l11: Triangle<T>) -> Block<T> {
        let width = a11.rows.len;
        let on_root = a11.on_first_owner(ctx.place(), self.squares[2]);
        a11.to(on_root).only(Band::LOWER).run(ctx);
        if !on_root.local.is_empty() {
            let mean = Dist::whole(on_root.local);
            let once = mean.seen_as(HERMITIAN).whole(ctx, self.squares[1]);
            let twice = Dist::whole(self.squares[3].carve(0, width, width));
            local_trsm(ctx, l11.h(), once);
            ctx.assign(once.h(), twice.local);
            local_trsm(ctx, l11.h(), twice.local);
            twice.to(mean).scaled(real(0.5), T::zero()).run(ctx);
            twice.h().to(mean).scaled(real(0.5), T::one()).run(ctx);
        }
        let lower = Dist::whole(self.squares[1].carve(0, width, width));
        on_root.to(lower).only(Band::LOWER).run(ctx);
        lower.seen_as(HERMITIAN).whole(ctx, self.squares[2])
    }

    /// Does the panel work for one step of `Lᴴ A L`, and returns the updates that remain. The updates subtract, so
    /// their V is `-L10ᴴ`. Collective.
    fn multiply(
        &self,
        ctx: &Context,
        a: Partition<T>,
        l10: Dist<T>,
        l11: Block<T>,
        buffers: &StepBuffers<T>,
    ) -> Updates<T> {
        let width = a.x11.rows.len;
        let a11 = a.x11.seen_as(HERMITIAN).whole(ctx, self.squares[1]);
        let her2k = Her2k::within(buffers.her2k, a.x00, width);
        l10.h().to(her2k.v.mr).scaled(-T::one(), T::zero()).run(ctx);
        her2k.v.mr.copy_to(ctx, her2k.v.mc);
        let [v_vc, w_vc] = self.copy_to_vc(ctx, [her2k.v.mc, a.x10.h()]);
        ctx.gemm3m(real(-0.5), v_vc.local, a11, T::one(), w_vc.local);
        her2k.w.set(ctx, w_vc);

        let a11_l11 = self.squares[2].carve(0, width, width);
        ctx.gemm(T::one(), a11, l11, T::zero(), a11_l11);
        self.multiply_into(ctx, T::one(), her2k.w.mr, l11, T::zero(), a.x10.h());
        self.multiply_into(ctx, real(-0.5), her2k.v.mr, a11_l11, T::one(), a.x10.h());
        ctx.gemm(T::one(), l11.h(), a11_l11, T::zero(), a11);
        store_hermitian(ctx, a11, a.x11);

        let x_mc = Dist::within(buffers.other, a.x21.rows, Axis::whole(width));
        a.x21.copy_to(ctx, x_mc);
        self.multiply_into(ctx, T::one(), x_mc, l11, T::zero(), a.x21);
        Updates { her2k, a20: a.x20, x_mc, y_mr: her2k.v.mr }
    }

    /// Returns copies of two `panels` in the VC distribution, where each row is on exactly one rank. A row goes to a
    /// rank that already holds that row of the first panel. Collective.
    fn copy_to_vc(&self, ctx: &Context, panels: [Dist<T>; 2]) -> [Dist<T>; 2] {
        let vc = ctx.place().refine(panels[0].rows);
        [0, 1].map(|index| {
            let copy = Dist::within(self.vc[index], vc, Axis::whole(panels[index].cols.len));
            panels[index].copy_to(ctx, copy);
            copy
        })
    }

    /// Computes `c = alpha x square + beta c` locally. On each rank, `x` must have all columns of the rank's rows of
    /// `c`.
    fn multiply_into(&self, ctx: &Context, alpha: T, x: Dist<T>, square: Block<T>, beta: T, c: Dist<T>) {
        let own = Dist::whole(square).aligned(ctx, x.cols, c.cols, self.squares[3]);
        ctx.gemm3m(alpha, x.local, own.local, beta, c.local);
    }
}

/// Copies the lower triangle of `square`, which every rank has, to `to`. The diagonal of `square` is first made real.
fn store_hermitian<T: Scalar>(ctx: &Context, square: Block<T>, to: Dist<T>) {
    Dist::whole(square).map(ctx, Band::DIAGONAL, Map::RealPart);
    Dist::whole(square).to(to).only(Band::LOWER).run(ctx);
}
