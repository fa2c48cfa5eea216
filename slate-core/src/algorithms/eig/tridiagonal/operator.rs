//! The tridiagonal matrix's vectors Z, as an operator on a batch of whole rows: `X Z`, or `X Zᵀ`. It sends no message.
//!
//! The lowest levels are multiplied out once, into a dense square for each *subtree*. The merges above them are applied as they
//! are, each right after those of its halves, whose columns are then still in the cache.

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

/// How the operator is built.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Shape {
    pub tree: Tree,
    /// The level of the subtrees.
    pub dense_level: usize,
    pub multipole: Multipole,
}

impl Shape {
    /// About how many bytes the factors and their plans take.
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

/// The memory of an operator.
pub(super) struct Room<R> {
    shape: Shape,
    /// The subtrees' squares, side by side.
    dense: Staged<R>,
    /// Those of all merges.
    points: Staged<f64>,
    /// A node's columns of a batch, in the order of its merge.
    permuted: Block<R>,
    expansions: Block<R>,
}

pub(super) struct Operator<'a, R> {
    room: &'a Room<R>,
    trans: Trans,
    /// Those of each level, from level 0 on.
    steps: Vec<Vec<Step>>,
}

/// A merge, ready to be applied in one direction.
struct Step {
    rotations: Vec<Rotation>,
    order: Vec<usize>,
    /// The order of its Cauchy-like matrix.
    kept: usize,
    terms: Arc<[Term]>,
    points: Block<f64>,
}

/// The distance between the columns of a batch of so many `rows`: an odd number of cache lines, so that they do not evict
/// each other.
pub(super) fn stride<R>(rows: usize) -> usize {
    (rows.div_ceil(Cauchy::<R>::ROWS) | 1) * Cauchy::<R>::ROWS
}

/// A batch of at least so many `rows`, at the start of a `buffer`.
pub(super) fn batch_within<R>(buffer: Block<R>, rows: usize, cols: usize) -> Block<R> {
    buffer.carve(0, stride::<R>(rows), cols).row_range(0..rows.next_multiple_of(Cauchy::<R>::ROWS))
}

impl<R: Scalar<Real = R>> Room<R> {
    /// For batches of at most so many `rows`.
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

    /// Room for a batch, which keeps nothing while the operator is applied.
    pub fn scratch(&self) -> Block<R> {
        self.permuted
    }

    /// Z, or with any other `trans` its transpose.
    pub fn load(&self, ctx: &Context, Factors { leaves, merges, .. }: Factors, trans: Trans) -> Operator<'_, R> {
        let mut steps = Vec::new();
        ctx.write(self.points, |table| {
            let mut used = 0;
            for (level, merges) in merges.into_iter().enumerate() {
                let trans = if level < self.shape.dense_level { trans } else { Trans::No };
                steps.push(merges.into_iter().map(|merge| self.step(merge, trans, table, &mut used)).collect());
            }
        });
        let operator = Operator { room: self, trans, steps };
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

/// Sets the rows of a `table` of three columns from `first` on.
pub(super) fn write_points(points: &[Point], table: &mut [f64], first: usize) {
    let ld = table.len() / 3;
    for (row, point) in (first..).zip(points) {
        [table[row], table[row + ld], table[row + 2 * ld]] = [point.origin, point.offset, point.weight];
    }
}

impl<R: Scalar<Real = R>> Operator<'_, R> {
    /// Multiplies a batch from the right, in place.
    pub fn apply(&self, ctx: &Context, x: Block<R>) {
        self.apply_node(ctx, x, 0, 0);
    }

    fn apply_node(&self, ctx: &Context, x: Block<R>, level: usize, index: usize) {
        let node = self.room.shape.tree.node(level, index);
        let own = x.col_range(node.clone());
        if level == self.room.shape.dense_level {
            let square = self.room.dense.device.sub(0..node.len(), node);
            let product = batch_within(self.room.permuted, own.rows(), own.cols());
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

    /// Sets the subtrees' squares, by taking their leaves through their merges as a batch.
    fn multiply_out(&self, ctx: &Context, leaves: &Leaves) {
        let Shape { tree, dense_level, .. } = self.room.shape;
        let dense = self.room.dense;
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
        let permuted = batch_within(self.room.permuted, x.rows(), x.cols());
        rotate(ctx, step, x);
        ctx.copy_indexed(IndexedCopy { cols: Runs::picking(&step.order), ..IndexedCopy::whole(x, permuted) });
        self.multiply(ctx, step, permuted, x);
    }

    /// `x = x diag(Uᵀ, I) Pᵀ Gᵀ`.
    fn merge_transposed(&self, ctx: &Context, step: &Step, x: Block<R>) {
        let permuted = batch_within(self.room.permuted, x.rows(), x.cols());
        self.multiply(ctx, step, x, permuted);
        ctx.copy_indexed(IndexedCopy { cols: Runs::placing(&step.order), ..IndexedCopy::whole(permuted, x) });
        rotate(ctx, step, x);
    }

    /// `to = from diag(C, I)`, for the step's Cauchy-like matrix.
    fn multiply(&self, ctx: &Context, step: &Step, from: Block<R>, to: Block<R>) {
        let deflated = step.kept..from.cols();
        ctx.assign(from.col_range(deflated.clone()), to.col_range(deflated));
        if step.kept > 0 {
            let expansions = self.room.shape.multipole.most_expansions(step.kept);
            ctx.submit(Op::<R>::Cauchy(Cauchy {
                terms: step.terms.clone(),
                points: step.points,
                sources: from.col_range(0..step.kept),
                targets: to.col_range(0..step.kept),
                expansions: batch_within(self.room.expansions, from.rows(), expansions),
            }));
        }
    }
}

fn rotate<R: Scalar>(ctx: &Context, step: &Step, a: Block<R>) {
    if !step.rotations.is_empty() {
        ctx.submit(Op::Rotate { a, rotations: step.rotations.clone() });
    }
}

/// The fewest rows that a Cauchy product takes, and that hold these.
fn whole_vectors<R>(rows: Range<usize>) -> Range<usize> {
    let unit = Cauchy::<R>::ROWS;
    rows.start / unit * unit..rows.end.next_multiple_of(unit)
}
