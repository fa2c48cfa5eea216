//! The tridiagonal matrix's eigenvectors Z, as an operator that computes `X Z` or `X Zᵀ` for a batch X of whole rows.
//! The operator sends no messages.
//!
//! The lowest levels are multiplied out once, into a dense square matrix for each *subtree*. The merges above the
//! subtrees are applied in factored form, in *steps*. Depending on the [traversal](Traversal), a step is one merge, or
//! all merges of a level.

use std::ops::Range;
use std::sync::Arc;

use super::divide::{Factors, Leaves};
use super::merge::Merge;
use super::multipole::{Multipole, Planned};
use super::tree::Tree;
use crate::context::{Arena, Context, Staged};
use crate::device::{Array, Cauchy, Group, IndexedCopy, Op, Point, Rotation, Term};
use crate::layout::{Block, Run, Runs, Trans};
use crate::scalar::{Scalar, real};
use crate::tuning::Traversal;

/// The parameters that determine the operator's structure.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Shape {
    pub tree: Tree,
    /// The level of the subtrees' roots.
    pub dense_level: usize,
    pub multipole: Multipole,
}

impl Shape {
    /// The number of nodes in one step at this `level`.
    fn nodes_in_step(&self, level: usize) -> usize {
        match self.multipole.traversal {
            Traversal::DepthFirst => 1,
            Traversal::ByLevel => 1 << level,
        }
    }

    /// The nodes of a level's step with this `index`.
    fn nodes_of_step(self, level: usize, index: usize) -> impl Iterator<Item = Range<usize>> {
        let count = self.nodes_in_step(level);
        (index * count..(index + 1) * count).map(move |node| self.tree.node(level, node))
    }

    /// The columns of a level's step with this `index`.
    fn columns_of_step(&self, level: usize, index: usize) -> Range<usize> {
        let count = self.nodes_in_step(level);
        self.tree.node(level, index * count).start..self.tree.node(level, (index + 1) * count - 1).end
    }

    /// Estimates the bytes of heap that the factors and their multipole plans take.
    pub fn heap(&self) -> usize {
        let Self { tree, multipole, .. } = *self;
        let merge = |order: usize| {
            order * (2 * size_of::<Point>() + size_of::<Run>()) + multipole.terms(order) * size_of::<Term>()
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
    /// The buffer for one step's columns of a batch, permuted into the order of the step's merges.
    permuted: Block<R>,
    expansions: Block<R>,
}

pub(super) struct Operator<'a, R> {
    workspace: &'a OperatorWorkspace<R>,
    trans: Trans,
    /// The steps of each level, starting with the root at level 0.
    steps: Vec<Vec<Step>>,
}

/// The merges of one step, side by side, ready to be applied in one direction.
struct Step {
    rotations: Vec<Rotation>,
    /// The permutation of the columns, in the direction in which the step copies them.
    permutation: Runs,
    /// The columns that were deflated. They follow the columns of their merge's Cauchy-like matrix.
    deflated: Runs,
    terms: Arc<[Term]>,
    /// The number of columns that the terms need for expansions.
    expansions: usize,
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
        // The elements of a buffer that suits any step, if a node of a given order needs `columns` of it.
        let most = |columns: &dyn Fn(usize) -> usize| {
            let at = |level: usize| {
                let rows = if level < dense_level { rows } else { subtree };
                stride::<R>(rows) * columns(tree.order(level)) * shape.nodes_in_step(level)
            };
            (0..tree.depth).map(at).fold(stride::<R>(rows) * columns(tree.n), usize::max)
        };
        Self {
            shape,
            dense: arena.staged(stride::<R>(subtree), tree.n),
            points: arena.staged(points, 3),
            permuted: arena.block(most(&|order| order), 1),
            expansions: arena.block(most(&|order| multipole.most_expansions(order)), 1),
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
                let count = self.shape.nodes_in_step(level);
                let mut merges = merges.into_iter();
                let step = |_| self.step(merges.by_ref().take(count), trans, table, &mut used);
                steps.push((0..(1 << level) / count).map(step).collect());
            }
        });
        let operator = Operator { workspace: self, trans, steps };
        operator.multiply_out(ctx, &leaves);
        operator
    }

    /// Plans a step of consecutive merges, and adds their points to the `table`, whose first rows are `used`.
    fn step(&self, merges: impl Iterator<Item = Merge>, trans: Trans, table: &mut [f64], used: &mut usize) -> Step {
        let multipole = self.shape.multipole;
        let mut rotations = Vec::new();
        let mut order = Vec::new();
        let mut deflated = Vec::new();
        let mut terms = Vec::new();
        let mut expansions = 0;
        for mut merge in merges {
            let planned = plan(multipole, &mut merge, trans);
            let first = order.len();
            let kept = merge.poles.len();
            rotations.extend(merge.rotations.iter().map(|&pair| Rotation {
                x: first + pair.x,
                y: first + pair.y,
                ..pair
            }));
            order.extend(merge.order.iter().map(|column| first + column));
            deflated.push(first + kept..order.len());

            let moved = |group: Group| {
                let first = if group.array == Array::Expansions { expansions } else { first };
                Group { column: first + group.column, point: *used + group.point, ..group }
            };
            terms.extend(planned.terms.iter().map(|&term| Term { from: moved(term.from), to: moved(term.to), ..term }));
            write_points(&planned.points, table, *used);
            *used += planned.points.len();
            expansions += multipole.most_expansions(kept);
        }
        let permutation = if trans == Trans::No { Runs::picking(&order) } else { Runs::placing(&order) };
        Step { rotations, permutation, deflated: Runs::keeping(deflated), terms: terms.into(), expansions }
    }
}

