//! The fast multipole method on a line, by interpolation at Chebyshev nodes (Fong and Darve, J. Comput. Phys. 228,
//! 2009).
//!
//! This module plans a product with `C[i, j] = wᵢ sⱼ / (xᵢ - yⱼ)` as O(k) small products, for k sources x and k targets
//! y that interlace. Both lists are halved recursively by index, into one tree of cells. If y is far from a cell,
//! `1 / (x - y)` is smooth across the cell, and likewise for a far x. The cell's Chebyshev nodes can then stand for its
//! points: for its sources in a *multipole* expansion, and for its targets in a *local* expansion.
//!
//! ```text
//!   sources -> multipoles of leaves -> ... of parents
//!      |                 |                    |           between far cells, unless their parents are far too
//!   targets <-  locals of leaves    <- ... of parents
//! ```
//!
//! In barycentric form (Berrut and Trefethen, SIAM Review 46, 2004), an interpolation is itself a Cauchy-like matrix.
//! So every arrow in the diagram is the same kind of [`Term`]. Each element of C is reproduced with a relative error of
//! a few roundings.

#[cfg(test)]
mod tests;

use std::f64::consts::PI;
use std::ops::Range;

use crate::device::{Array, Effect, Group, Point, Term};
use crate::tuning::Traversal;
use crate::tuning::algorithms::MAX_DIRECT_LEAVES;

/// A point is far from a cell if the gap between them is at least this fraction of the cell's width. Each additional
/// node then reduces the interpolation error by a factor of 5.4.
const FAR: f64 = 0.9;

/// The sizes that a product is planned with.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Multipole {
    /// The number of sources in a leaf.
    pub leaf: usize,
    /// The number of Chebyshev nodes in an expansion.
    pub nodes: usize,
    pub traversal: Traversal,
}

/// A planned product, in the form that [`Cauchy`](crate::device::Cauchy) takes.
pub(super) struct Planned {
    pub terms: Vec<Term>,
    pub points: Vec<Point>,
}

impl Multipole {
    /// Chooses enough nodes for a precision with this `epsilon`.
    pub fn new(leaf: usize, epsilon: f64, traversal: Traversal) -> Self {
        Self { leaf, nodes: if epsilon < 1e-10 { 20 } else { 10 }, traversal }
    }

    fn expands(self, k: usize) -> bool {
        k > MAX_DIRECT_LEAVES * self.leaf
    }

    fn cells(self, k: usize) -> usize {
        2 * k.div_ceil(self.leaf) - 1
    }

    /// Returns an upper bound on the number of points in a product of order at most `k`.
    pub fn most_points(self, k: usize) -> usize {
        if self.expands(k) { 4 * k + 3 * self.nodes * self.cells(k) } else { 2 * k }
    }

    /// Returns an upper bound on the columns needed for the expansions of a product of order `k`. There is a multipole
    /// expansion for each cell, and a [local expansion](Local) for each level or for each cell.
    pub fn most_expansions(self, k: usize) -> usize {
        if !self.expands(k) {
            return 0;
        }
        let locals = match self.traversal {
            Traversal::DepthFirst => self.cells(k).ilog2() as usize + 2,
            Traversal::ByLevel => self.cells(k),
        };
        self.nodes * (self.cells(k) + locals)
    }

    /// Estimates the number of terms in a product of order `k`, for evenly spread points.
    pub fn terms(self, k: usize) -> usize {
        if self.expands(k) { 7 * self.cells(k) } else { k.div_ceil(self.leaf).pow(2) }
    }

    /// Estimates the multiply-adds for each element of a row in a product of order `k`, for evenly spread points.
    pub fn work(self, k: usize) -> f64 {
        let [k, leaf, nodes] = [k, self.leaf, self.nodes].map(|count| count as f64);
        k.min(3.0 * leaf + 2.0 * nodes + 10.0 * nodes * nodes / leaf)
    }

    /// Plans the product for these points. Both lists must be ascending, and must interlace.
    pub(super) fn plan(self, sources: &[Point], targets: &[Point]) -> Planned {
        let k = sources.len();
        let points = [sources, targets].concat();
        let mut planner = Planner { sizes: self, k, cells: Vec::new(), planned: Planned { terms: Vec::new(), points } };
        if k > 0 {
            let root = planner.add_cell(0..k);
            if self.expands(k) {
                (0..=root).for_each(|cell| planner.add_nodes(cell));
                (0..=root).for_each(|cell| planner.add_interpolations(cell));
            }
            planner.descend(root, vec![root], None);
        }
        planner.planned
    }
}

/// A cell of the tree: a range of sources, and the targets with the same indices.
struct Cell {
    indices: Range<usize>,
    halves: Option<[usize; 2]>,
    lowest: Point,
    highest: Point,
    /// The largest magnitude of a source's weight. `target_scale` is the same for the targets. The expansions are
    /// scaled by these, to stay within the range of single precision.
    source_scale: f64,
    target_scale: f64,
    table: CellTable,
    has_multipole: bool,
}

