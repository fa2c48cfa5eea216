//! hetrd: from a full matrix to a tridiagonal one in one stage (Dongarra, Hammarling and Sorensen, J. Comput. Appl.
//! Math. 27, 1989).
//!
//! Within a panel the trailing matrix stays as it is, and stands for `A - V Wᴴ - W Vᴴ`. The device multiplies it by each
//! reflector. The host does the rest.

mod larfg;
mod multiply;
mod panel;

use super::tridiagonal::Tridiagonal;
use super::update::{Her2k, Spread};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;
use multiply::Multiplier;
use panel::Latrd;

pub(super) struct Hetrd<T> {
    width: usize,
    multiplier: Multiplier<T>,
    /// For V, which starts as the panel's own columns, beside W.
    vw: Staged<T>,
    /// For V by the other axis.
    turned_v: Staged<T>,
    factors: [Block<T>; 2],
}

/// The Hermitian matrix of the lower triangle `a`, as one whose rows have no fewer owners than its columns, and its stored triangle.
/// So the panel's work and messages are shared by the longer side of the grid.
fn upright<T: Scalar>(a: Dist<T>) -> (Dist<T>, Band) {
    if a.rows.procs >= a.cols.procs { (a, Band::LOWER) } else { (a.h(), Band::UPPER) }
}

impl<T: Scalar> Hetrd<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.reflectors_for(arena.place, a.rows.len).min(a.rows.len);
        let local = upright(a).0.local;
        // A process row's W is gathered there.
        arena.leave_room_on_heap(local.rows() * width * size_of::<T>());
        Self {
            width,
            multiplier: Multiplier::reserve(arena, a),
            vw: arena.staged(local.rows(), 2 * width),
            turned_v: arena.staged(local.cols(), width),
            factors: Her2k::reserve_buffers(arena, a, width),
        }
    }

    /// Reduces the lower triangle of `a`. The reflectors take its place below the subdiagonal. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, taus: Staged<T>) -> Tridiagonal {
        let n = a.rows.len;
        let mut found = Vec::new();
        for cols in panels(0..n, self.width) {
            let width = cols.len();
            let panel = a.sub(cols.start..n, cols.clone());
            let (rest, triangle) = upright(a.sub(cols.start..n, cols.start..n));
            let vw = self.vw.carve(0, rest.local.rows(), 2 * width);
            let turned_v = self.turned_v.carve(0, rest.local.cols(), width);
            let both = Dist::within(vw.device, rest.rows, Axis::whole(2 * width));
            let v = both.col_range(0..width);
            let w = both.col_range(width..2 * width);

            panel.to(v).only(Band::LOWER).run(ctx);
            ctx.edit(vw, |vw| {
                let (v, w) = vw.split_at_col(width);
                ctx.borrow(turned_v.host, |v_mr| {
                    Latrd { a: rest, triangle, v, w, v_mr }.reduce(ctx, &self.multiplier, &mut found)
                });
            });
            ctx.upload(turned_v);

            let turned_v = Dist::within(turned_v.device, rest.cols, v.cols);
            let v =
                if triangle == Band::LOWER { Spread { mc: v, mr: turned_v } } else { Spread { mc: turned_v, mr: v } };
            v.mc.to(panel).only(Band::BELOW).run(ctx);
            let her2k = Her2k::within(self.factors, a.sub(cols.end..n, cols.end..n), width);
            v.mc.below(width).copy_to(ctx, her2k.v.mc);
            v.mr.below(width).copy_to(ctx, her2k.v.mr);
            w.below(width).copy_to(ctx, her2k.w.mc);
            w.below(width).copy_to(ctx, her2k.w.mr);
            her2k.apply(ctx, 0..n - cols.end);
        }
        ctx.write(taus, |taus| taus.iter_mut().zip(&found).for_each(|(tau, column)| *tau = column.tau));
        let mut entries = Vec::from_iter(found.iter().map(|column| column.diagonal));
        ctx.comm(upright(a).0.rows.span).sum(&mut entries, |messages| messages.wait());
        entries.extend(found[..n - 1].iter().map(|column| column.below));
        Tridiagonal::of_first_rank(ctx, entries)
    }
}
