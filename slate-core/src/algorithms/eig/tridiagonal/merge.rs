//! The merges of one level: from the eigenpairs of two halves to those of the whole.
//!
//! Let `Q = diag(Q₁, Q₂)` hold the eigenvectors of the halves. The merged matrix is `Q (D + rho z zᵀ) Qᵀ`, where z is
//! made from the last row of Q₁ and the first row of Q₂. Its eigenvectors are `Q G P diag(U, I)`, where G is a product
//! of rotations, P is a permutation, and U is a Cauchy-like matrix.

use std::ops::Range;

use super::deflate::{Deflation, deflate};
use super::secular::{self, Root};
use super::tabulate;
use super::tear::Tear;
use super::tree::Tree;
use crate::context::Context;
use crate::device::{Point, Rotation};
use crate::meter::count_work;
use crate::scalar::equilibrating_factor;
use crate::tuning::model::SECULAR_MULTIPLY_ADDS;

/// The factor `G P diag(U, I)` of one merge.
pub(super) struct Merge {
    pub rotations: Vec<Rotation>,
    /// The permutation P, as the order of the rotated columns: first the column of each pole, then the deflated
    /// columns.
    pub order: Vec<usize>,
    /// `U[i, j] = poles[i].weight roots[j].weight / poles[i].above(roots[j])`.
    pub poles: Vec<Point>,
    pub roots: Vec<Point>,
}

/// The data that the next merges need from the nodes of one level. For each column, it holds the eigenvalue and the
/// first and last elements of the eigenvector within its node.
pub(super) struct Frontier {
    pub values: Vec<f64>,
    pub first_row: Vec<f64>,
    pub last_row: Vec<f64>,
}

/// The secular equation of one merge, after deflation.
struct Equation {
    node: Range<usize>,
    rotations: Vec<Rotation>,
    order: Vec<usize>,
    /// The factor by which the poles and weights are scaled, so that the equation is solved at a norm near 1.
    factor: f64,
    poles: Vec<f64>,
    z: Vec<f64>,
    weights: Vec<f64>,
}

/// Computes the merges of one `level`, each of which undoes one of the `tears`. Updates `frontier` to describe that
/// level. Collective.
pub(super) fn merge_level(
    ctx: &Context,
    tree: Tree,
    level: usize,
    tears: impl Iterator<Item = Tear>,
    floor: f64,
    epsilon: f64,
    frontier: &mut Frontier,
) -> Vec<Merge> {
    let equations: Vec<Equation> = tears
        .enumerate()
        .map(|(index, tear)| {
            let top = tree.node(level + 1, 2 * index).len();
            Equation::new(frontier, tree.node(level, index), top, tear, floor, epsilon)
        })
        .collect();

    let roots = for_each_pole(ctx, &equations, 4, |e, j| secular::root(&equations[e].poles, &equations[e].weights, j));
    let exact = for_each_pole(ctx, &equations, 1, |e, i| {
        [secular::exact_weight(&equations[e].poles, &roots[e], i).copysign(equations[e].z[i])]
    });
    let sums = for_each_pole(ctx, &equations, 1, |e, j| {
        let Equation { node, poles, .. } = &equations[e];
        let rows = [&frontier.first_row, &frontier.last_row].map(|row| &row[node.clone()][..poles.len()]);
        secular::vector_sums(poles, exact[e].as_flattened(), rows, roots[e][j])
    });
    let pairs: usize = equations.iter().map(|equation| equation.poles.len().pow(2)).sum();
    count_work::<f64>(SECULAR_MULTIPLY_ADDS * pairs as f64 / ctx.grid().size() as f64);

    let solved = equations.into_iter().enumerate();
    solved.map(|(e, equation)| equation.into_merge(&roots[e], exact[e].as_flattened(), &sums[e], frontier)).collect()
}

/// Returns `value(e, i)` for each pole i of each equation e. One value costs about `passes` passes over the equation's
/// poles. Collective.
fn for_each_pole<const N: usize>(
    ctx: &Context,
    equations: &[Equation],
    passes: usize,
    value: impl Fn(usize, usize) -> [f64; N] + Sync,
) -> Vec<Vec<[f64; N]>> {
    let counts = equations.iter().map(|equation| equation.poles.len());
    let places: Vec<(usize, usize)> =
        counts.clone().enumerate().flat_map(|(e, count)| (0..count).map(move |i| (e, i))).collect();
    let cost = passes * counts.clone().max().unwrap_or(0);
    let mut all = tabulate(ctx, places.len(), cost, |k| value(places[k].0, places[k].1)).into_iter();
    counts.map(|count| all.by_ref().take(count).collect()).collect()
}

impl Equation {
    /// Sets up and deflates the merge of the two halves of `node`. The first half has order `top`. The node's part of
    /// `frontier` is updated to describe `Q G P`.
    fn new(frontier: &mut Frontier, node: Range<usize>, top: usize, tear: Tear, floor: f64, epsilon: f64) -> Self {
        let values = &mut frontier.values[node.clone()];
        let first_row = &mut frontier.first_row[node.clone()];
        let last_row = &mut frontier.last_row[node.clone()];
        let [of_top, of_bottom] = tear.vector();
        let from_top = last_row[..top].iter().map(|x| x * of_top);
        let mut z: Vec<f64> = from_top.chain(first_row[top..].iter().map(|x| x * of_bottom)).collect();
        first_row[top..].fill(0.0);
        last_row[..top].fill(0.0);

        let Deflation { rotations, kept, mut deflated, norm } = deflate(values, &mut z, tear.rho(), floor, epsilon);
        for row in [&mut *first_row, &mut *last_row] {
            for &Rotation { x, y, c, s } in &rotations {
                (row[x], row[y]) = (c * row[x] + s * row[y], c * row[y] - s * row[x]);
            }
        }
        // Sorting keeps adjacent deflated columns adjacent, so that the permutation can copy them in runs.
        deflated.sort_unstable();
        let order = [&kept[..], &deflated].concat();
        for list in [&mut *values, first_row, last_row] {
            let permuted: Vec<f64> = order.iter().map(|&j| list[j]).collect();
            list.copy_from_slice(&permuted);
        }

        let factor = equilibrating_factor::<f64>(norm);
        let poles = values[..kept.len()].iter().map(|value| value * factor).collect();
        let z: Vec<f64> = kept.iter().map(|&j| z[j]).collect();
        let weights = z.iter().map(|z| tear.rho() * factor * z * z).collect();
        Self { node, rotations, order, factor, poles, z, weights }
    }

    /// Returns the merge's factor, and updates the node's part of `frontier` to describe the merged eigenpairs. `exact`
    /// is the vector z for which the computed `roots` are exact, and `sums` holds each root's [`secular::vector_sums`].
    fn into_merge(self, roots: &[Root], exact: &[f64], sums: &[[f64; 3]], frontier: &mut Frontier) -> Merge {
        let Self { node, rotations, order, factor, poles, .. } = self;
        let poles = poles.iter().zip(exact).map(|(&origin, &weight)| Point { origin, offset: 0.0, weight }).collect();
        let mut points = Vec::with_capacity(roots.len());
        for ((j, &[origin, offset]), &[square, first, last]) in node.zip(roots).zip(sums) {
            let weight = 1.0 / square.sqrt();
            frontier.values[j] = (origin + offset) / factor;
            frontier.first_row[j] = first * weight;
            frontier.last_row[j] = last * weight;
            points.push(Point { origin, offset, weight });
        }
        Merge { rotations, order, poles, roots: points }
    }
}