/// The offsets of a cell's lists of points in the table `Planned::points`.
#[derive(Clone, Copy, Default)]
struct CellTable {
    /// The cell's nodes, with weights of 1.
    nodes: usize,
    /// The cell's nodes, with their barycentric weights.
    barycentric: usize,
    /// The cell's nodes, weighted as evaluation points of the parent's interpolation.
    in_parent: usize,
    /// A leaf's sources, weighted as evaluation points of the leaf's interpolation. `targets` is the same for its
    /// targets.
    sources: usize,
    targets: usize,
}

impl Cell {
    fn width(&self) -> f64 {
        self.highest.above(self.lowest)
    }

    fn is_leaf(&self) -> bool {
        self.halves.is_none()
    }
}

/// A local expansion that has been planned. In a depth-first traversal, only the expansions on the path from the root
/// are needed at the same time, so their slots form a stack. Otherwise each cell has its own slot.
#[derive(Clone, Copy)]
struct Local {
    cell: usize,
    slot: usize,
}

/// A term whose destination columns have not been assigned yet.
struct Contribution {
    from: Group,
    /// The offset of the destination's first point in the table.
    point: usize,
    scale: f64,
}

struct Planner {
    sizes: Multipole,
    k: usize,
    /// The cells in postorder: the halves come before their parent.
    cells: Vec<Cell>,
    planned: Planned,
}

impl Planner {
    /// Adds the cell for `indices` and all its descendants, and returns the cell's index.
    fn add_cell(&mut self, indices: Range<usize>) -> usize {
        let leaves = indices.len().div_ceil(self.sizes.leaf);
        let middle = indices.start + leaves.div_ceil(2) * self.sizes.leaf;
        let halves = (leaves > 1).then(|| [indices.start..middle, middle..indices.end].map(|half| self.add_cell(half)));
        let [sources, targets] = [0, self.k].map(|first| &self.planned.points[first..][indices.clone()]);
        let [first, second] = if targets[0].above(sources[0]) > 0.0 { [sources, targets] } else { [targets, sources] };
        let scale = |points: &[Point]| points.iter().fold(f64::MIN_POSITIVE, |most, x| x.weight.abs().max(most));
        self.cells.push(Cell {
            lowest: first[0],
            highest: second[indices.len() - 1],
            source_scale: scale(sources),
            target_scale: scale(targets),
            indices,
            halves,
            table: CellTable::default(),
            has_multipole: false,
        });
        self.cells.len() - 1
    }

    fn add_points(&mut self, points: impl IntoIterator<Item = Point>) -> usize {
        let start = self.planned.points.len();
        self.planned.points.extend(points);
        start
    }

    fn add_nodes(&mut self, cell: usize) {
        let Point { origin, offset, .. } = self.cells[cell].lowest;
        let width = self.cells[cell].width();
        let count = self.sizes.nodes;
        let nodes = (0..count).map(|node| {
            let (sine, cosine) = (PI * (node as f64 + 0.5) / count as f64).sin_cos();
            Point {
                origin,
                offset: offset + 0.5 * width * (1.0 - cosine),
                weight: if node % 2 == 0 { sine } else { -sine },
            }
        });
        let nodes: Vec<Point> = nodes.collect();
        self.cells[cell].table.nodes = self.add_points(nodes.iter().map(|&node| Point { weight: 1.0, ..node }));
        self.cells[cell].table.barycentric = self.add_points(nodes);
    }

    fn add_interpolations(&mut self, cell: usize) {
        let Cell { ref indices, halves, .. } = self.cells[cell];
        let (first, len) = (indices.start, indices.len());
        for half in halves.into_iter().flatten() {
            self.cells[half].table.in_parent =
                self.add_interpolated(cell, self.cells[half].table.nodes, self.sizes.nodes);
        }
        if halves.is_none() {
            self.cells[cell].table.sources = self.add_interpolated(cell, first, len);
            self.cells[cell].table.targets = self.add_interpolated(cell, self.k + first, len);
        }
    }

    /// Appends a copy of the `len` points from `first` on to the table, and returns its offset. Each weight is divided
    /// by the denominator of the cell's barycentric formula at that point.
    fn add_interpolated(&mut self, cell: usize, first: usize, len: usize) -> usize {
        let cell = &self.cells[cell];
        let nodes = &self.planned.points[cell.table.barycentric..][..self.sizes.nodes];
        let denominator = |x: Point| nodes.iter().map(|&node| node.weight / x.above(node)).sum::<f64>();
        let interpolated = self.planned.points[first..][..len].iter().map(|&(mut x)| {
            let mut sum = denominator(x);
            if !sum.is_finite() {
                // The point coincides with a node. Move it by a rounding error, where the formula is as accurate as
                // anywhere else.
                x.offset += 2.0 * f64::EPSILON * cell.width();
                sum = denominator(x);
            }
            Point { weight: x.weight / sum, ..x }
        });
        self.add_points(interpolated.collect::<Vec<_>>())
    }

