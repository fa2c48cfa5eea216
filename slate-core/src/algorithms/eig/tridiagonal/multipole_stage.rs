//! Applies the tridiagonal matrix's eigenvector operator Z to a distributed matrix, or writes columns of Z into one.
//! The work is done in place, one batch at a time.
//!
//! The operator needs whole rows, or whole columns when it is transposed. The ranks that share a set of rows or columns
//! therefore redistribute them among themselves, and no message leaves a process row or column. If rows cross the
//! network or leave a GPU, one batch travels while another is multiplied, unless the second buffer takes too much
//! memory.

use std::ops::Range;

use super::divide::Factors;
use super::multipole::Multipole;
use super::operator::{OperatorWorkspace, Shape, batch_within, stride};
use super::tree::Tree;
use crate::context::{Arena, Context};
use crate::device::{IndexedCopy, Op};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Runs, Span, Trans, panels};
use crate::scalar::{Precision, Scalar, components};
use crate::tuning::Tuning;
use crate::tuning::algorithms::{MULTIPOLE_BATCHES, SMALL_BATCH_ELEMENTS};
use crate::tuning::host::MULTIPOLE_ROW_MULTIPLE;

#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct MultipoleSizes {
    pub shape: Shape,
    /// The number of real rows in a batch.
    pub rows: usize,
}

impl MultipoleSizes {
    /// Chooses the sizes for a matrix of order `n`, when each rank has `share` real rows to multiply on `threads`
    /// threads.
    pub fn new(precision: Precision, tuning: Tuning, threads: usize, n: usize, share: usize) -> Self {
        let tree = Tree::new(n, tuning.leaf);
        // Forming a subtree's dense matrix costs as much as applying its merges to a few batches with as many rows as
        // its order. So subtrees are kept small when the rank has few rows.
        let subtree = tuning.subtree.min(share / 2).max(tuning.leaf);
        let multipole = Multipole::new(tuning.multipole_leaf, precision.epsilon(), tuning.multipole_traversal);
        // Every thread generates all the small factors for its own rows, so it needs enough rows to amortize that.
        let most = tuning.max_batch_rows.max(threads * tuning.min_batch_rows / 2);
        let for_threads = (threads * tuning.min_batch_rows).min(SMALL_BATCH_ELEMENTS / n.max(1));
        let wanted = (share / MULTIPOLE_BATCHES).max(tuning.min_batch_elements / n.max(1)).max(for_threads);
        let batches = share.div_ceil(wanted.clamp(tuning.min_batch_rows, most)).max(1);
        let rows = share.div_ceil(batches).max(1).next_multiple_of(MULTIPOLE_ROW_MULTIPLE.min(tuning.min_batch_rows));
        Self {
            shape: Shape { tree, dense_level: Tree::new(n, subtree).depth, multipole },
            rows: rows.next_multiple_of(precision.components()),
        }
    }

    /// Estimates the multiply-adds that the operator takes for each element of a real row, if nothing deflates.
    pub fn work(&self) -> f64 {
        let Shape { tree, dense_level, multipole } = self.shape;
        tree.order(dense_level) as f64 + (0..dense_level).map(|level| multipole.work(tree.order(level))).sum::<f64>()
    }
}

pub(in crate::algorithms::eig) struct MultipoleStage<T: Scalar> {
    sizes: MultipoleSizes,
    workspace: OperatorWorkspace<T::Real>,
    batch: Block<T::Real>,
    /// A buffer for the batch that travels meanwhile, if messages overlap the products.
    other_batch: Option<Block<T::Real>>,
    /// The receive buffer for a batch of columns, in the distribution of the destination matrix.
    arrived: Block<T::Real>,
}

impl<T: Scalar> MultipoleStage<T> {
    /// Reserves the workspace for matrices whose rows are distributed like `rows`. `row_sharers` are the ranks that
    /// exchange whole rows in [`MultipoleStage::multiply_rows`].
    pub fn reserve(arena: &mut Arena<'_>, sizes: MultipoleSizes, rows: Axis, row_sharers: Span) -> Self {
        arena.add_heap_headroom(sizes.shape.heap());
        let workspace = OperatorWorkspace::reserve(arena, sizes.shape, sizes.rows);
        let batch = arena.block(stride::<T::Real>(sizes.rows), rows.len);
        // Within a node, the cores themselves copy a message of the host, so overlapping it would gain nothing.
        let nearby = if arena.machine.is_on_host() { arena.node_shape.along(row_sharers) } else { 1.0 };
        let fits =
            (batch.len() / components::<T>()) as f64 <= arena.tuning.spare_elements(arena.place, rows.len, rows.len);
        let overlaps = fits && arena.place.count(row_sharers) as f64 > nearby;
        let other_batch = overlaps.then(|| arena.block(batch.rows(), batch.cols()));
        let arrivals = rows.local_len() * rows.procs * sizes.rows;
        let arrived =
            if arrivals <= workspace.scratch().len() { workspace.scratch() } else { arena.block(arrivals, 1) };
        Self { sizes, workspace, batch, other_batch, arrived }
    }

