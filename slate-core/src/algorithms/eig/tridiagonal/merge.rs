//! One merge of divide and conquer: from the eigenpairs of two halves to those of the whole.
//!
//! With the halves' vectors in `Q = diag(Q₁, Q₂)`, the whole is `Q (D + rho z zᵀ) Qᵀ`. Its vectors are Q U, and
//! U is never stored: each rank generates the panel that it is about to use.

use std::ops::Range;

use super::deflate::{Deflation, Support, deflate};
use super::tear::Tear;
use super::{secular, tabulate};
use crate::context::{Arena, Context, Staged};
use crate::device::{Op, Rotation};
use crate::dist::Dist;
use crate::layout::{Axis, Block, panels};
use crate::scalar::{Scalar, epsilon, equilibrating_factor};

pub(super) struct Merger<R> {
    width: usize,
    z: Staged<R>,
    /// The arguments of [`Op::SecularVectors`].
    poles: Staged<f64>,
    roots: Staged<f64>,
    q_panels: [Block<R>; 2],
    u_panel: Block<R>,
}

/// Two solved halves.
pub(super) struct Halves<'a, R> {
    /// Their vectors. What lies outside the two diagonal blocks is undefined.
    pub q: Dist<R>,
    /// The value of each column.
    pub values: &'a mut [f64],
    /// The order of the first.
    pub top: usize,
    pub tear: Tear,
    pub floor: f64,
}

impl<R: Scalar> Merger<R> {
    /// Buffers for merges within a matrix like `q`.
    pub fn reserve(arena: &mut Arena<'_>, q: Dist<R>) -> Self {
        let (n, width) = (q.rows.len, arena.tuning.panel.min(q.rows.len).max(2));
        Self {
            width,
            z: arena.staged(1, n),
            poles: arena.staged(n, 2),
            roots: arena.staged(q.local.cols(), 3),
            q_panels: [(); 2].map(|()| arena.block(q.local.rows(), width)),
            u_panel: arena.block(width, q.local.cols()),
        }
    }

    /// Leaves the `wanted` eigenpairs, in no order, at the start of the halves' `values` and in the first columns
    /// of `merged`. Collective over the ranks that share the matrices.
    pub fn run(&self, ctx: &Context, halves: Halves<'_, R>, wanted: Range<usize>, merged: Dist<R>) {
        let (mut z, span) = (self.coupling_vector(ctx, &halves), merged.span());
        let Halves { q, values, top, tear, floor } = halves;
        let (n, rho) = (values.len(), tear.rho());
        let Deflation { rotations, kept, mut deflated, norm } =
            deflate(values, &mut z, rho, top, floor, epsilon::<R>());
        ctx.clear(q.sub(0..top, top..n).local);
        ctx.clear(q.sub(top..n, 0..top).local);
        self.rotate(ctx, q, &rotations);

        let k = kept.len();
        // The secular equation is solved at the scale of 1.
        let factor = equilibrating_factor::<f64>(norm);
        let poles: Vec<f64> = kept.iter().map(|&(i, _)| values[i] * factor).collect();
        let weights: Vec<f64> = kept.iter().map(|&(i, _)| rho * factor * z[i] * z[i]).collect();
        let roots = tabulate(ctx, span, k, 4 * k, |j| secular::root(&poles, &weights, j));
        let exact = tabulate(ctx, span, k, k, |i| [secular::exact_weight(&poles, &roots, i).copysign(z[kept[i].0])])
            .into_flattened();

        let root_values: Vec<f64> = roots.iter().map(|[origin, offset]| (origin + offset) / factor).collect();
        let selected = select(&root_values, &mut deflated, values, wanted);
        let roots = &roots[selected.clone()];
        let scales = tabulate(ctx, span, roots.len(), k, |j| [1.0 / secular::vector_norm(&poles, &exact, roots[j])]);
        let rotated = merged.col_range(0..roots.len());
        let local_roots = self.roots.carve(0, rotated.local.cols(), 3);
        write_columns(ctx, local_roots, rotated.cols.owned().map(|j| [roots[j][0], roots[j][1], scales[j][0]]));

        // In the order of their support, the columns that reach each half are adjacent.
        let mut order: Vec<usize> = (0..k).collect();
        order.sort_by_key(|&i| (kept[i].1, kept[i].0));
        let (columns, ordered_poles) =
            (order.iter().map(|&i| kept[i].0).collect::<Vec<_>>(), self.poles.carve(0, k, 2));
        write_columns(ctx, ordered_poles, order.iter().map(|&i| [poles[i], exact[i]]));
        let start_of = |support: Support| order.partition_point(|&i| kept[i].1 < support);
        for (rows, reach) in [(0..top, 0..start_of(Support::Bottom)), (top..n, start_of(Support::Both)..k)] {
            let u = [ordered_poles.device.row_range(reach.clone()), local_roots.device];
            self.multiply(ctx, q.row_range(rows.clone()), &columns[reach], u, rotated.row_range(rows));
        }
        q.to(merged.col_range(roots.len()..roots.len() + deflated.len())).picking(&deflated).run(ctx);

        let new: Vec<f64> = root_values[selected].iter().copied().chain(deflated.iter().map(|&i| values[i])).collect();
        values[..new.len()].copy_from_slice(&new);
    }

