//! Householder QR, right-looking and with lookahead.

use std::ops::Range;

use super::reflect::Panel;
use super::{PanelQr, Reflect, Reflectors};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms) struct Qr<T> {
    width: usize,
    panel: PanelQr<T>,
    reflect: Reflect<T>,
    r_and_t: [Block<T>; 2],
}

impl<T: Scalar> Qr<T> {
    /// For `a`, or its first rows.
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.factored_panel().min(a.rows.len).min(a.cols.len).max(1);
        Self {
            width,
            panel: PanelQr::take(arena, a.rows.len, width),
            reflect: Reflect::with_width(arena, width, a.rows, a.cols, false),
            r_and_t: [(); 2].map(|()| arena.block(2 * width, width)),
        }
    }

    /// Overwrites `a` with R and the reflectors, and sets the row `taus`. `a` is zero from `depth` rows below its
    /// diagonal on. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, depth: usize, taus: Staged<T>) -> Reflectors<T> {
        let (q, count) = (Reflectors { v: a, taus: taus.device, depth }, a.rows.len.min(a.cols.len));
        let update = |&(panel, right): &(Panel<T>, Dist<T>), weights: Block<T>, is_next: bool| {
            let next = self.width.min(right.cols.len);
            let cols = if is_next { 0..next } else { next..right.cols.len };
            let weights = weights.col_range(right.cols.local(cols.clone()));
            self.reflect.subtract(ctx, panel, weights, right.col_range(cols).local);
        };
        ctx.look_ahead(
            panels(0..count, self.width),
            &[0, 1],
            |cols, &turn| {
                (self.factor(ctx, q, turn, cols.clone()), a.sub(q.rows_of(cols.clone()), cols.end..a.cols.len))
            },
            |step| {
                let weights = self.reflect.weigh(ctx, step.0, true, step.1);
                update(step, weights, true);
                weights
            },
            |step, &weights| update(step, weights, false),
        );
        Reflectors { v: a.col_range(0..count), ..q }
    }

    fn factor(&self, ctx: &Context, q: Reflectors<T>, turn: usize, cols: Range<usize>) -> Panel<T> {
        let (width, panel) = (cols.len(), q.v.sub(q.rows_of(cols.clone()), cols.clone()));
        let (r_and_t, v) = (
            self.r_and_t[turn].carve(0, 2 * width, width),
            Dist::within(self.reflect.buffers[turn][0], panel.rows, Axis::whole(width)),
        );
        let [r, t] = [0, width].map(|top| r_and_t.row_range(top..top + width));
        self.panel.run(ctx, panel, cols.start / self.width % ctx.grid().size(), r_and_t).copy_to(ctx, v);
        v.to(panel).only(Band::BELOW).run(ctx);
        Dist::whole(r).to(panel.row_range(0..width)).only(Band::UPPER).run(ctx);
        ctx.assign(t.diagonal(), q.taus.col_range(cols));
        Panel { v, t }
    }
}