    /// Sets `z`, which is neither transposed nor conjugated, to the wanted columns of Z. Collective.
    pub fn write_columns(&self, ctx: &Context, factors: Factors, z: Dist<T>) {
        let n = z.rows.len;
        let wanted: Vec<usize> = z.cols.owned().map(|j| factors.columns[j]).collect();
        let transposed = self.workspace.load(ctx, factors, Trans::Transpose);
        let width = self.sizes.rows * z.rows.procs;
        for (index, cols) in panels(0..wanted.len(), width).enumerate() {
            checkpoint_before(ctx, index, z.cols, width);
            let pieces = ctx.place().in_pieces(z.rows.span, cols.len());
            let own = &wanted[cols.clone()][pieces.block_range(pieces.me)];
            let x = batch_within(self.batch, own.len(), n);
            if !own.is_empty() {
                self.set_unit_rows(ctx, x, own);
                transposed.apply(ctx, x);
            }
            let found = Dist { rows: Axis::whole(n), cols: pieces, local: x.row_range(0..own.len()).t() };
            let arrived = Dist::within(self.arrived, z.rows, Axis::whole(cols.len()));
            found.copy_to(ctx, arrived);
            if !arrived.local.is_empty() {
                ctx.submit(Op::Widen { from: arrived.local, to: z.local.col_range(cols) });
            }
        }
    }

    /// Sets row k of `x` to row `indices[k]` of the identity, for each k, and sets the remaining rows to zero.
    fn set_unit_rows(&self, ctx: &Context, x: Block<T::Real>, indices: &[usize]) {
        let identity = self.workspace.scratch().carve(0, indices.len(), indices.len());
        Dist::whole(identity).set_identity(ctx);
        ctx.clear(x);
        let to = x.row_range(0..indices.len());
        ctx.copy_indexed(IndexedCopy { cols: Runs::placing(indices), to, ..IndexedCopy::whole(identity, identity) });
    }

    /// Sets `z` to the wanted columns of `[z rest] Z`. `z` and `rest` have the same row distribution, and neither is
    /// conjugated. Collective.
    pub fn multiply_rows(&self, ctx: &Context, factors: Factors, z: Dist<T>, rest: Dist<T>) {
        let n = z.rows.len;
        let wanted = factors.columns.clone();
        let operator = self.workspace.load(ctx, factors, Trans::No);
        // Z is real, so a complex row is two real ones.
        let height = self.sizes.rows / components::<T>() * z.cols.procs;
        let ranges = panels(0..z.local.rows(), height);
        let buffers = [self.batch, self.other_batch.unwrap_or(self.batch)].into_iter().cycle();
        let batches = Vec::from_iter(ranges.zip(buffers).map(|(rows, buffer)| RowBatch::new(ctx, z, rows, buffer)));

        let load = |batch: &RowBatch<T>| {
            ctx.clear(batch.padded.row_range(batch.real_rows()..batch.padded.rows()));
            batch.part_of(z).copy_to(ctx, batch.whole.col_range(0..z.cols.len));
            batch.part_of(rest).copy_to(ctx, batch.whole.col_range(z.cols.len..n));
        };
        let multiply = |batch: &RowBatch<T>| {
            if batch.real_rows() > 0 {
                operator.apply(ctx, batch.padded);
            }
        };
        let store = |batch: &RowBatch<T>| batch.whole.to(batch.part_of(z)).picking(&wanted).run(ctx);
        if self.other_batch.is_none() {
            for (index, batch) in batches.iter().enumerate() {
                checkpoint_before(ctx, index, z.rows, height);
                load(batch);
                multiply(batch);
                store(batch);
            }
            return;
        }
        batches.first().into_iter().for_each(load);
        for (index, batch) in batches.iter().enumerate() {
            checkpoint_before(ctx, index, z.rows, height);
            let exchange = || {
                batches[..index].last().into_iter().for_each(store);
                batches.get(index + 1).into_iter().for_each(load);
            };
            ctx.overlap(|| multiply(batch), exchange);
        }
        batches.last().into_iter().for_each(store);
    }
}

/// Sets a checkpoint before the batch with this `index`, if all ranks have that many batches of `len` along `axis`.
fn checkpoint_before(ctx: &Context, index: usize, axis: Axis, len: usize) {
    if (0..axis.procs).all(|me| Axis { me, ..axis }.local_len() > index * len) {
        ctx.checkpoint();
    }
}

/// Some local rows of a matrix, which the ranks that share them divide into whole rows.
struct RowBatch<T: Scalar> {
    rows: Range<usize>,
    whole: Dist<T>,
    /// This rank's whole rows as real ones, followed by the padding that the operator needs.
    padded: Block<T::Real>,
}

impl<T: Scalar> RowBatch<T> {
    /// Lays out the local `rows` of the square matrix whose first columns are `z`, in `buffer`.
    fn new(ctx: &Context, z: Dist<T>, rows: Range<usize>, buffer: Block<T::Real>) -> Self {
        let n = z.rows.len;
        let pieces = ctx.place().in_pieces(z.cols.span, rows.len());
        let real_rows = pieces.local_len() * components::<T>();
        let padded = batch_within(buffer, real_rows, n);
        let whole = Dist { rows: pieces, cols: Axis::whole(n), local: padded.row_range(0..real_rows).cast() };
        Self { rows, whole, padded }
    }

    fn real_rows(&self) -> usize {
        self.whole.local.rows() * components::<T>()
    }

    /// The batch's rows of `q`.
    fn part_of(&self, q: Dist<T>) -> Dist<T> {
        Dist { rows: Axis::whole(self.rows.len()), local: q.local.row_range(self.rows.clone()), ..q }
    }
}
