//! he2hb: reduces a Hermitian matrix to a band (Bischof, Lang and Sun, ACM Trans. Math. Softw. 26, 2000).
//!
//! With `W = A V T - ½ V (Tᴴ Vᴴ A V T)`, a panel's update is `Qᴴ A Q = A - V Wᴴ - W Vᴴ`.

use std::ops::Range;

use super::Blocks;
use super::panel::PanelQr;
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::scalar::{Scalar, real};

pub(in crate::algorithms::eig) struct Reduction<T> {
    b: usize,
    qr: PanelQr<T>,
    /// Two of each, for this panel and the next.
    along_rows: [Block<T>; 2],
    along_cols: [Block<T>; 2],
    /// V, A V and W, with each row on one rank.
    shares: [Block<T>; 3],
    /// Vᴴ A V, and Tᴴ times that.
    inner: Staged<T>,
    correction: Block<T>,
}

/// The two factors of an update `[V W] [W V]ᴴ`, laid out as the trailing matrix's rows and its columns.
#[derive(Clone, Copy)]
struct Update<T> {
    left: Dist<T>,
    right: Dist<T>,
}

impl<T: Scalar> Update<T> {
    fn v(self) -> [Dist<T>; 2] {
        let b = self.left.cols.len / 2;
        [self.left.col_range(0..b), self.right.col_range(b..2 * b)]
    }

    fn w(self) -> [Dist<T>; 2] {
        let b = self.left.cols.len / 2;
        [self.left.col_range(b..2 * b), self.right.col_range(0..b)]
    }

    /// Updates some columns of the lower triangle.
    fn apply(self, ctx: &Context, trailing: Dist<T>, cols: Range<usize>) {
        let c = trailing.below(cols.start).col_range(cols.clone());
        let (a, b) = (self.left.below(cols.start).local, self.right.row_range(cols).local.h());
        let masked = Masked::C(c.mask(Band::LOWER));
        ctx.gemm(Gemm { alpha: -T::one(), a, b, beta: T::one(), c: c.local, masked, normwise: true });
    }
}

impl<T: Scalar> Reduction<T> {
    pub fn take(arena: &mut Arena<'_>, b: usize, a: Dist<T>) -> Self {
        let share = arena.place.refine(a.rows).local_len();
        Self {
            b,
            qr: PanelQr::take(arena, a.rows.len, b),
            along_rows: [(); 2].map(|()| arena.block(a.local.rows(), 2 * b)),
            along_cols: [(); 2].map(|()| arena.block(a.local.cols(), 2 * b)),
            shares: [(); 3].map(|()| arena.block(share, b)),
            inner: arena.staged(b, b),
            correction: arena.block(b, b),
        }
    }

    /// Reduces the lower triangle of `a`.
    pub fn run(&self, ctx: &Context, a: Dist<T>, blocks: Blocks<T>) {
        let n = a.rows.len;
        let mut remaining = blocks.panels();
        let mut factor_next = || remaining.next().map(|cols| (self.factor(ctx, a, blocks, cols.clone()), cols));
        let mut next = factor_next();
        while let Some((update, cols)) = next.take() {
            let trailing = a.sub(cols.end..n, cols.end..n);
            let ahead = self.b.min(n - cols.end);
            self.form_w(ctx, trailing, ctx.place().refine(a.rows).sub(cols.end..n), blocks.t(cols.clone()), update);
            update.apply(ctx, trailing, 0..ahead);
            ctx.overlap(|| update.apply(ctx, trailing, ahead..n - cols.end), || next = factor_next());
        }
        for cols in panels(0..n, self.b) {
            a.sub(cols.clone(), cols.clone()).to(Dist::whole(blocks.d(cols))).only(Band::LOWER).run(ctx);
        }
    }

    /// Factors a panel, and starts its update with V.
    fn factor(&self, ctx: &Context, a: Dist<T>, blocks: Blocks<T>, cols: Range<usize>) -> Update<T> {
        let (index, rows) = (cols.start / self.b, cols.end..a.rows.len);
        let half = |buffers: [Block<T>; 2], axis: Axis| {
            Dist::within(buffers[index % 2], axis.sub(rows.clone()), Axis::whole(2 * self.b))
        };
        let update = Update { left: half(self.along_rows, a.rows), right: half(self.along_cols, a.cols) };
        let panel = a.sub(rows.clone(), cols.clone());

        let v = self.qr.run(ctx, panel, index % ctx.grid().size(), blocks.r_and_t(cols));
        spread(ctx, v, update.v());
        update.v()[0].copy_to(ctx, panel);
        update
    }

    /// Completes the update with W. `share` deals the trailing matrix's rows out to all ranks.
    fn form_w(&self, ctx: &Context, trailing: Dist<T>, share: Axis, t: Block<T>, update: Update<T>) {
        let (one, zero) = (T::one(), T::zero());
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

/// Lays a tall matrix out as the trailing matrix's rows are, and as its columns are.
fn spread<T: Scalar>(ctx: &Context, from: Dist<T>, [as_rows, as_cols]: [Dist<T>; 2]) {
    from.copy_to(ctx, as_rows);
    as_rows.copy_to(ctx, as_cols);
}
