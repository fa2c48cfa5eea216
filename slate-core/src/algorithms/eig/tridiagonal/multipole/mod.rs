//! The fast multipole method on a line, by interpolation at Chebyshev nodes (Fong and Darve, J. Comput. Phys. 228, 2009).
//!
//! It plans a product with `C[i, j] = wᵢ sⱼ / (xᵢ - yⱼ)` as O(k) small ones, for k sources x and k targets y that take turns. Both
//! are halved, by index, into one tree of cells. Far from a cell, `1 / (x - y)` is smooth across it, so its nodes stand for its
//! points: for its sources in a *multipole* expansion, and for its targets in a *local* one.
//!
//! ```text
//!   sources -> multipoles of leaves -> ... of parents
//!      |                 |                    |           a cell that is far, unless its parent is too
//!   targets <-  locals of leaves    <- ... of parents
//! ```
//!
//! In its barycentric form (Berrut and Trefethen, SIAM Review 46, 2004) an interpolation is a Cauchy-like matrix itself. So every
//! arrow is the same kind of [`Term`]. Each element of C is reproduced to a few roundings of its own size.

#[cfg(test)]
mod tests;

use std::f64::consts::PI;
use std::ops::Range;

use crate::device::{Array, Effect, Group, Point, Term};

/// A point is far from a cell if the gap between them is this share of the cell's width. Each node then gains a factor of 5.4.
const FAR: f64 = 0.9;

/// With no more leaves than this, expansions save nothing.
const FEW_LEAVES: usize = 4;

/// The sizes that a product is planned with.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Multipole {
    /// The sources in a leaf.
    pub leaf: usize,
    /// The nodes of an expansion.
    pub nodes: usize,
}

/// A product, in the form of [`Cauchy`](crate::device::Cauchy).
pub(super) struct Planned {
    pub terms: Vec<Term>,
    pub points: Vec<Point>,
}

impl Multipole {
    /// For a precision with this `epsilon`.
    pub fn new(leaf: usize, epsilon: f64) -> Self {
        Self { leaf, nodes: if epsilon < 1e-10 { 20 } else { 10 } }
    }

    fn expands(self, k: usize) -> bool {
        k > FEW_LEAVES * self.leaf
    }

    fn cells(self, k: usize) -> usize {
        2 * k.div_ceil(self.leaf) - 1
    }

    /// The most points that a product of order `k`, or less, has.
    pub fn most_points(self, k: usize) -> usize {
        if self.expands(k) { 4 * k + 3 * self.nodes * self.cells(k) } else { 2 * k }
    }

    /// The most columns that its expansions take: a multipole for each cell, and a local for each level.
    pub fn most_expansions(self, k: usize) -> usize {
        if self.expands(k) { self.nodes * (self.cells(k) + self.cells(k).ilog2() as usize + 2) } else { 0 }
    }

    /// About how many terms it has, if the points are evenly spread.
    pub fn terms(self, k: usize) -> usize {
        if self.expands(k) { 7 * self.cells(k) } else { k.div_ceil(self.leaf).pow(2) }
    }

    /// About how many multiply-adds it takes for each element of a row, if the points are evenly spread.
    pub fn work(self, k: usize) -> f64 {
        let [k, leaf, nodes] = [k, self.leaf, self.nodes].map(|count| count as f64);
        k.min(3.0 * leaf + 2.0 * nodes + 10.0 * nodes * nodes / leaf)
    }

    /// Both lists ascend, and their elements take turns.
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

/// Some sources, and the targets with the same indices.
struct Cell {
    indices: Range<usize>,
    halves: Option<[usize; 2]>,
    lowest: Point,
    highest: Point,
    /// The largest weight of a source, and that of a target. An expansion is scaled by it, to stay within single precision's range.
    source_scale: f64,
    target_scale: f64,
    table: CellTable,
    has_multipole: bool,
}

/// Where the lists of a cell's points start in the table.
#[derive(Clone, Copy, Default)]
struct CellTable {
    /// Its nodes, with weights of 1.
    nodes: usize,
    /// Its nodes, with their barycentric weights.
    barycentric: usize,
    /// Its nodes, as its parent interpolates at them.
    in_parent: usize,
    /// A leaf's sources and targets, as it interpolates at them.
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

/// A local expansion that has been set. Only those on the way from the root are needed at once, so they form a stack.
#[derive(Clone, Copy)]
struct Local {
    cell: usize,
    slot: usize,
}

/// A term whose destination is still to be named.
struct Contribution {
    from: Group,
    /// The first of the destination's points.
    point: usize,
    scale: f64,
}

struct Planner {
    sizes: Multipole,
    k: usize,
    /// Halves come before their parent.
    cells: Vec<Cell>,
    planned: Planned,
}

impl Planner {
    /// Adds a cell with all those below it.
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

    /// Adds some of the table's points again, with their weights over the denominator of a cell's barycentric formula.
    fn add_interpolated(&mut self, cell: usize, first: usize, len: usize) -> usize {
        let cell = &self.cells[cell];
        let nodes = &self.planned.points[cell.table.barycentric..][..self.sizes.nodes];
        let denominator = |x: Point| nodes.iter().map(|&node| node.weight / x.above(node)).sum::<f64>();
        let interpolated = self.planned.points[first..][..len].iter().map(|&(mut x)| {
            let mut sum = denominator(x);
            if !sum.is_finite() {
                // It has hit a node. A rounding error away, the formula is as good as anywhere.
                x.offset += 2.0 * f64::EPSILON * cell.width();
                sum = denominator(x);
            }
            Point { weight: x.weight / sum, ..x }
        });
        self.add_points(interpolated.collect::<Vec<_>>())
    }

    /// Plans all that is left to do for the targets in a `cell`: to take what its parent's local expansion, if any, holds, and to
    /// meet the sources in some `others`.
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

        let local = (!far.is_empty()).then(|| Local { cell, slot: parent.map_or(0, |parent| parent.slot + 1) });
        if let Some(local) = local {
            self.add_sum(far, self.local(local));
        }
        match halves {
            Some(halves) => halves.into_iter().for_each(|half| self.descend(half, for_halves.clone(), local)),
            None => {
                // The small terms come first.
                near.splice(0..0, local.map(|local| self.interpolation(local, table.targets, 1.0)));
                self.add_sum(near, targets);
            }
        }
    }

    fn sources(&self, cell: usize) -> Group {
        let indices = &self.cells[cell].indices;
        Group { array: Array::Sources, column: indices.start, point: indices.start, len: indices.len() }
    }

    /// A cell's multipole expansion, and what it is to be multiplied by. It is planned when it is first needed, while its sources
    /// are about to be read anyway.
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

    /// `scale` times the values of a local expansion at the points from `point` on.
    fn interpolation(&self, local: Local, point: usize, scale: f64) -> Contribution {
        // A term takes the points from the nodes, and the formula the nodes from the points.
        Contribution { from: self.local(local), point, scale: -scale / self.cells[local.cell].target_scale }
    }

    /// Plans to set the columns of `to` to a sum.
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
