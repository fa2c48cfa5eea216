//! The tridiagonal matrix's eigenvectors Z, as an operator that computes `X Z` or `X Zᵀ` for a batch X of whole rows.
//! The operator sends no messages.
//!
//! The lowest levels are multiplied out once, into a dense square matrix for each *subtree*. The merges above the
//! subtrees are applied in factored form. The order is depth-first, so that a merge and its halves work on columns that
//! are still in the cache.

use std::ops::Range;
use std::sync::Arc;

use super::divide::{Factors, Leaves};
use super::merge::Merge;
use super::multipole::{Multipole, Planned};
use super::tree::Tree;
use crate::context::{Arena, Context, Staged};
use crate::device::{Cauchy, IndexedCopy, Op, Point, Rotation, Term};
use crate::layout::{Block, Runs, Trans};
use crate::scalar::{Scalar, real};

/// The parameters that determine the operator's structure.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Shape {
    pub tree: Tree,
    /// The level of the subtrees' roots.
    pub dense_level: usize,
    pub multipole: Multipole,
}

impl Shape {
    /// Estimates the bytes of heap that the factors and their multipole plans take.
    pub fn heap(&self) -> usize {
        let Self { tree, multipole, .. } = *self;
        let merge = |order: usize| {
            order * (2 * size_of::<Point>() + size_of::<usize>()) + multipole.terms(order) * size_of::<Term>()
        };
        let leaves = tree.n * (tree.order(tree.depth) + 1) * size_of::<f64>();
        let planning = multipole.most_points(tree.n) * size_of::<Point>();
        leaves + planning + (0..tree.depth).map(|level| merge(tree.order(level)) << level).sum::<usize>()
    }
}

/// The workspace of an operator.
pub(super) struct OperatorWorkspace<R> {
    shape: Shape,
    /// The subtrees' dense matrices, side by side.
    dense: Staged<R>,
    /// The table of the multipole points of all merges.
    points: Staged<f64>,
    /// The buffer for one node's columns of a batch, permuted into the order of the node's merge.
    permuted: Block<R>,
    expansions: Block<R>,
}

pub(super) struct Operator<'a, R> {
    workspace: &'a OperatorWorkspace<R>,
    trans: Trans,
    /// The steps of each level, starting with the root at level 0.
    steps: Vec<Vec<Step>>,
}

/// A merge, ready to be applied in one direction.
struct Step {
    rotations: Vec<Rotation>,
    order: Vec<usize>,
    /// The order of the merge's Cauchy-like matrix, which is the number of columns that were not deflated.
    kept: usize,
    terms: Arc<[Term]>,
    points: Block<f64>,
}

/// Returns the leading dimension for a batch of `rows` rows. It is an odd number of cache lines, so that the columns do
/// not evict each other from the cache.
pub(super) fn stride<R>(rows: usize) -> usize {
    (rows.div_ceil(Cauchy::<R>::ROWS) | 1) * Cauchy::<R>::ROWS
}

/// Returns a batch at the start of `buffer`, with `rows` rounded up to the multiple that a Cauchy product needs.
pub(super) fn batch_within<R>(buffer: Block<R>, rows: usize, cols: usize) -> Block<R> {
    buffer.carve(0, stride::<R>(rows), cols).row_range(0..rows.next_multiple_of(Cauchy::<R>::ROWS))
}

impl<R: Scalar<Real = R>> OperatorWorkspace<R> {
    /// Reserves the workspace for batches of at most `rows` rows.
    pub fn reserve(arena: &mut Arena<'_>, shape: Shape, rows: usize) -> Self {
        let Shape { tree, dense_level, multipole } = shape;
        let subtree = tree.order(dense_level);
        let points = (0..tree.depth).map(|level| multipole.most_points(tree.order(level)) << level).sum();
        let either = |columns: &dyn Fn(usize) -> usize| {
            (stride::<R>(rows) * columns(tree.n)).max(stride::<R>(subtree) * columns(subtree))
        };
        Self {
            shape,
            dense: arena.staged(stride::<R>(subtree), tree.n),
            points: arena.staged(points, 3),
            permuted: arena.block(either(&|order| order), 1),
            expansions: arena.block(either(&|order| multipole.most_expansions(order)), 1),
        }
    }

    /// Returns a buffer that is large enough for a batch. Applying the operator overwrites it.
    pub fn scratch(&self) -> Block<R> {
        self.permuted
    }

    /// Builds the operator from the factors. The operator is Z if `trans` is `Trans::No`, and Zᵀ otherwise.
    pub fn load(&self, ctx: &Context, Factors { leaves, merges, .. }: Factors, trans: Trans) -> Operator<'_, R> {
        let mut steps = Vec::new();
        ctx.write(self.points, |table| {
            let mut used = 0;
            for (level, merges) in merges.into_iter().enumerate() {
                let trans = if level < self.shape.dense_level { trans } else { Trans::No };
                steps.push(merges.into_iter().map(|merge| self.step(merge, trans, table, &mut used)).collect());
            }
        });
        let operator = Operator { workspace: self, trans, steps };
        operator.multiply_out(ctx, &leaves);
        operator
    }

    /// Plans a merge, and adds its points to the `table`.
    fn step(&self, merge: Merge, trans: Trans, table: &mut [f64], used: &mut usize) -> Step {
        let Merge { mut rotations, order, poles, mut roots } = merge;
        let Planned { terms, points } = if trans == Trans::No {
            self.shape.multipole.plan(&poles, &roots)
        } else {
            rotations.reverse();
            rotations.iter_mut().for_each(|rotation| rotation.s = -rotation.s);
            roots.iter_mut().for_each(|root| root.weight = -root.weight);
            self.shape.multipole.plan(&roots, &poles)
        };
        let rows = *used..*used + points.len();
        *used = rows.end;
        write_points(&points, table, rows.start);
        Step { rotations, order, kept: poles.len(), terms: terms.into(), points: self.points.device.row_range(rows) }
    }
}