/// Plans the product with a merge's Cauchy-like matrix. For the transpose, this also reverses the merge's rotations.
fn plan(multipole: Multipole, merge: &mut Merge, trans: Trans) -> Planned {
    if trans == Trans::No {
        return multipole.plan(&merge.poles, &merge.roots);
    }
    merge.rotations.reverse();
    merge.rotations.iter_mut().for_each(|rotation| rotation.s = -rotation.s);
    merge.roots.iter_mut().for_each(|root| root.weight = -root.weight);
    multipole.plan(&merge.roots, &merge.poles)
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
        self.apply_step(ctx, x, 0, 0);
    }

    /// Applies a step and all steps below it.
    fn apply_step(&self, ctx: &Context, x: Block<R>, level: usize, index: usize) {
        let OperatorWorkspace { shape, dense, permuted, .. } = *self.workspace;
        let columns = shape.columns_of_step(level, index);
        let own = x.col_range(columns.clone());
        if level == shape.dense_level {
            let products = batch_within(permuted, own.rows(), own.cols());
            for node in shape.nodes_of_step(level, index) {
                let square = dense.device.sub(0..node.len(), node.clone());
                let square = if self.trans == Trans::No { square } else { square.t() };
                let product = products.col_range(node.start - columns.start..node.end - columns.start);
                ctx.gemm(R::one(), x.col_range(node), square, R::zero(), product);
            }
            return ctx.assign(products, own);
        }
        let below = 2 * shape.nodes_in_step(level) / shape.nodes_in_step(level + 1);
        let halves = || (below * index..below * (index + 1)).for_each(|half| self.apply_step(ctx, x, level + 1, half));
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
        let shape @ Shape { tree, dense_level, .. } = self.workspace.shape;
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
                let columns = shape.columns_of_step(level, index);
                // The columns are zero outside these rows.
                let rows = if shape.nodes_in_step(level) == 1 {
                    let start = tree.node(dense_level, index >> (level - dense_level)).start;
                    columns.start - start..columns.end - start
                } else {
                    0..tree.order(dense_level)
                };
                self.merge(ctx, step, dense.device.sub(whole_vectors::<R>(rows), columns));
            }
        }
    }

    /// `x = x G P diag(U, I)`.
    fn merge(&self, ctx: &Context, step: &Step, x: Block<R>) {
        let permuted = batch_within(self.workspace.permuted, x.rows(), x.cols());
        rotate(ctx, step, x);
        ctx.copy_indexed(IndexedCopy { cols: step.permutation.clone(), ..IndexedCopy::whole(x, permuted) });
        self.multiply(ctx, step, permuted, x);
    }

    /// `x = x diag(Uᵀ, I) Pᵀ Gᵀ`.
    fn merge_transposed(&self, ctx: &Context, step: &Step, x: Block<R>) {
        let permuted = batch_within(self.workspace.permuted, x.rows(), x.cols());
        self.multiply(ctx, step, x, permuted);
        ctx.copy_indexed(IndexedCopy { cols: step.permutation.clone(), ..IndexedCopy::whole(permuted, x) });
        rotate(ctx, step, x);
    }

    /// `to = from diag(C, I)`, for each of the step's Cauchy-like matrices.
    fn multiply(&self, ctx: &Context, step: &Step, from: Block<R>, to: Block<R>) {
        if !step.terms.is_empty() {
            ctx.submit(Op::<R>::Cauchy(Cauchy {
                terms: step.terms.clone(),
                points: self.workspace.points.device,
                sources: from,
                targets: to,
                expansions: batch_within(self.workspace.expansions, from.rows(), step.expansions),
            }));
        }
        ctx.copy_indexed(IndexedCopy { cols: step.deflated.clone(), ..IndexedCopy::whole(from, to) });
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
