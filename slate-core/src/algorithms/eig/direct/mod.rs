//! hetrd: from a full matrix to a tridiagonal one in one stage (Dongarra, Hammarling and Sorensen, J. Comput. Appl.
//! Math. 27, 1989).
//!
//! Within a panel the trailing matrix A is not updated, and represents `A - V Wᴴ - W Vᴴ` implicitly. The device
//! multiplies A by each reflector, and the host does the rest of the panel's work.

mod larfg;
mod multiply;
mod panel;

use super::tridiagonal::Tridiagonal;
use super::update::{Her2k, Spread};
use crate::comm::{NO_WORK, NodeShape};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;
use multiply::Multiplier;
use panel::Latrd;

pub(super) struct Hetrd<T> {
    width: usize,
    /// Whether the reduction [works on the adjoint](transposes_grid).
    is_adjoint: bool,
    multiplier: Multiplier<T>,
    /// The buffer for V and W, side by side. V starts as a copy of the panel's columns.
    vw: Staged<T>,
    /// The buffer for a second copy of V, distributed like the matrix's columns.
    v_by_cols: Staged<T>,
    factors: [Block<T>; 2],
}

/// Whether the reduction works on the adjoint of A, and so on the transposed grid. The longer side of the grid should
/// share the panel's work and messages. On a square grid, the ranks that share a panel's rows should share a node.
pub(super) fn transposes_grid([rows, cols]: [Axis; 2], nodes: NodeShape) -> bool {
    rows.procs < cols.procs || (rows.procs == cols.procs && nodes.along(rows.span) > nodes.along(cols.span))
}

/// Returns the lower triangle `a` or its adjoint, together with the triangle that is stored in that view. Both views
/// describe the same Hermitian matrix.
fn oriented<T: Scalar>(a: Dist<T>, is_adjoint: bool) -> (Dist<T>, Band) {
    if is_adjoint { (a.h(), Band::UPPER) } else { (a, Band::LOWER) }
}

impl<T: Scalar> Hetrd<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let width = arena.tuning.hetrd_panel_for(arena.place, a.rows.len).min(a.rows.len);
        let is_adjoint = transposes_grid([a.rows, a.cols], arena.node_shape);
        let local = oriented(a, is_adjoint).0.local;
        // `Latrd::gather_w` gathers a process row's part of W in a temporary vector on the heap.
        arena.add_heap_headroom(local.rows() * width * size_of::<T>());
        Self {
            width,
            is_adjoint,
            multiplier: Multiplier::reserve(arena, a),
            vw: arena.staged(local.rows(), 2 * width),
            v_by_cols: arena.staged(local.cols(), width),
            factors: Her2k::reserve_buffers(arena, a, width),
        }
    }

    /// Reduces the lower triangle of `a`, and overwrites it below the diagonal with the reflectors. Collective.
    pub fn run(&self, ctx: &Context, a: Dist<T>, taus: Staged<T>) -> Tridiagonal {
        let n = a.rows.len;
        let mut results = Vec::new();
        for cols in panels(0..n, self.width) {
            ctx.checkpoint();
            let width = cols.len();
            let panel = a.sub(cols.start..n, cols.clone());
            let (rest, triangle) = oriented(a.sub(cols.start..n, cols.start..n), self.is_adjoint);
            let vw = self.vw.carve(0, rest.local.rows(), 2 * width);
            let v_by_cols = self.v_by_cols.carve(0, rest.local.cols(), width);
            let both = Dist::within(vw.device, rest.rows, Axis::whole(2 * width));
            let v = both.col_range(0..width);
            let w = both.col_range(width..2 * width);

            panel.to(v).only(Band::LOWER).run(ctx);
            ctx.edit(vw, |vw| {
                let (v, w) = vw.split_at_col(width);
                ctx.borrow(v_by_cols.host, |v_mr| {
                    Latrd { a: rest, triangle, v, w, v_mr }.reduce(ctx, &self.multiplier, &mut results)
                });
            });
            ctx.upload(v_by_cols);

            let v_by_cols = Dist::within(v_by_cols.device, rest.cols, v.cols);
            let v =
                if triangle == Band::LOWER { Spread { mc: v, mr: v_by_cols } } else { Spread { mc: v_by_cols, mr: v } };
            v.mc.to(panel).only(Band::BELOW).run(ctx);
            let her2k = Her2k::within(self.factors, a.sub(cols.end..n, cols.end..n), width);
            v.mc.below(width).copy_to(ctx, her2k.v.mc);
            v.mr.below(width).copy_to(ctx, her2k.v.mr);
            w.below(width).copy_to(ctx, her2k.w.mc);
            w.below(width).copy_to(ctx, her2k.w.mr);
            her2k.apply(ctx, 0..n - cols.end);
        }
        ctx.write(taus, |taus| taus.iter_mut().zip(&results).for_each(|(tau, column)| *tau = column.tau));
        let mut entries = Vec::from_iter(results.iter().map(|column| column.diagonal));
        ctx.comm(oriented(a, self.is_adjoint).0.rows.span).sum(&mut entries, NO_WORK);
        entries.extend(results[..n - 1].iter().map(|column| column.below));
        Tridiagonal::of_first_rank(ctx, entries)
    }
}
