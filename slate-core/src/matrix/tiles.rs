//! A matrix, tile by tile. Nothing here is collective.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

use super::storage::Region;
use super::{Access, Matrix, Residency};
use crate::error::{Result, ensure};
use crate::layout::{Band, Block};
use crate::scalar::Scalar;

impl<T: Scalar> Matrix<'_, T> {
    /// The numbers of rows and columns of tiles.
    pub fn tiles(&self) -> (usize, usize) {
        (self.storage.host.rows.blocks(), self.storage.host.cols.blocks())
    }

    /// The matrix's rows and columns that tile (`i`, `j`) holds.
    ///
    /// # Errors
    /// `Shape` if there is no such tile, as for all methods that take a tile's indices.
    pub fn tile_ranges(&self, i: usize, j: usize) -> Result<(Range<usize>, Range<usize>)> {
        let (down, across) = self.tiles();
        ensure!(i < down && j < across, Shape, "there is no tile ({i}, {j}) in a matrix of {down} x {across} tiles");
        Ok((self.storage.host.rows.block_range(i), self.storage.host.cols.block_range(j)))
    }

    /// The rank that owns tile (`i`, `j`), numbered as [`Grid::rank`](crate::comm::Grid::rank) is.
    pub fn tile_owner(&self, i: usize, j: usize) -> Result<usize> {
        let (rows, cols) = self.tile_ranges(i, j)?;
        let all = self.storage.host;
        Ok(self.grid().rank_at(all.rows.owner(rows.start), all.cols.owner(cols.start)))
    }

    /// Where the current values of tile (`i`, `j`) are, if this rank owns it.
    pub fn tile_residency(&self, i: usize, j: usize) -> Result<Option<Residency>> {
        let (rows, cols) = self.tile_ranges(i, j)?;
        Ok((self.tile_owner(i, j)? == self.grid().rank()).then(|| self.storage.residency(rows.start, cols.start)))
    }

    /// Tile (`i`, `j`), if this rank owns it. It comes to the host if it is not there.
    pub fn tile(&self, i: usize, j: usize) -> Result<Option<ArrayView2<'_, T>>> {
        // SAFETY: the tile is current on the host, and cannot change while `self` is borrowed.
        let view = |tile: Block<T>| unsafe { ArrayView2::from_shape_ptr(shape(tile), tile.ptr()) };
        Ok(self.host_tile(i, j, Access::Read)?.map(view))
    }

    /// Tile (`i`, `j`) for writing, if this rank owns it. It comes to the host if it is not there.
    pub fn tile_mut(&mut self, i: usize, j: usize) -> Result<Option<ArrayViewMut2<'_, T>>> {
        // SAFETY: the tile is current on the host, and `self` is borrowed exclusively.
        let view = |tile: Block<T>| unsafe { ArrayViewMut2::from_shape_ptr(shape(tile), tile.ptr()) };
        Ok(self.host_tile(i, j, Access::Update)?.map(view))
    }

    fn host_tile(&self, i: usize, j: usize, access: Access) -> Result<Option<Block<T>>> {
        let (rows, cols) = self.tile_ranges(i, j)?;
        let region = Region { origin: (rows.start, cols.start), shape: (rows.len(), cols.len()), band: Band::ALL };
        self.storage.acquire(Residency::Host, region, access);
        Ok(Some(self.storage.host.sub(rows, cols).local).filter(|tile| !tile.is_empty()))
    }
}

fn shape<T>(tile: Block<T>) -> ndarray::StrideShape<ndarray::Ix2> {
    (tile.rows(), tile.cols()).strides((1, tile.ld()))
}
