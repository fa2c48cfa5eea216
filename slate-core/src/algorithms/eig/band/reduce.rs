//! he2hb: reduces a Hermitian matrix to a band (Bischof, Lang and Sun, ACM Trans. Math. Softw. 26, 2000).
//!
//! With `W = A V T - ½ V (Tᴴ Vᴴ A V T)`, a panel's update is `Qᴴ A Q = A - V Wᴴ - W Vᴴ`.

use std::ops::Range;

use super::super::update::{Update, spread};
use super::Blocks;
use crate::algorithms::qr::PanelQr;
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::scalar::{Scalar, real};

pub(in crate::algorithms::eig) struct Reduction<T> {
    b: usize,
    qr: PanelQr<T>,
    /// For this panel and the next.
    factors: [[Block<T>; 2]; 2],
    /// V, A V and W, with each row on one rank.
    shares: [Block<T>; 3],
    /// Vᴴ A V, and Tᴴ times that.
    inner: Staged<T>,
    correction: Block<T>,
}

impl<T: Scalar> Reduction<T> {
    pub fn take(arena: &mut Arena<'_>, b: usize, a: Dist<T>) -> Self {
        let share = arena.place.refine(a.rows).local_len();
        Self {
            b,
            qr: PanelQr::take(arena, a.rows.len, b),
            factors: [(); 2].map(|()| Update::buffers(arena, a, b)),
            shares: [(); 3].map(|()| arena.block(share, b)),
            inner: arena.staged(b, b),
            correction: arena.block(b, b),
        }
    }

    /// Reduces the lower triangle of `a`, and sets the reflectors' factors in the row `taus`.
    pub fn run(&self, ctx: &Context, a: Dist<T>, blocks: Blocks<T>, taus: Block<T>) {
        let (n, ahead) = (a.rows.len, |update: &Update<T>| self.b.min(update.trailing.cols.len));
        ctx.look_ahead(
            blocks.panels(),
            &self.factors,
            |cols, &buffers| (self.factor(ctx, a, blocks, cols.clone(), buffers), cols),
            |(update, cols)| {
                ctx.assign(blocks.t(cols.clone()).diagonal(), taus.col_range(cols.clone()));
                self.form_w(ctx, ctx.place().refine(a.rows).sub(cols.end..n), blocks.t(cols.clone()), *update);
                update.apply(ctx, 0..ahead(update));
            },
            |(update, cols), ()| update.apply(ctx, ahead(update)..n - cols.end),
        );
        for cols in panels(0..n, self.b) {
            a.sub(cols.clone(), cols.clone()).to(Dist::whole(blocks.d(cols))).only(Band::LOWER).run(ctx);
        }
    }

    /// Factors a panel, and starts its update with V.
    fn factor(
        &self,
        ctx: &Context,
        a: Dist<T>,
        blocks: Blocks<T>,
        cols: Range<usize>,
        buffers: [Block<T>; 2],
    ) -> Update<T> {
        let [_, panel, trailing] = a.sub(cols.start..a.rows.len, cols.start..a.rows.len).lower_blocks(self.b);
        let update = Update::within(buffers, trailing, self.b);
        let v = self.qr.run(ctx, panel, cols.start / self.b % ctx.grid().size(), blocks.r_and_t(cols));
        spread(ctx, v, update.v());
        update.v()[0].copy_to(ctx, panel);
        update
    }

    /// Completes the update with W. `share` deals the trailing matrix's rows out to all ranks.
    fn form_w(&self, ctx: &Context, share: Axis, t: Block<T>, update: Update<T>) {
        let (one, zero, trailing) = (T::one(), T::zero(), update.trailing);
        let [v, av, w] = self.shares.map(|buffer| Dist::within(buffer, share, Axis::whole(self.b)));
        let ([v_rows, v_cols], [w_rows, w_cols]) = (update.v(), update.w());

        // Each stored element acts once as itself and once as its mirror image. W's place holds the terms.
        for (a, band, v, terms) in
            [(trailing, Band::LOWER, v_cols, w_rows), (trailing.h(), Band::ABOVE, v_rows, w_cols)]
        {
            let masked = Masked::A(a.mask(band));
            ctx.gemm(Gemm { alpha: one, a: a.local, b: v.local, beta: zero, c: terms.local, masked, normwise: true });
        }
        w_rows.to(av).summed().run(ctx);
        w_cols.to(av).summed().scaled(one, one).run(ctx);

        v_rows.copy_to(ctx, v);
        ctx.product(one, v.local.h(), av.local, zero, self.inner.device);
        ctx.sum_over(Span::All, self.inner);
        ctx.product(one, t.h(), self.inner.device, zero, self.correction);
        ctx.product(real(-0.5), v.local, self.correction, one, av.local);
        ctx.product(one, av.local, t, zero, w.local);
        spread(ctx, w, update.w());
    }
}
