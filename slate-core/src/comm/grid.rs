//! The process grid.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Arguments, Comm, NodeShape, Nodes, Reduction};
use crate::error::{Result, ensure};
use crate::layout::{Place, Span};
use crate::scalar::Scalar;

/// How the ranks of a communicator fill a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GridOrder {
    /// Rank `r` is at (`r / q`, `r % q`).
    RowMajor,
    /// Rank `r` is at (`r % p`, `r / p`).
    ColumnMajor,
}

/// A p x q grid that ranks fill in order. They fill the first `height` process rows column by column, and then the next
/// `height` rows. So consecutive ranks, such as those of a node, form a patch of that height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Arrangement {
    pub p: usize,
    pub q: usize,
    /// A divisor of p.
    pub height: usize,
}

impl Arrangement {
    pub fn in_order(p: usize, q: usize, order: GridOrder) -> Self {
        Self { p, q, height: if order == GridOrder::RowMajor { 1 } else { p } }
    }

    /// The arrangements of `size` ranks that differ in their shape, or in the patch of a node of `on_node` ranks.
    pub fn all(size: usize, on_node: f64) -> impl Iterator<Item = Self> {
        let divisors = |number: usize| (1..=number).filter(move |&divisor| number.is_multiple_of(divisor));
        let has_patches = on_node > 1.0 && on_node < size as f64;
        divisors(size).flat_map(move |p| {
            let is_patch = move |height: usize| has_patches && p < size && height as f64 <= on_node;
            let heights = divisors(p).rev().filter(move |&height| height == p || is_patch(height));
            heights.map(move |height| Self { p, q: size / p, height })
        })
    }

    /// The place of the rank that has this `index` in the order.
    pub fn place_of(self, index: usize) -> Place {
        let Self { p, q, height } = self;
        Place { p, q, row: index / (height * q) * height + index % height, col: index / height % q }
    }

    /// How the nodes lie in the grid, if each has this many consecutive `ranks`.
    pub fn node_shape(self, ranks: f64) -> NodeShape {
        let ranks = ranks.min((self.p * self.q) as f64);
        let in_row = (ranks / self.height as f64).clamp(1.0, self.q as f64);
        NodeShape { ranks, in_column: ranks / in_row, in_row }
    }
}

/// How a grid is derived from another.
#[derive(PartialEq, Eq, Hash)]
enum Derivation {
    Subgrid(usize),
    Rearranged(Arrangement),
}

/// The ranks of a communicator, arranged in `p` rows and `q` columns.
///
/// A grid has communicators of its own, so its messages never match the program's receives. Clones share the
/// communicators, and count as the same grid. A grid stays on the thread that made it, and only that thread calls MPI
/// for it.
#[derive(Clone)]
pub struct Grid(Rc<Shared>);

struct Shared {
    place: Place,
    order: GridOrder,
    /// All ranks, numbered down the grid's columns as in [`Span::All`], regardless of `order`.
    all: Comm,
    /// The process column, whose members differ by row.
    rows: Comm,
    /// The process row.
    cols: Comm,
    /// The ranks of `all` on each node.
    nodes: Nodes,
    node_shape: NodeShape,
    /// A cache of the grids that routines have derived from this one.
    derived: RefCell<HashMap<Derivation, Grid>>,
}

impl Grid {
    /// Makes the grid of the ranks of `all`, which already knows its `nodes`. Collective.
    fn arrange(all: Comm, nodes: Nodes, place: Place, order: GridOrder) -> Self {
        let Place { p, row, col, .. } = place;
        let rows = all.split_within_grid(col, row, &nodes.renumbered(&|rank| (rank / p == col).then_some(rank % p)));
        let cols = all.split_within_grid(row, col, &nodes.renumbered(&|rank| (rank % p == row).then_some(rank / p)));
        let node_shape = nodes.shape_in(place);
        Self(Rc::new(Shared { place, order, all, rows, cols, nodes, node_shape, derived: RefCell::default() }))
    }

