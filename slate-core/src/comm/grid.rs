//! The process grid.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Arguments, Comm, Reduction};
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
    /// A cache of the results of [`Grid::subgrid`], by size.
    subgrids: RefCell<BTreeMap<usize, Grid>>,
}

impl Grid {
    fn arrange(all: Comm, place: Place, order: GridOrder) -> Self {
        let rows = Comm::split(&all, place.col, place.row);
        let cols = Comm::split(&all, place.row, place.col);
        Self(Rc::new(Shared { place, order, all, rows, cols, subgrids: RefCell::default() }))
    }

    /// Returns the 1 x `size` grid of the first `size` ranks. The remaining ranks get a one-row grid of their own. The
    /// first call for each size is collective.
    pub(crate) fn subgrid(&self, size: usize) -> Self {
        let Shared { all, subgrids, .. } = &*self.0;
        let order = GridOrder::RowMajor;
        if let Some(subgrid) = subgrids.borrow().get(&size) {
            return subgrid.clone();
        }
        let all = Comm::split(all, usize::from(all.rank() < size), all.rank());
        let place = Place { p: 1, q: all.size(), row: 0, col: all.rank() };
        let subgrid = Self::arrange(all, place, order);
        subgrids.borrow_mut().insert(size, subgrid.clone());
        subgrid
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
    let all = Comm::split(comm, 0, place.as_ref().map_or(rank, |place| place.index(Span::All)));
    let place = all.agree(&Arguments::of("Grid::new").with("the grid", (p, q, order)), place)?;
    Ok(Grid::arrange(all, place, order))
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
    let (row, col) = match order {
        GridOrder::RowMajor => (rank / q, rank % q),
        GridOrder::ColumnMajor => (rank % p, rank / p),
    };
    Ok(Place { p, q, row, col })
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
