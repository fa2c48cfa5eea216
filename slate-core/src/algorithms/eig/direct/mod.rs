//! hetrd: from a full matrix to a tridiagonal one in one stage (Dongarra, Hammarling and Sorensen, J. Comput. Appl.
//! Math. 27, 1989).
//!
//! Within a panel the trailing matrix stays as it is, and stands for `A - V Wᴴ - W Vᴴ`. The device multiplies it by each
//! reflector. The host does the rest, on the rows of the panel that are this rank's.

mod multiply;
mod panel;

use super::tridiagonal::Tridiagonal;
use super::update::{Update, spread};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::scalar::Scalar;
use multiply::Multiplier;
use panel::Panel;

pub(super) struct Reduction<T> {
    multiplier: Multiplier<T>,
    /// This rank's rows of V, which start as the panel's own columns, and of W.
    rows: Staged<T>,
    factors: [Block<T>; 2],
}

impl<T: Scalar> Reduction<T> {
    pub fn take(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.reflectors.min(a.rows.len);
        Self {
            multiplier: Multiplier::take(arena, a),
            rows: arena.staged(a.rows.len.div_ceil(arena.place.count(Span::All)), 2 * width),
            factors: Update::buffers(arena, a, width),
        }
    }

    /// Reduces the lower triangle of `a`. The reflectors take its place below the subdiagonal. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, taus: Staged<T>) -> Tridiagonal {
        let (n, mut found) = (a.rows.len, Vec::new());
        for cols in panels(0..n, ctx.tuning.reflectors) {
            let (rest, width) = (a.sub(cols.start..n, cols.start..n), cols.len());
            let owners = ctx.place().in_pieces(Span::All, rest.rows.len);
            let rows = self.rows.carve(0, owners.local_len(), 2 * width);
            let both = Dist { rows: owners, cols: Axis::whole(2 * width), local: rows.device };
            let (v, w) = (both.col_range(0..width), both.col_range(width..2 * width));

            rest.col_range(0..width).to(v).only(Band::LOWER).run(ctx);
            ctx.read(rows, |_| ());
            Panel::new(owners, rows.host).reduce(ctx, &mut found, |top, x, y, meanwhile| {
                self.multiplier.run(ctx, rest.sub(top..rest.rows.len, top..rest.rows.len), x, y, meanwhile);
            });
            ctx.upload(rows);

            v.to(rest.col_range(0..width)).only(Band::BELOW).run(ctx);
            let update = Update::within(self.factors, a.sub(cols.end..n, cols.end..n), width);
            spread(ctx, v.below(width), update.v());
            spread(ctx, w.below(width), update.w());
            update.apply(ctx, 0..n - cols.end);
        }
        ctx.write(taus, |taus| taus.iter_mut().zip(&found).for_each(|(tau, column)| *tau = column.tau));
        let entries =
            found.iter().map(|column| column.diagonal).chain(found[..n - 1].iter().map(|column| column.below));
        Tridiagonal::of_first_rank(ctx, entries.collect())
    }
}
