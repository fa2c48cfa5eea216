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
use crate::algorithms::qr::{PanelQr, Rows};
use crate::context::{Arena, Context, Staged};
use crate::device::{Accuracy, Gemm, Masked};
use crate::dist::Dist;
use crate::layout::{Ahead, Axis, Band, Block, Direction, Span, panels};
use crate::scalar::{Scalar, real};

/// The workspace of the reduction to bandwidth `b`.
pub(in crate::algorithms::eig) struct He2hb<T> {
    b: usize,
    panel_qr: PanelQr<T>,
    /// Two sets of her2k buffers, for the current panel and the lookahead panel.
    buffers: [[Block<T>; 2]; 2],
    /// Buffers for V, Y and W in the VC distribution, where each row is on exactly one rank.
    vc_buffers: [Block<T>; 3],
    /// `Vᴴ Y`.
    inner: Staged<T>,
    /// `Tᴴ Vᴴ Y`.
    correction: Block<T>,
}

/// The trailing matrix that is left to reduce, and which of its triangles are stored.
#[derive(Clone, Copy)]
struct Trailing<T> {
    /// A matrix of the full order n, whose trailing part holds the data.
    a: Dist<T>,
    stored: Stored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stored {
    LowerTriangle,
    /// Used only on a single rank. The two triangles differ by rounding errors, which no update amplifies.
    BothTriangles,
}

/// A factored panel. Its V and T are computed, and `her2k` has the buffers for its W.
struct BandPanel<T> {
    cols: Range<usize>,
    t: Block<T>,
    her2k: Her2k<T>,
}

impl<T: Scalar> He2hb<T> {
    pub fn reserve(arena: &mut Arena<'_>, b: usize, a: Dist<T>) -> Self {
        let vc = arena.place.refine(a.rows);
        Self {
            b,
            panel_qr: PanelQr::reserve(arena, a.rows, b, Rows::Usual),
            buffers: [(); 2].map(|()| Her2k::reserve_buffers(arena, a, b)),
            vc_buffers: [(); 3].map(|()| arena.block(vc.local_len(), b)),
            inner: arena.staged(b, b),
            correction: arena.block(b, b),
        }
    }

    /// Reduces the lower triangle of `a` to `band`, and sets the row `taus` to the diagonals of the T factors.
    /// Collective.
    ///
    /// `spare` is an optional matrix of the same order, neither transposed nor conjugated. On a single rank it may be
    /// overwritten with both triangles of the trailing matrix.
    pub fn run(&self, ctx: &Context, a: Dist<T>, band: BandFactors<T>, taus: Block<T>, spare: Option<Dist<T>>) {
        let n = a.rows.len;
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
                self.form_w(ctx, panel, stored, vc.sub(panel.cols.end..n));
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

    /// Computes the panel's W. The axis `vc` distributes the rows of A22 over all ranks. Collective.
    fn form_w(&self, ctx: &Context, &BandPanel { t, her2k, .. }: &BandPanel<T>, stored: Stored, vc: Axis) {
        let [v_vc, y_vc, w_vc] = self.vc_buffers.map(|buffer| Dist::within(buffer, vc, Axis::whole(self.b)));
        match stored {
            Stored::LowerTriangle => hemm(ctx, her2k, y_vc),
            Stored::BothTriangles => {
                ctx.gemm3m(T::one(), her2k.trailing().local, her2k.v.mr.local, T::zero(), y_vc.local)
            }
        }

        her2k.v.mc.copy_to(ctx, v_vc);
        ctx.gemm3m(T::one(), v_vc.local.h(), y_vc.local, T::zero(), self.inner.device);
        ctx.sum_over(Span::All, self.inner);
        ctx.gemm3m(T::one(), t.h(), self.inner.device, T::zero(), self.correction);
        ctx.gemm3m(real(-0.5), v_vc.local, self.correction, T::one(), y_vc.local);
        ctx.gemm3m(T::one(), y_vc.local, t, T::zero(), w_vc.local);
        her2k.w.set(ctx, w_vc);
    }
}

/// Computes `y = A22 V` from the lower triangle of A22. Each rank forms two partial products, one with the stored
/// triangle and one with its adjoint. The buffers for W hold them until they are summed. Collective.
fn hemm<T: Scalar>(ctx: &Context, her2k: Her2k<T>, y: Dist<T>) {
    let local_terms = |a: Dist<T>, band: Band, v: Dist<T>, terms: Dist<T>| {
        let gemm = Gemm::new(T::one(), a.local, v.local, T::zero(), terms.local);
        ctx.multiply(Gemm { masked: Masked::A(a.mask(band)), accuracy: Accuracy::Normwise, ..gemm });
    };
    let a22 = her2k.trailing();
    let terms = her2k.w;
    local_terms(a22, Band::LOWER, her2k.v.mr, terms.mc);
    ctx.overlap(|| local_terms(a22.h(), Band::ABOVE, her2k.v.mc, terms.mr), || terms.mc.to(y).summed().run(ctx));
    terms.mr.to(y).summed().added().run(ctx);
}
