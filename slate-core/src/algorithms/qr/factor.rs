//! Householder QR, right-looking and with lookahead.
//!
//! ```text
//!   | A1 A2 |     (I - V T Vᴴ) [R; 0] = A1     the panel
//!                 A2 -= V (Tᴴ Vᴴ A2)           larfb
//! ```

use std::ops::Range;

use super::panel::{PanelFactors, PanelQr, Rows};
use super::unmqr::{BlockReflector, Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::{Ahead, Axis, Band, Block, Direction, Trans, panels};
use crate::scalar::Scalar;

/// The workspace of a blocked QR factorization.
pub(in crate::algorithms) struct Qr<T> {
    width: usize,
    panel_qr: PanelQr<T>,
    unmqr: Unmqr<T>,
    /// The buffers for R and T, one for the current panel and one for the lookahead panel.
    factors: [Block<T>; 2],
}

impl<T: Scalar> Qr<T> {
    /// Reserves the workspace to factor `a`, or a submatrix of its leading rows.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        Self::for_rows(arena, a, Rows::Usual)
    }

    /// Reserves as [`Qr::reserve`] does. `sizes` says how much the rows differ in magnitude.
    pub fn for_rows(arena: &mut Arena<'_>, a: Dist<T>, sizes: Rows) -> Self {
        let width =
            arena.tuning.factorization_panel_for(arena.place, a.rows.len).min(a.rows.len).min(a.cols.len).max(1);
        Self {
            width,
            panel_qr: PanelQr::reserve(arena, a.rows, width, sizes),
            unmqr: Unmqr::with_width(arena, width, a.rows, a.cols, Accuracy::Componentwise),
            factors: [(); 2].map(|()| arena.block(2 * width, width)),
        }
    }

    /// Overwrites `a` with R and the Householder vectors, and sets the row vector `taus`. `depth` is the lower
    /// bandwidth of `a`: the elements farther below the diagonal must be zero. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, depth: usize, taus: Staged<T>) -> Reflectors<T> {
        let q = Reflectors { v: a.col_range(0..a.rows.len.min(a.cols.len)), taus: taus.device, depth };
        let ahead = |h: &BlockReflector<T>| Ahead::new(h.z.cols.len, self.width, Direction::Forward);
        ctx.look_ahead(
            panels(0..q.v.cols.len, self.width),
            &[0, 1].map(|turn| [self.unmqr.buffers[turn].v, self.factors[turn]]),
            |cols, &buffers| self.factor_panel(ctx, a.row_range(q.rows_of(cols.clone())), cols, q.taus, buffers),
            |h| {
                // With whole columns, W takes no messages, so most of it can overlap the next panel too.
                let formed = if a.rows.procs == 1 { ahead(h).next } else { 0..h.z.cols.len };
                self.unmqr.form_w(ctx, h, Trans::Adjoint, &formed);
                self.unmqr.update(ctx, h, ahead(h).next);
                formed.end..h.z.cols.len
            },
            |h, unformed| {
                self.unmqr.terms_of_w(ctx, h, Trans::Adjoint, unformed);
                self.unmqr.update(ctx, h, ahead(h).rest);
            },
        );
        q
    }

    /// Factors the columns `cols` of `a`, whose first row holds the first diagonal element of those columns. Returns
    /// the block reflector to apply to the trailing matrix. Collective.
    fn factor_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        cols: Range<usize>,
        taus: Block<T>,
        [for_v, for_factors]: [Block<T>; 2],
    ) -> BlockReflector<T> {
        let width = cols.len();
        let a1 = a.col_range(cols.clone());
        let a2 = a.col_range(cols.end..a.cols.len);
        let factors = PanelFactors(for_factors.carve(0, 2 * width, width));
        let v_mc = Dist::within(for_v, a1.rows, Axis::whole(width));

        self.panel_qr.run(ctx, a1, cols.start / self.width, factors).copy_to(ctx, v_mc);
        v_mc.to(a1).only(Band::BELOW).run(ctx);
        Dist::whole(factors.r()).to(a1.row_range(0..width)).only(Band::UPPER).run(ctx);
        ctx.assign(factors.t().diagonal(), taus.col_range(cols));
        BlockReflector { v_mc, t: factors.t(), z: a2 }
    }
}
