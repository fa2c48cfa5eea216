//! he2hb: reduces a Hermitian matrix to a band (Bischof, Lang and Sun, ACM Trans. Math. Softw. 26, 2000).
//!
//! ```text
//!   | A11     |     (I - V T Vᴴ) [R; 0] = A21          the panel's QR
//!   | A21 A22 |     Y = A22 V                          hemm
//!                   W = (Y - ½ V Tᴴ (Vᴴ Y)) T
//!                   A22 -= V Wᴴ + W Vᴴ                 her2k, which makes it Qᴴ A22 Q
//! ```

use std::ops::Range;

use super::super::update::Her2k;
use super::BandFactors;
use super::form_w::{FormW, Stored};
use crate::algorithms::qr::{PanelQr, Rows};
use crate::comm::Arrangement;
use crate::context::{Arena, Context};
use crate::dist::{Dist, OtherGrid};
use crate::layout::{Ahead, Band, Block, Direction, Span, panels};
use crate::scalar::Scalar;

/// The workspace of the reduction to bandwidth `b`.
pub(in crate::algorithms::eig) struct He2hb<T> {
    b: usize,
    panel_qr: PanelQr<T>,
    /// Two sets of her2k buffers, for the current panel and the lookahead panel.
    buffers: [[Block<T>; 2]; 2],
    form_w: FormW<T>,
    /// The stage's own grid, and the copy of A on it.
    copy: Option<(Arrangement, Dist<T>)>,
}

/// The trailing matrix that is left to reduce, and which of its triangles are stored.
#[derive(Clone, Copy)]
struct Trailing<T> {
    /// A matrix of the full order n, whose trailing part holds the data.
    a: Dist<T>,
    stored: Stored,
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
            let a = copy.map_or(a, |(_, copy)| copy);
            Self {
                b,
                panel_qr: PanelQr::reserve(arena, a.rows, b, Rows::Usual),
                buffers: [(); 2].map(|()| Her2k::reserve_buffers(arena, a, b)),
                form_w: FormW::reserve(arena, a.rows, b),
                copy,
            }
        })
    }

    /// Reduces the lower triangle of `a` to `band`, and sets the row `taus` to the diagonals of the T factors.
    /// Collective.
    ///
    /// `spare` is an optional matrix of the same order, neither transposed nor conjugated. On a single rank it may be
    /// overwritten with both triangles of the trailing matrix.
    pub fn run(&self, ctx: &Context, a: Dist<T>, band: BandFactors<T>, taus: Block<T>, spare: Option<Dist<T>>) {
        let n = a.rows.len;
        if let Some((arrangement, copy)) = self.copy {
            let grid = OtherGrid::new(ctx, Some(arrangement));
            ctx.clear(copy.local);
            grid.load(a, copy).only(Band::LOWER).run(&grid.ctx);
            self.reduce(&grid.ctx, Trailing { a: copy, stored: Stored::LowerTriangle }, 0..n, copy, band, taus);
            return grid.store(copy, a).only(Band::LOWER).run(ctx);
        }
        let spare = spare.filter(|_| ctx.grid().size() == 1);
        let mirrored = if spare.is_some() { ctx.tuning.both_triangles_order } else { 0 };
        let start = n.saturating_sub(mirrored).next_multiple_of(self.b).min(n);
        self.reduce(ctx, Trailing { a, stored: Stored::LowerTriangle }, 0..start, a, band, taus);
        if let Some(spare) = spare.filter(|_| start < n) {
            let [lower, both] = [a, spare].map(|x| x.sub(start..n, start..n));
            lower.to(both).only(Band::LOWER).run(ctx);
            lower.h().to(both).only(Band::ABOVE).run(ctx);
            self.reduce(ctx, Trailing { a: spare, stored: Stored::BothTriangles }, start..n, a, band, taus);
        }
    }

    /// Reduces the panels that start in `columns`, and stores their reflectors in `v`. Collective.
    fn reduce(
        &self,
        ctx: &Context,
        trailing: Trailing<T>,
        columns: Range<usize>,
        v: Dist<T>,
        band: BandFactors<T>,
        taus: Block<T>,
    ) {
        let Trailing { a, stored } = trailing;
        let n = a.rows.len;
        let vc = ctx.place().refine(a.rows);
        let ahead = |panel: &BandPanel<T>| Ahead::new(n - panel.cols.end, self.b, Direction::Forward);
        let update = |panel: &BandPanel<T>, cols: Range<usize>| match stored {
            Stored::LowerTriangle => panel.her2k.apply(ctx, cols),
            Stored::BothTriangles => panel.her2k.apply_to_both_triangles(ctx, cols),
        };
        ctx.look_ahead(
            band.panels().filter(|cols| columns.contains(&cols.start)),
            &self.buffers,
            |cols, &buffers| {
                let panel = self.factor_panel(ctx, a, band, cols.clone(), buffers);
                panel.her2k.v.mc.copy_to(ctx, v.sub(cols.end..n, cols));
                panel
            },
            |panel| {
                ctx.assign(panel.t.diagonal(), taus.col_range(panel.cols.clone()));
                self.form_w.run(ctx, panel.her2k, panel.t, stored, vc.sub(panel.cols.end..n));
                update(panel, ahead(panel).next);
            },
            |panel, ()| update(panel, ahead(panel).rest),
        );
        // The diagonal blocks are final. Every rank gets a copy.
        for cols in panels(columns, self.b) {
            let a11 = a.sub(cols.clone(), cols.clone());
            a11.to(Dist::whole(band.d(cols))).only(Band::LOWER).run(ctx);
        }
    }

    /// Computes the QR factorization of A21, and stores its R and T in `band`. Collective.
    fn factor_panel(
        &self,
        ctx: &Context,
        a: Dist<T>,
        band: BandFactors<T>,
        cols: Range<usize>,
        buffers: [Block<T>; 2],
    ) -> BandPanel<T> {
        let [_, a21, a22] = a.sub(cols.start..a.rows.len, cols.start..a.rows.len).lower_blocks(self.b);
        let factors = band.factors(cols.clone());
        let her2k = Her2k::within(buffers, a22, self.b);
        her2k.v.set(ctx, self.panel_qr.run(ctx, a21, cols.start / self.b, factors));
        BandPanel { cols, t: factors.t(), her2k }
    }
}
