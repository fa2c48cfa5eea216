//! hetrd: from a full matrix to a tridiagonal one in one stage (Dongarra, Hammarling and Sorensen, J. Comput. Appl.
//! Math. 27, 1989).
//!
//! Within a panel the trailing matrix stays as it is, and stands for `A - V Wᴴ - W Vᴴ`. The device multiplies it by each
//! reflector. The host does the rest, on the rows of the panel that are this rank's.

mod multiply;
mod panel;

use super::tridiagonal::Tridiagonal;
use super::update::Her2k;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::scalar::Scalar;
use multiply::Multiplier;
use panel::Latrd;

pub(super) struct Hetrd<T> {
    multiplier: Multiplier<T>,
    /// This rank's rows of V, which start as the panel's own columns, and of W.
    rows: Staged<T>,
    factors: [Block<T>; 2],
}

impl<T: Scalar> Hetrd<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.reflectors.min(a.rows.len);
        Self {
            multiplier: Multiplier::reserve(arena, a),
            rows: arena.staged(a.rows.len.div_ceil(arena.place.count(Span::All)), 2 * width),
            factors: Her2k::reserve_buffers(arena, a, width),
        }
    }

    /// Reduces the lower triangle of `a`. The reflectors take its place below the subdiagonal. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, taus: Staged<T>) -> Tridiagonal {
        let n = a.rows.len;
        let mut found = Vec::new();
        for cols in panels(0..n, ctx.tuning.reflectors) {
            let rest = a.sub(cols.start..n, cols.start..n);
            let width = cols.len();
            let owners = ctx.place().in_pieces(Span::All, rest.rows.len);
            let rows = self.rows.carve(0, owners.local_len(), 2 * width);
            let both = Dist { rows: owners, cols: Axis::whole(2 * width), local: rows.device };
            let v = both.col_range(0..width);
            let w = both.col_range(width..2 * width);

            rest.col_range(0..width).to(v).only(Band::LOWER).run(ctx);
            ctx.edit(rows, |rows| {
                Latrd::new(owners, rows).reduce(ctx, &mut found, |top, x, y, meanwhile| {
                    self.multiplier.run(ctx, rest.sub(top..rest.rows.len, top..rest.rows.len), x, y, meanwhile);
                });
            });

            v.to(rest.col_range(0..width)).only(Band::BELOW).run(ctx);
            let her2k = Her2k::within(self.factors, a.sub(cols.end..n, cols.end..n), width);
            her2k.v.set(ctx, v.below(width));
            her2k.w.set(ctx, w.below(width));
            her2k.apply(ctx, 0..n - cols.end);
        }
        ctx.write(taus, |taus| taus.iter_mut().zip(&found).for_each(|(tau, column)| *tau = column.tau));
        let entries =
            found.iter().map(|column| column.diagonal).chain(found[..n - 1].iter().map(|column| column.below));
        Tridiagonal::of_first_rank(ctx, entries.collect())
    }
}