    /// Returns the 1 x `size` grid of the first `size` ranks. The remaining ranks get a one-row grid of their own. The
    /// first call for each size is collective.
    pub(crate) fn subgrid(&self, size: usize) -> Self {
        let me = self.0.all.rank();
        let members = if me < size { 0..size } else { size..self.size() };
        let arrangement = Arrangement::in_order(1, members.len(), GridOrder::RowMajor);
        let place_of = |rank: usize| members.contains(&rank).then(|| arrangement.place_of(rank - members.start));
        self.derive(Derivation::Subgrid(size), members.start, &place_of)
    }

    /// Returns the grid that all ranks fill in [node order](super::nodes). The first call for each arrangement is
    /// collective.
    pub(crate) fn rearranged(&self, arrangement: Arrangement) -> Self {
        let mut seats = vec![0; self.size()];
        self.nodes().ranks_by_seat().into_iter().enumerate().for_each(|(seat, rank)| seats[rank] = seat);
        self.derive(Derivation::Rearranged(arrangement), 0, &|rank| Some(arrangement.place_of(seats[rank])))
    }

    /// Returns the grid of the ranks that pass the same `colour`. `place_of` gives each of them its place there.
    fn derive(&self, derivation: Derivation, colour: usize, place_of: &dyn Fn(usize) -> Option<Place>) -> Self {
        let Shared { all, nodes, derived, .. } = &*self.0;
        let make = || {
            let place = place_of(all.rank()).expect("a rank is in its own grid");
            let nodes = nodes.renumbered(&|rank| Some(place_of(rank)?.index(Span::All)));
            let all = all.split_within_grid(colour, place.index(Span::All), &nodes);
            Self::arrange(all, nodes, place, GridOrder::ColumnMajor)
        };
        derived.borrow_mut().entry(derivation).or_insert_with(make).clone()
    }

    /// This grid, as if each rank were on the node that `node_of` names. Collective.
    #[cfg(test)]
    pub(crate) fn with_nodes(&self, node_of: &dyn Fn(usize) -> usize) -> Self {
        let Shared { place, order, ref all, .. } = *self.0;
        let labels = Vec::from_iter(place.peers(Span::All).map(|peer| node_of(self.rank_at(peer.row, peer.col))));
        let nodes = Nodes::labelled(&labels);
        Self::arrange(all.split_within_grid(0, all.rank(), &nodes), nodes, place, order)
    }

    /// The ranks on each node, numbered as in [`Span::All`].
    pub(crate) fn nodes(&self) -> &Nodes {
        &self.0.nodes
    }

    pub(crate) fn node_shape(&self) -> NodeShape {
        self.0.node_shape
    }

    /// This rank's position in [node order](super::nodes).
    pub(crate) fn seat(&self) -> usize {
        self.0.nodes.seat_of(self.0.all.rank())
    }

    /// For each rank of this grid, its place in `other`. One of the two grids is [rearranged](Grid::rearranged) from
    /// the other, so a rank has the same seat in both.
    pub(crate) fn places_in(&self, other: &Self) -> Vec<Place> {
        let (p, q) = other.shape();
        let mut places = vec![other.0.place; self.size()];
        for (here, there) in self.nodes().ranks_by_seat().into_iter().zip(other.nodes().ranks_by_seat()) {
            places[here] = Arrangement::in_order(p, q, GridOrder::ColumnMajor).place_of(there);
        }
        places
    }

