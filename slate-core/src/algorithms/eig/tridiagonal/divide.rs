//! stedc: divide and conquer (Cuppen, Numer. Math. 36, 1981).
//!
//! The matrix is halved, level by level, down to leaves. Ranks solve the small subtrees alone, on the host, and
//! make the merges above them together. Each level reads one array and writes the other.
//!
//! The small values are then refined by bisection.

use std::ops::Range;

use super::bisect::refine;
use super::merge::{Halves, Merger};
use super::tear::Tear;
use super::{Pairs, Tridiagonal, leaf};
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Block, Span, panels, share};
use crate::scalar::{Scalar, real};

/// A floor beyond these is as good as they are. The greater is above all eigenvalues of an equilibrated matrix.
const FLOORS: [f64; 2] = [1e-290, 8.0];

/// An equilibrated matrix, torn into leaves.
struct Torn {
    /// Its diagonal is that of the leaves.
    t: Tridiagonal,
    /// The tear after each leaf but the last.
    tears: Vec<Tear>,
    floor: f64,
}

pub(in crate::algorithms::eig) struct Divide<R> {
    /// Level l is in `arrays[l % 2]`, and the whole matrix is level 0.
    arrays: [Dist<R>; 2],
    merger: Merger<R>,
    subtree_level: usize,
    leaf_level: usize,
    /// The two arrays of a subtree. It ends in the first.
    subtree: (Staged<R>, Block<R>),
    subtree_merger: Merger<R>,
}

impl<R: Scalar> Divide<R> {
    /// The vectors will be in the first of the two square `arrays`.
    pub fn reserve(arena: &mut Arena<'_>, arrays: [Dist<R>; 2]) -> Self {
        let (n, tuning) = (arrays[0].rows.len, arena.tuning);
        let level_for = |size: usize| n.div_ceil(size).next_power_of_two().ilog2() as usize;
        let subtree_level = level_for(n.div_ceil(arena.place.count(Span::All)).min(tuning.subtree).max(tuning.leaf));
        let size = n.div_ceil(1 << subtree_level);
        let subtree = (arena.staged(size, size), arena.host(size, size));
        Self {
            arrays,
            merger: Merger::reserve(arena, arrays[0]),
            subtree_level,
            leaf_level: level_for(tuning.leaf),
            subtree,
            subtree_merger: arena.for_host(|arena| Merger::reserve(arena, Dist::whole(subtree.1))),
        }
    }

    /// The `wanted` eigenpairs of `t`. Collective.
    pub fn run(&self, ctx: &Context, t: &Tridiagonal, floor: f64, wanted: Range<usize>) -> Result<Pairs<R>> {
        let (equilibrated, factor) = t.equilibrated();
        let torn = self.tear(equilibrated, (floor * factor).clamp(FLOORS[0], FLOORS[1]));
        let mut values = self.solve_subtrees(ctx, &torn);
        ensure!(values.iter().all(|value| value.is_finite()), NoConvergence, "heev: an iteration did not converge");

        for level in (0..self.subtree_level).rev() {
            for index in 0..1 << level {
                let node = self.node(level, index);
                let [merged, q] =
                    [level, level + 1].map(|level| self.arrays[level % 2].sub(node.clone(), node.clone()));
                let wanted = if level == 0 { wanted.clone() } else { 0..node.len() };
                self.merger.run(ctx, self.halves(&torn, level, index, q, &mut values), wanted, merged);
            }
        }

        // A last merge has computed nothing but what is wanted.
        let (computed, skipped) = if self.subtree_level > 0 { (wanted.len(), 0) } else { (values.len(), wanted.start) };
        let mut columns: Vec<usize> = (0..computed).collect();
        columns.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
        let columns = columns[skipped..][..wanted.len()].to_vec();
        let mut values: Vec<f64> = columns.iter().map(|&j| values[j] / factor).collect();
        refine::<R>(ctx, t, wanted.start, &mut values);
        Ok(Pairs { values, columns, vectors: self.arrays[0] })
    }