    /// z: the last row of Q₁ and the first of Q₂, weighted as the tear has them.
    fn coupling_vector(&self, ctx: &Context, &Halves { q, top, tear, .. }: &Halves<'_, R>) -> Vec<f64> {
        let n = q.rows.len;
        let [of_top, of_bottom] = tear.vector();
        let z = self.z.carve(0, 1, n);
        for (row, cols) in [(top - 1, 0..top), (top, top..n)] {
            q.sub(row..row + 1, cols.clone()).copy_to(ctx, Dist::whole(z.device.col_range(cols)));
        }
        ctx.read(z, |z| {
            z.iter().enumerate().map(|(i, x)| x.parts().0 * if i < top { of_top } else { of_bottom }).collect()
        })
    }

    /// Rotates pairs of columns, a panel at a time, on every rank that has a part of their rows.
    fn rotate(&self, ctx: &Context, q: Dist<R>, rotations: &[Rotation]) {
        for rotations in rotations.chunks(self.width / 2) {
            let mut columns: Vec<usize> = rotations.iter().flat_map(|rotation| [rotation.x, rotation.y]).collect();
            columns.sort_unstable();
            columns.dedup();
            let panel = Dist::within(self.q_panels[0], q.rows, Axis::whole(columns.len()));
            q.to(panel).picking(&columns).run(ctx);
            if !panel.local.is_empty() {
                let at = |column: usize| columns.partition_point(|&other| other < column);
                let rotations = rotations.iter().map(|&old| Rotation { x: at(old.x), y: at(old.y), ..old }).collect();
                ctx.submit(Op::Rotate { a: panel.local, rotations });
            }
            panel.to(q).placing(&columns).run(ctx);
        }
    }

    /// `product = q[:, columns] U`, for the U of some poles and roots.
    fn multiply(
        &self,
        ctx: &Context,
        q: Dist<R>,
        columns: &[usize],
        [poles, roots]: [Block<f64>; 2],
        product: Dist<R>,
    ) {
        if columns.is_empty() || product.cols.len == 0 {
            return ctx.clear(product.local);
        }
        let fetch = |inner: Range<usize>, &buffer: &Block<R>| {
            let panel = Dist::within(buffer, product.rows, Axis::whole(inner.len()));
            q.to(panel).picking(&columns[inner.clone()]).run(ctx);
            (panel.local, inner)
        };
        ctx.pipeline(panels(0..columns.len(), self.width), &self.q_panels, fetch, |(panel, inner)| {
            if !product.local.is_empty() {
                let u = self.u_panel.carve(0, inner.len(), roots.rows());
                ctx.submit(Op::SecularVectors { poles: poles.row_range(inner.clone()), roots, u });
                ctx.gemm3m(R::one(), *panel, u, if inner.start == 0 { R::zero() } else { R::one() }, product.local);
            }
        });
    }
}

/// Of the roots and the deflated columns together, keeps those whose place in ascending order is `wanted`, and
/// returns those roots.
fn select(roots: &[f64], deflated: &mut Vec<usize>, values: &[f64], wanted: Range<usize>) -> Range<usize> {
    deflated.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    let place = |j: usize| j + deflated.partition_point(|&i| values[i] < roots[j]);
    let [first, end] =
        [wanted.start, wanted.end].map(|limit| (0..roots.len()).take_while(|&j| place(j) < limit).count());
    *deflated = deflated[wanted.start - first..wanted.end - end].to_vec();
    // In the order of storage, neighbouring columns move together.
    deflated.sort_unstable();
    first..end
}

/// Fills a block of `N` columns, row by row.
fn write_columns<const N: usize>(ctx: &Context, block: Staged<f64>, rows: impl Iterator<Item = [f64; N]>) {
    ctx.write(block, |elements| {
        for (i, row) in rows.enumerate() {
            (0..N).for_each(|j| elements[i + j * block.host.rows()] = row[j]);
        }
    });
}
