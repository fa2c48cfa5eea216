//! he2hb: reduces a Hermitian matrix to a band (Bischof, Lang and Sun, ACM Trans. Math. Softw. 26, 2000).
//!
//! ```text
//!   | A11     |     (I - V T Vᴴ) [R; 0] = A21          the panel's QR
//!   | A21 A22 |     Y = A22 V                          hemm
//!                   W = (Y - ½ V Tᴴ (Vᴴ Y)) T
//!                   A22 -= V Wᴴ + W Vᴴ                 her2k, which makes it Qᴴ A22 Q
//! ```
//!
//! The last step is [delayed](super::delayed) over several panels.

use std::cell::RefCell;
use std::ops::Range;

use super::super::update::Her2k;
use super::BandFactors;
use super::delayed::Delayed;
use super::form_w::FormW;
use crate::algorithms::qr::{PanelQr, Rows};
use crate::comm::Arrangement;
use crate::context::{Arena, Context};
use crate::dist::{Dist, OtherGrid};
use crate::layout::{Band, Block, Span, panels};
use crate::scalar::Scalar;

/// The workspace of the reduction to bandwidth `b`.
pub(in crate::algorithms::eig) struct He2hb<T> {
    b: usize,
    panel_qr: PanelQr<T>,
    delayed: Delayed<T>,
    form_w: FormW<T>,
    a: Dist<T>,
    /// The stage's own grid, and the copy of A on it.
    copy: Option<(Arrangement, Dist<T>)>,
}

/// A factored panel. Its V and T are computed, and `her2k` has the buffers for its W.
struct BandPanel<T> {
    cols: Range<usize>,
    t: Block<T>,
    her2k: Her2k<T>,
}

impl<T: Scalar> He2hb<T> {
    /// Reserves the workspace for reducing `a` in place, or in a copy on another `grid`.
    pub fn reserve(arena: &mut Arena<'_>, b: usize, a: Dist<T>, grid: Option<Arrangement>) -> Self {
        arena.rearranged(grid, |arena| {
            let [rows, cols] = [Span::Rows, Span::Cols].map(|span| arena.place.cyclic(span, a.rows.len, b));
            let copy = grid.map(|grid| (grid, Dist::reserve(arena, rows, cols)));
            let reduced = copy.map_or(a, |(_, copy)| copy);
            Self {
                b,
                panel_qr: PanelQr::reserve(arena, reduced.rows, b, Rows::Usual),
                delayed: Delayed::reserve(arena, reduced, b),
                form_w: FormW::reserve(arena, reduced.rows, b),
                a,
                copy,
            }
        })
    }

    /// Reduces the lower triangle of A to `band`, and sets the row `taus` to the diagonals of the T factors.
    /// Collective.
    pub fn run(&self, ctx: &Context, band: BandFactors<T>, taus: Block<T>) {
        let Some((arrangement, copy)) = self.copy else { return self.reduce(ctx, self.a, band, taus) };
        let grid = OtherGrid::new(ctx, Some(arrangement));
        ctx.clear(copy.local);
        grid.load(self.a, copy).only(Band::LOWER).run(&grid.ctx);
        self.reduce(&grid.ctx, copy, band, taus);
        grid.store(copy, self.a).only(Band::LOWER).run(ctx);
    }

    /// Reduces `a`, and overwrites it with the reflectors. Collective.
    fn reduce(&self, ctx: &Context, a: Dist<T>, band: BandFactors<T>, taus: Block<T>) {
        let n = a.rows.len;
        let vc = ctx.place().refine(a.rows);
        let delayed = RefCell::new(self.delayed);
        ctx.look_ahead(
            band.panels(),
            &[(); 2],
            |cols, ()| self.factor_panel(ctx, a, band, cols, delayed.borrow().next_panel()),
            |panel| {
                ctx.assign(panel.t.diagonal(), taus.col_range(panel.cols.clone()));
                self.form_w.run(ctx, panel.her2k, panel.t, &delayed.borrow(), vc.sub(panel.cols.end..n));
                delayed.borrow_mut().advance(ctx)
            },
            |_, share| share.apply(ctx),
        );
        // The diagonal blocks are final. Every rank gets a copy.
        for cols in panels(0..n, self.b) {
            let a11 = a.sub(cols.clone(), cols.clone());
            a11.to(Dist::whole(band.d(cols))).only(Band::LOWER).run(ctx);
        }
    }

    /// Computes the QR factorization of A21. V goes to A21 and to `her2k`, and R and T go to `band`. Collective.
    fn factor_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        band: BandFactors<T>,
        cols: Range<usize>,
        her2k: Her2k<T>,
    ) -> BandPanel<T> {
        let a21 = a.below(cols.end).col_range(cols.clone());
        let factors = band.factors(cols.clone());
        her2k.v.set(ctx, self.panel_qr.run(ctx, a21, cols.start / self.b, factors));
        her2k.v.mc.copy_to(ctx, a21);
        BandPanel { cols, t: factors.t(), her2k }
    }
}
