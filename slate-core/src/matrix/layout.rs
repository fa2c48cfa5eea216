//! The tile sizes of a matrix, and the rank that owns the first tile.

use crate::comm::{self, Grid};
use crate::error::{Result, ensure};
use crate::layout::{Axis, Place, Span};
use crate::tuning::algorithms::DEFAULT_BLOCK;

/// The limit on a dimension. It is far beyond any real matrix, and small enough that index arithmetic cannot overflow.
const LARGEST: usize = 1 << 48;

/// The shape of a matrix and its 2-D block-cyclic distribution, as in a ScaLAPACK descriptor.
///
/// The block size decides only who owns what. Routines choose their own panel widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: (usize, usize),
    blocks: (usize, usize),
    first_block: Option<(usize, usize)>,
    source: (usize, usize),
}

impl Layout {
    /// Describes a `rows` x `cols` matrix in tiles of 64 x 64, with the first tile at position (0, 0) in the grid.
    pub fn new(rows: usize, cols: usize) -> Self {
        Self { shape: (rows, cols), blocks: (DEFAULT_BLOCK, DEFAULT_BLOCK), first_block: None, source: (0, 0) }
    }

    /// Sets the tile size to `mb` rows and `nb` columns.
    #[must_use]
    pub fn blocks(self, mb: usize, nb: usize) -> Self {
        Self { blocks: (mb, nb), ..self }
    }

    /// Gives the first tile a different size from the rest.
    #[must_use]
    pub fn first_block(self, rows: usize, cols: usize) -> Self {
        Self { first_block: Some((rows, cols)), ..self }
    }

    /// Sets the process row and column that own the first tile.
    #[must_use]
    pub fn source(self, row: usize, col: usize) -> Self {
        Self { source: (row, col), ..self }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The rows and columns of a tile, as [`Layout::blocks`] has set them.
    pub fn block_shape(&self) -> (usize, usize) {
        self.blocks
    }

    /// The numbers of rows and columns of the first tile.
    pub fn first_block_shape(&self) -> (usize, usize) {
        self.first_block.unwrap_or(self.blocks)
    }

    /// The process row and column that own the first tile.
    pub fn source_position(&self) -> (usize, usize) {
        self.source
    }

    /// The numbers of rows and columns that this rank owns, as ScaLAPACK's `numroc` gives them.
    ///
    /// # Errors
    /// `Argument` if a block size is zero, or the source is outside the grid.
    pub fn local_shape(&self, grid: &Grid) -> Result<(usize, usize)> {
        let (rows, cols) = self.axes(comm::place(grid))?;
        Ok((rows.local_len(), cols.local_len()))
    }

    pub(super) fn of(rows: Axis, cols: Axis) -> Self {
        let blocks = (rows.block, cols.block);
        let first_block = Some((rows.first, cols.first)).filter(|&first| first != blocks);
        Self { shape: (rows.len, cols.len), blocks, first_block, source: (rows.source, cols.source) }
    }

    pub(crate) fn axes(&self, place: Place) -> Result<(Axis, Axis)> {
        let Self { shape, blocks, source, .. } = *self;
        let first = self.first_block_shape();
        let Place { p, q, .. } = place;
        ensure!(shape.0.max(shape.1) <= LARGEST, Shape, "a matrix cannot be {} x {}", shape.0, shape.1);
        ensure!(![blocks.0, blocks.1, first.0, first.1].contains(&0), Argument, "a block size must be at least 1");
        ensure!(source.0 < p && source.1 < q, Argument, "the source {source:?} is outside the {p}x{q} grid");
        Ok((
            Axis { first: first.0, source: source.0, ..place.cyclic(Span::Rows, shape.0, blocks.0) },
            Axis { first: first.1, source: source.1, ..place.cyclic(Span::Cols, shape.1, blocks.1) },
        ))
    }
}

impl From<(usize, usize)> for Layout {
    fn from((rows, cols): (usize, usize)) -> Self {
        Self::new(rows, cols)
    }
}
