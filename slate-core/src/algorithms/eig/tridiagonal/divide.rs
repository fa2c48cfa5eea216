//! stedc: divide and conquer (Cuppen, Numer. Math. 36, 1981), without the matrix products that form the eigenvectors.
//!
//! A merge needs only the first and last rows of its halves' eigenvectors, so only those rows are carried up the tree.
//! This takes O(n²) work, which the threads of all ranks share, and three all-gathers of O(n) numbers for each level.

use std::ops::Range;

use super::bisect::refine;
use super::merge::{Frontier, Merge, merge_level};
use super::tear::Tear;
use super::tree::Tree;
use super::{Tridiagonal, fill_records, leaf};
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::scalar::order::ascending_order;
use crate::scalar::{Scalar, epsilon};

/// The range to which the `floor` is clamped, since a floor outside it acts like the nearer limit. The upper limit
/// exceeds all eigenvalues of an equilibrated matrix.
const FLOORS: [f64; 2] = [1e-290, 8.0];

/// The wanted eigenvalues, and the matrix of all eigenvectors in factored form.
pub(in crate::algorithms::eig) struct Factors {
    /// The wanted eigenvalues, in ascending order.
    pub values: Vec<f64>,
    /// For each wanted eigenvalue, the column of the factors' product that is its eigenvector.
    pub columns: Vec<usize>,
    pub(super) leaves: Leaves,
    /// The merges of each level, starting with the root at level 0.
    pub(super) merges: Vec<Vec<Merge>>,
}

/// The eigenpairs of the leaves.
pub(super) struct Leaves {
    tree: Tree,
    /// One record for each leaf, which holds its eigenvalues and then its eigenvectors. All records have the size that
    /// the largest leaf needs.
    records: Vec<f64>,
}

/// Computes the `wanted` eigenvalues of `t`, and its eigenvectors in factored form, to the precision of `R`.
/// Collective.
pub(in crate::algorithms::eig) fn stedc<R: Scalar>(
    ctx: &Context,
    tree: Tree,
    t: &Tridiagonal,
    floor: f64,
    wanted: Range<usize>,
) -> Result<Factors> {
    let (mut torn, factor) = t.equilibrated();
    let floor = (floor * factor).clamp(FLOORS[0], FLOORS[1]);
    let tears = tear(&mut torn, tree, floor);
    let leaves = Leaves::solve(ctx, tree, &torn, floor);
    ensure!(leaves.records.iter().all(|x| x.is_finite()), NoConvergence, "heev: an iteration did not converge");

    let mut frontier = leaves.frontier();
    let mut merges = Vec::new();
    for level in (0..tree.depth).rev() {
        let leaves_in_half = 1 << (tree.depth - level - 1);
        let tears = tears.iter().copied().skip(leaves_in_half - 1).step_by(2 * leaves_in_half);
        merges.insert(0, merge_level(ctx, tree, level, tears, floor, epsilon::<R>(), &mut frontier));
    }

    let ascending = ascending_order(&frontier.values);
    let columns = ascending[wanted.clone()].to_vec();
    let mut values: Vec<f64> = columns.iter().map(|&j| frontier.values[j] / factor).collect();
    refine::<R>(ctx, t, wanted.start, &mut values);
    Ok(Factors { values, columns, leaves, merges })
}

/// Returns the tear after each leaf but the last, and subtracts the tears from the diagonal of `t`. That diagonal is
/// then the diagonal of the leaves.
fn tear(t: &mut Tridiagonal, tree: Tree, floor: f64) -> Vec<Tear> {
    let rows = tree.nodes(tree.depth).skip(1).map(|leaf| leaf.start);
    let tears: Vec<Tear> = rows.clone().map(|row| Tear::new(t, row, floor)).collect();
    for (row, tear) in rows.zip(&tears) {
        t.diagonal[row - 1] -= tear.above;
        t.diagonal[row] -= tear.below;
    }
    tears
}

impl Leaves {
    /// Solves the eigenproblems of all leaves. The eigenvalues of a leaf that does not converge are NaN. Collective.
    fn solve(ctx: &Context, tree: Tree, torn: &Tridiagonal, floor: f64) -> Self {
        let order = tree.order(tree.depth);
        let mut records = vec![0.0; (order * (order + 1)) << tree.depth];
        fill_records(ctx, &mut records, order * (order + 1), 4 * order.pow(3), |index, record| {
            let node = tree.node(tree.depth, index);
            let (values, rest) = record.split_at_mut(node.len());
            values.copy_from_slice(&torn.diagonal[node.clone()]);
            match leaf::solve(values, &torn.off_diagonal[node.start..node.end - 1], floor) {
                Some(vectors) => rest[..vectors.len()].copy_from_slice(&vectors),
                None => values.fill(f64::NAN),
            }
        });
        Self { tree, records }
    }

    /// Iterates over the columns of `diag(leaves)`. Each item is the eigenvalue, the first row of the column's leaf,
    /// and the eigenvector's elements within that leaf.
    pub fn pairs(&self) -> impl Iterator<Item = (f64, usize, &[f64])> {
        let records = self.records.chunks(self.records.len() >> self.tree.depth);
        self.tree.nodes(self.tree.depth).zip(records).flat_map(|(node, record)| {
            let (values, vectors) = record.split_at(node.len());
            values.iter().zip(vectors.chunks(node.len())).map(move |(&value, vector)| (value, node.start, vector))
        })
    }

    fn frontier(&self) -> Frontier {
        Frontier {
            values: self.pairs().map(|(value, ..)| value).collect(),
            first_row: self.pairs().map(|(.., vector)| vector[0]).collect(),
            last_row: self.pairs().map(|(.., vector)| vector[vector.len() - 1]).collect(),
        }
    }
}