/// Writes `points` into a column-major `table` of three columns, starting at row `first`.
pub(super) fn write_points(points: &[Point], table: &mut [f64], first: usize) {
    let ld = table.len() / 3;
    for (row, point) in (first..).zip(points) {
        [table[row], table[row + ld], table[row + 2 * ld]] = [point.origin, point.offset, point.weight];
    }
}

impl<R: Scalar<Real = R>> Operator<'_, R> {
    /// Multiplies the batch `x` from the right by the operator, in place.
    pub fn apply(&self, ctx: &Context, x: Block<R>) {
        self.apply_node(ctx, x, 0, 0);
    }

    fn apply_node(&self, ctx: &Context, x: Block<R>, level: usize, index: usize) {
        let node = self.workspace.shape.tree.node(level, index);
        let own = x.col_range(node.clone());
        if level == self.workspace.shape.dense_level {
            let square = self.workspace.dense.device.sub(0..node.len(), node);
            let product = batch_within(self.workspace.permuted, own.rows(), own.cols());
            ctx.gemm(R::one(), own, if self.trans == Trans::No { square } else { square.t() }, R::zero(), product);
            return ctx.assign(product, own);
        }
        let halves = || (2 * index..2 * index + 2).for_each(|half| self.apply_node(ctx, x, level + 1, half));
        if self.trans == Trans::No {
            halves();
            self.merge(ctx, &self.steps[level][index], own);
        } else {
            self.merge_transposed(ctx, &self.steps[level][index], own);
            halves();
        }
    }

    /// Forms each subtree's dense matrix, by applying its merges to the eigenvectors of its leaves as if they were a
    /// batch.
    fn multiply_out(&self, ctx: &Context, leaves: &Leaves) {
        let Shape { tree, dense_level, .. } = self.workspace.shape;
        let dense = self.workspace.dense;
        ctx.write(dense, |elements| {
            elements.fill(R::zero());
            let subtree_starts = tree.nodes(dense_level).flat_map(|node| node.clone().map(move |_| node.start));
            let columns = elements.chunks_mut(dense.host.rows()).zip(subtree_starts);
            for ((column, start), (_, top, vector)) in columns.zip(leaves.pairs()) {
                column[top - start..].iter_mut().zip(vector).for_each(|(to, &from)| *to = real(from));
            }
        });
        for level in (dense_level..tree.depth).rev() {
            for (index, step) in self.steps[level].iter().enumerate() {
                let node = tree.node(level, index);
                let start = tree.node(dense_level, index >> (level - dense_level)).start;
                let rows = whole_vectors::<R>(node.start - start..node.end - start);
                self.merge(ctx, step, dense.device.sub(rows, node));
            }
        }
    }

    /// `x = x G P diag(U, I)`.
    fn merge(&self, ctx: &Context, step: &Step, x: Block<R>) {
        let permuted = batch_within(self.workspace.permuted, x.rows(), x.cols());
        rotate(ctx, step, x);
        ctx.copy_indexed(IndexedCopy { cols: Runs::picking(&step.order), ..IndexedCopy::whole(x, permuted) });
        self.multiply(ctx, step, permuted, x);
    }

    /// `x = x diag(Uᵀ, I) Pᵀ Gᵀ`.
    fn merge_transposed(&self, ctx: &Context, step: &Step, x: Block<R>) {
        let permuted = batch_within(self.workspace.permuted, x.rows(), x.cols());
        self.multiply(ctx, step, x, permuted);
        ctx.copy_indexed(IndexedCopy { cols: Runs::placing(&step.order), ..IndexedCopy::whole(permuted, x) });
        rotate(ctx, step, x);
    }

    /// `to = from diag(C, I)`, for the step's Cauchy-like matrix.
    fn multiply(&self, ctx: &Context, step: &Step, from: Block<R>, to: Block<R>) {
        let deflated = step.kept..from.cols();
        ctx.assign(from.col_range(deflated.clone()), to.col_range(deflated));
        if step.kept > 0 {
            let expansions = self.workspace.shape.multipole.most_expansions(step.kept);
            ctx.submit(Op::<R>::Cauchy(Cauchy {
                terms: step.terms.clone(),
                points: step.points,
                sources: from.col_range(0..step.kept),
                targets: to.col_range(0..step.kept),
                expansions: batch_within(self.workspace.expansions, from.rows(), expansions),
            }));
        }
    }
}

fn rotate<R: Scalar>(ctx: &Context, step: &Step, a: Block<R>) {
    if !step.rotations.is_empty() {
        ctx.submit(Op::Rotate { a, rotations: step.rotations.clone() });
    }
}

/// Widens `rows` to the smallest enclosing range whose ends are aligned as a Cauchy product needs.
fn whole_vectors<R>(rows: Range<usize>) -> Range<usize> {
    let unit = Cauchy::<R>::ROWS;
    rows.start / unit * unit..rows.end.next_multiple_of(unit)
}