    /// The numbers of process rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.0.place.p, self.0.place.q)
    }

    /// This rank's process row and column.
    pub fn position(&self) -> (usize, usize) {
        (self.0.place.row, self.0.place.col)
    }

    /// This rank's number in the communicator that the grid was made from.
    pub fn rank(&self) -> usize {
        self.rank_at(self.0.place.row, self.0.place.col)
    }

    /// How many ranks the grid has.
    pub fn size(&self) -> usize {
        self.0.all.size()
    }

    /// Replaces each of the `values` with its sum over all ranks. Collective.
    ///
    /// # Errors
    /// `Inconsistent` if the number or the type of the values differs between ranks. The values are then unchanged.
    ///
    /// # Example
    /// ```
    /// let grid = slate::Grid::world()?;
    /// let mut ranks = [1.0];
    /// grid.sum(&mut ranks)?;
    /// assert_eq!(ranks, [grid.size() as f64]);
    /// # Ok::<(), slate::Error>(())
    /// ```
    pub fn sum<T: Scalar>(&self, values: &mut [T]) -> Result<()> {
        let arguments = Arguments::of("Grid::sum")
            .with("the number of values", values.len())
            .with("the element type", T::PRECISION as u8);
        self.0.all.agree(&arguments, Ok(()))?;
        self.0.all.all_reduce(values, Reduction::Sum);
        Ok(())
    }

    pub(crate) fn rank_at(&self, row: usize, col: usize) -> usize {
        match self.0.order {
            GridOrder::RowMajor => row * self.0.place.q + col,
            GridOrder::ColumnMajor => row + self.0.place.p * col,
        }
    }

    /// Returns the grid position of `rank`, which is numbered as [`Grid::rank`] is.
    pub(crate) fn place_of(&self, rank: usize) -> Result<Place> {
        ensure!(rank < self.size(), Argument, "there is no rank {rank} in a grid of {}", self.size());
        locate(rank, self.size(), self.0.place.p, self.0.place.q, self.0.order)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grid").field("shape", &self.shape()).field("position", &self.position()).finish()
    }
}

/// Creates a grid as `Grid::new` does, but without checking the calling thread. This is for callers that are
/// responsible for their own threading, as ScaLAPACK's callers are.
///
/// # Safety
/// MPI is running, and no other thread calls it while this one does, unless MPI allows that.
///
/// # Errors
/// `Grid` and `Inconsistent`.
pub unsafe fn grid_on_any_thread(comm: &Comm, p: usize, q: usize, order: GridOrder) -> Result<Grid> {
    comm.require_own("Grid::new")?;
    let rank = comm.rank();
    let size = comm.size();
    let place = locate(rank, size, p, q, order);
    let mut all = Comm::split(comm, 0, place.as_ref().map_or(rank, |place| place.index(Span::All)));
    let place = all.agree(&Arguments::of("Grid::new").with("the grid", (p, q, order)), place)?;
    let first_on_node = all.node(0).collect(&[all.rank()])[0];
    let nodes = Nodes::labelled(&all.collect(&[first_on_node]));
    all.learn_nodes(&nodes);
    Ok(Grid::arrange(all, nodes, place, order))
}

/// The most nearly square shape for a grid of `size` ranks, with no more rows than columns.
pub fn squarest(size: usize) -> (usize, usize) {
    let p = (1..=size.isqrt()).rfind(|&p| size.is_multiple_of(p)).unwrap_or(1);
    (p, size / p)
}

fn locate(rank: usize, size: usize, p: usize, q: usize, order: GridOrder) -> Result<Place> {
    ensure!(
        p.checked_mul(q) == Some(size),
        Grid,
        "a {p}x{q} grid does not fit a communicator of {size} ranks; choose p and q whose product is {size}"
    );
    Ok(Arrangement::in_order(p, q, order).place_of(rank))
}

/// This rank's place in `grid`.
pub fn place(grid: &Grid) -> Place {
    grid.0.place
}

/// Returns the communicator of the ranks that differ from this rank only along `span`. Their ranks in it are their
/// owner indices in `span`.
///
/// # Panics
/// For [`Span::None`], which needs no messages.
pub fn communicator(grid: &Grid, span: Span) -> &Comm {
    match span {
        Span::None => panic!("a rank sends itself no messages"),
        Span::Rows => &grid.0.rows,
        Span::Cols => &grid.0.cols,
        Span::All => &grid.0.all,
    }
}