    fn tear(&self, mut t: Tridiagonal, floor: f64) -> Torn {
        let rows = (1..1 << self.leaf_level).map(|leaf| self.node(self.leaf_level, leaf).start);
        let tears: Vec<Tear> = rows.clone().map(|row| Tear::new(&t, row, floor)).collect();
        for (row, tear) in rows.zip(&tears) {
            t.diagonal[row - 1] -= tear.above;
            t.diagonal[row] -= tear.below;
        }
        Torn { t, tears, floor }
    }

    /// The rows and columns of a node of the tree.
    fn node(&self, level: usize, index: usize) -> Range<usize> {
        share(self.arrays[0].rows.len, index, 1 << level)
    }

    fn halves<'a>(&self, torn: &Torn, level: usize, index: usize, q: Dist<R>, values: &'a mut [f64]) -> Halves<'a, R> {
        let first_leaf_below = (2 * index + 1) << (self.leaf_level - level - 1);
        Halves {
            q,
            values: &mut values[self.node(level, index)],
            top: self.node(level + 1, 2 * index).len(),
            tear: torn.tears[first_leaf_below - 1],
            floor: torn.floor,
        }
    }

    /// Deals the subtrees out to the ranks, and collects their vectors and values. A failure leaves NaN.
    fn solve_subtrees(&self, ctx: &Context, torn: &Torn) -> Vec<f64> {
        let (all, level, mut values) = (ctx.comm(Span::All), self.subtree_level, vec![0.0; torn.t.diagonal.len()]);
        for round in panels(0..1 << level, all.size()) {
            if let Some(index) = round.clone().nth(all.rank()) {
                let size = self.node(level, index).len();
                ctx.device.wait();
                self.solve_subtree(&ctx.on_host(), torn, index, &mut values);
                ctx.upload(self.subtree.0.carve(0, size, size));
            }
            for (owner, node) in round.map(|index| self.node(level, index)).enumerate() {
                let solved =
                    Dist::within(self.subtree.0.device, ctx.place().single(node.len(), owner), Axis::whole(node.len()));
                solved.copy_to(ctx, self.arrays[level % 2].sub(node.clone(), node));
            }
        }
        all.all_reduce(&mut values, Reduction::Sum).wait();
        values
    }

    #[expect(unsafe_code, reason = "it fills a buffer of the host column by column")]
    fn solve_subtree(&self, host: &Context, torn: &Torn, subtree: usize, values: &mut [f64]) {
        let whole = self.node(self.subtree_level, subtree);
        let indices =
            |level: usize| subtree << (level - self.subtree_level)..(subtree + 1) << (level - self.subtree_level);
        let block = |level: usize, node: Range<usize>| {
            let array = [self.subtree.0.host, self.subtree.1][(level - self.subtree_level) % 2];
            let within = node.start - whole.start..node.end - whole.start;
            array.carve(0, whole.len(), whole.len()).sub(within.clone(), within)
        };

        for node in indices(self.leaf_level).map(|index| self.node(self.leaf_level, index)) {
            let (values, q) = (&mut values[node.clone()], block(self.leaf_level, node.clone()));
            values.copy_from_slice(&torn.t.diagonal[node.clone()]);
            let Some(vectors) = leaf::solve(values, &torn.t.off_diagonal[node.start..node.end - 1], torn.floor) else {
                return values.fill(f64::NAN);
            };
            for (j, vector) in vectors.chunks_exact(node.len()).enumerate() {
                // SAFETY: host memory, which nothing queued uses.
                unsafe { q.col_mut(j) }.iter_mut().zip(vector).for_each(|(to, &from)| *to = real(from));
            }
        }
        for level in (self.subtree_level..self.leaf_level).rev() {
            for index in indices(level) {
                let [merged, q] = [level, level + 1].map(|at| Dist::whole(block(at, self.node(level, index))));
                self.subtree_merger.run(host, self.halves(torn, level, index, q, values), 0..q.rows.len, merged);
            }
        }
    }
}