    /// Plans the remaining terms for the targets in `cell`. They come from the `parent`'s local expansion, if there is
    /// one, and from the sources in the cells `others`.
    fn descend(&mut self, cell: usize, mut others: Vec<usize>, parent: Option<Local>) {
        let Cell { ref indices, halves, table, target_scale, .. } = self.cells[cell];
        let targets = Group { array: Array::Targets, column: indices.start, point: 0, len: indices.len() };
        let own_points = self.k + indices.start;
        let mut far = Vec::from_iter(parent.map(|parent| self.interpolation(parent, table.in_parent, target_scale)));
        let mut near = Vec::new();
        let mut for_halves = Vec::new();

        while let Some(other) = others.pop() {
            let [this, that] = [cell, other].map(|index| &self.cells[index]);
            let gap = this.lowest.above(that.highest).max(that.lowest.above(this.highest));
            let [has_local, has_multipole] =
                [this, that].map(|cell| self.sizes.expands(self.k) && gap >= FAR * cell.width());
            if (has_local || this.is_leaf()) && (has_multipole || that.is_leaf()) {
                let (from, scale) = if has_multipole { self.multipole(other) } else { (self.sources(other), 1.0) };
                if has_local {
                    far.push(Contribution { from, point: table.nodes, scale: scale * target_scale });
                } else {
                    near.push(Contribution { from, point: own_points, scale });
                }
            } else if let Some(halves) = that.halves.filter(|_| this.is_leaf() || that.width() > this.width()) {
                others.extend(halves.into_iter().rev());
            } else {
                for_halves.insert(0, other);
            }
        }

        let slot = match self.sizes.traversal {
            Traversal::DepthFirst => parent.map_or(0, |parent| parent.slot + 1),
            Traversal::ByLevel => cell,
        };
        let local = (!far.is_empty()).then_some(Local { cell, slot });
        if let Some(local) = local {
            self.add_sum(far, self.local(local));
        }
        match halves {
            Some(halves) => halves.into_iter().for_each(|half| self.descend(half, for_halves.clone(), local)),
            None => {
                // The far field is small, so it is summed first.
                near.splice(0..0, local.map(|local| self.interpolation(local, table.targets, 1.0)));
                self.add_sum(near, targets);
            }
        }
    }

    fn sources(&self, cell: usize) -> Group {
        let indices = &self.cells[cell].indices;
        Group { array: Array::Sources, column: indices.start, point: indices.start, len: indices.len() }
    }

    /// Returns a cell's multipole expansion, and the scale factor that it must be multiplied by. The expansion is
    /// planned when it is first needed, because its sources are then about to be read anyway.
    fn multipole(&mut self, cell: usize) -> (Group, f64) {
        let Cell { halves, table, source_scale, .. } = self.cells[cell];
        let len = self.sizes.nodes;
        let expansion = Group { array: Array::Expansions, column: cell * len, point: table.nodes, len };
        if !std::mem::replace(&mut self.cells[cell].has_multipole, true) {
            let part = |from: Group, point: usize, scale: f64| Contribution {
                from: Group { point, ..from },
                point: table.barycentric,
                scale: scale / source_scale,
            };
            let parts = match halves {
                None => vec![part(self.sources(cell), table.sources, 1.0)],
                Some(halves) => Vec::from(halves.map(|half| {
                    let (from, scale) = self.multipole(half);
                    part(from, self.cells[half].table.in_parent, scale)
                })),
            };
            self.add_sum(parts, expansion);
        }
        (expansion, source_scale)
    }

    fn local(&self, Local { cell, slot }: Local) -> Group {
        let len = self.sizes.nodes;
        let point = self.cells[cell].table.barycentric;
        Group { array: Array::Expansions, column: (self.cells.len() + slot) * len, point, len }
    }

    /// Returns the contribution that evaluates `scale` times a local expansion at the table's points from `point` on.
    fn interpolation(&self, local: Local, point: usize, scale: f64) -> Contribution {
        // The sign is flipped because a term divides by `node - point`, and the barycentric formula by `point - node`.
        Contribution { from: self.local(local), point, scale: -scale / self.cells[local.cell].target_scale }
    }

    /// Adds the terms that set the columns of `to` to the sum of `parts`.
    fn add_sum(&mut self, parts: Vec<Contribution>, to: Group) {
        let terms = parts.into_iter().enumerate().map(|(index, Contribution { from, point, scale })| Term {
            from,
            to: Group { point, ..to },
            scale,
            effect: if index == 0 { Effect::Sets } else { Effect::Adds },
        });
        self.planned.terms.extend(terms);
    }
}
