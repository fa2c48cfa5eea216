//! Gaussian elimination with partial pivoting, right-looking and with lookahead.
//!
//! ```text
//!   | A11 A12 |     P [L11; L21] U11 = [A11; A21]     the panel
//!   | A21 A22 |     [A12; A22] = Pᵀ [A12; A22]        laswp
//!                   U12 = L11⁻¹ A12                   trsm
//!                   A22 -= L21 U12                    gemm
//! ```
//!
//! The row interchanges in the columns to the left of each panel are applied once, at the end.

use std::ops::Range;

use super::gathered::GatheredPanel;
use super::panel::{Factored, Pivot};
use super::permute::order_of;
use super::shared::SharedPanel;
use crate::algorithms::level3::{Pair, PanelBuffers, local_trsm};
use crate::algorithms::norm::singular;
use crate::context::{Arena, Context};
use crate::device::Triangle;
use crate::dist::{Balanced, Dist};
use crate::error::Result;
use crate::layout::{Ahead, Axis, Band, Direction, Kind, panels};
use crate::scalar::Scalar;

/// The matrix and the workspace of an LU factorization.
pub(in crate::algorithms) struct Lu<T> {
    a: Balanced<T>,
    buffers: PanelBuffers<T>,
    shared: SharedPanel<T>,
    /// The workspace to factor each panel on one GPU. If it is present and the GPUs are trusted, it is used in place of
    /// `shared`.
    gathered: Option<GatheredPanel<T>>,
}

/// A factored panel, and the operands of its pending trailing matrix update.
struct FactoredPanel<T> {
    pivots: Vec<Pivot>,
    /// `[A12; A22]`.
    right: Dist<T>,
    l11: Triangle<T>,
    l21_mc: Dist<T>,
    /// The buffer that receives U12.
    u12_mr: Dist<T>,
}

impl<T: Scalar> Lu<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.factorization_panel_for(arena.place, a.rows.len).min(a.rows.len).min(a.cols.len);
        let a = Balanced::reserve(arena, a);
        Self {
            a,
            shared: SharedPanel::reserve(arena, a.dist, width),
            gathered: GatheredPanel::reserve(arena, a.dist.rows.len, width),
            buffers: PanelBuffers::for_factorization(arena, a.dist, width),
        }
    }

    /// Overwrites the matrix with L and U, and sets `ipiv`. Both are complete even if a zero pivot causes an error.
    /// Collective.
    pub fn run(&self, ctx: &Context, routine: &str, ipiv: &mut Vec<usize>) -> Result<()> {
        let a = self.a.load(ctx, Band::ALL);
        let (m, n) = a.shape();
        let width = ctx.tuning.factorization_panel_for(ctx.place(), m);
        let ahead = |panel: &FactoredPanel<T>| Ahead::new(panel.right.cols.len, width, Direction::Forward);
        let gathered = self.gathered.as_ref().filter(|gathered| gathered.is_trusted(ctx));
        let mut first_zero = None;

        ipiv.clear();
        ctx.look_ahead(
            panels(0..m.min(n), width),
            // U12 is formed only after the previous update has ended, so one buffer serves all steps.
            &self.buffers.pairs.map(|[for_l, _]| [for_l, self.buffers.pairs[0][1]]),
            |cols, buffers| {
                let columns = a.sub(cols.start..m, cols.clone());
                let factored = match gathered {
                    Some(gathered) => gathered.factor(ctx, columns, cols.start / width),
                    None => self.shared.factor(ctx, columns),
                };
                let panel = self.broadcast_panel(ctx, a.sub(cols.start..m, cols.start..n), factored, buffers);
                ipiv.extend(panel.pivots.iter().map(|pivot| cols.start + pivot.row));
                first_zero = first_zero.or(panel.pivots.iter().position(|pivot| pivot.is_zero).map(|j| cols.start + j));
                panel
            },
            |panel| {
                self.solve_for_u12(ctx, panel);
                panel.update(ctx, ahead(panel).next);
            },
            |panel, ()| panel.update(ctx, ahead(panel).rest),
        );
        for cols in panels(0..m.min(n), width) {
            let l21 = a.sub(cols.end..m, cols.clone());
            self.buffers.permute_rows(ctx, l21, &order_of(&ipiv[cols.end..], cols.end, l21.rows.len));
        }
        self.a.store(ctx, Band::ALL);
        first_zero.map_or(Ok(()), |j| Err(singular(routine, j)))
    }

    /// Stores a panel's factors in the first columns of `a`, and broadcasts L11 and L21 for the update. Collective.
    fn broadcast_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        Factored { pivots, lu11, l21 }: Factored<T>,
        &[for_l, for_u]: &Pair<T>,
    ) -> FactoredPanel<T> {
        let width = pivots.len();
        let star = Axis::whole(width);
        let a21 = a.below(width).col_range(0..width);
        let right = a.col_range(width..a.cols.len);

        let l21_mc = Dist::within(for_l, a21.rows, star);
        l21.copy_to(ctx, l21_mc);
        lu11.copy_to(ctx, a.sub(0..width, 0..width));
        l21_mc.copy_to(ctx, a21);
        let l11 = lu11.seen_as(Kind::UNIT_LOWER).whole_triangle(ctx, self.buffers.diagonal);
        FactoredPanel { pivots, right, l11, l21_mc, u12_mr: Dist::within(for_u, right.cols, star).t() }
    }

    /// Applies the row interchanges to `[A12; A22]` (laswp), and solves for U12 (trsm). The pivot rows are sent
    /// directly to the ranks that do the solve. Collective.
    fn solve_for_u12(&self, ctx: &Context, &FactoredPanel { ref pivots, right, l11, u12_mr, .. }: &FactoredPanel<T>) {
        let width = pivots.len();
        let order = order_of(&Vec::from_iter(pivots.iter().map(|pivot| pivot.row)), 0, right.rows.len);
        // Every row that the interchanges move into A22 comes from A12.
        let targets: Vec<usize> = (width..order.len()).filter(|&row| order[row] != row).collect();
        let sources: Vec<usize> = targets.iter().map(|&row| order[row]).collect();
        let vr = ctx.place().refine(right.cols);
        let (u12_vr, spare, at_once) = match right.rows.procs {
            1 => (u12_mr, self.buffers.vc, ctx.tuning.interchange_columns * right.cols.procs),
            _ => (Dist::within(self.buffers.vc, vr, u12_mr.rows).t(), u12_mr.local.stored(), right.cols.len.max(1)),
        };
        for cols in panels(0..right.cols.len, at_once) {
            let part = right.col_range(cols.clone());
            let a12 = part.row_range(0..width);
            let displaced = a12.copy_destination(a12.rows, a12.cols, spare);
            a12.copy_to(ctx, displaced);
            part.t().to(u12_vr.col_range(cols).t()).picking(&order[..width]).run(ctx);
            displaced.t().to(part.t()).picking(&sources).placing(&targets).run(ctx);
        }
        local_trsm(ctx, l11.t(), u12_vr.local.t());
        if right.rows.procs > 1 {
            u12_vr.copy_to(ctx, u12_mr);
        }
        u12_mr.copy_to(ctx, right.row_range(0..width));
    }
}

impl<T: Scalar> FactoredPanel<T> {
    /// Computes `A22 -= L21 U12` in the columns `cols`.
    fn update(&self, ctx: &Context, cols: Range<usize>) {
        let u12 = self.u12_mr.col_range(cols.clone());
        let a22 = self.right.below(self.pivots.len()).col_range(cols);
        ctx.gemm(-T::one(), self.l21_mc.local, u12.local, T::one(), a22.local);
    }
}
