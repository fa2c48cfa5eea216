//! A rank's part of a matrix, whole or tile by tile. Nothing here is collective.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, RawArrayViewMut, ShapeBuilder};

use super::storage::{Region, on_host};
use super::{Access, Matrix, Residency};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Band, HostBlock};
use crate::scalar::Scalar;

impl<T: Scalar> Matrix<'_, T> {
    /// The numbers of rows and columns of tiles.
    pub fn tiles(&self) -> (usize, usize) {
        (self.storage.host.rows.blocks(), self.storage.host.cols.blocks())
    }

    /// The indices of the tiles that this rank owns, column by column.
    pub fn own_tiles(&self) -> impl Iterator<Item = (usize, usize)> + use<T> {
        let own = |axis: Axis| (0..axis.blocks()).filter(move |&k| axis.owner(axis.block_range(k).start) == axis.me);
        let Dist { rows, cols, .. } = self.storage.host;
        own(cols).flat_map(move |j| own(rows).map(move |i| (i, j)))
    }

    /// Returns the global row index of each row of the [local array](Self::local), and the global column index of each
    /// of its columns.
    pub fn local_indices(&self) -> (Vec<usize>, Vec<usize>) {
        (self.storage.host.rows.owned().collect(), self.storage.host.cols.owned().collect())
    }

    /// Returns this rank's local array, as ScaLAPACK would store it. Elements that are only on a device are first
    /// copied to the host.
    ///
    /// # Example
    /// ```
    /// let grid = slate::Grid::world()?;
    /// let a = slate::Matrix::from_fn(&grid, (90, 70), |i, j| (i * j) as f64)?;
    /// let (rows, cols) = a.local_indices();
    /// assert!(a.local().indexed_iter().all(|((i, j), &x)| x == (rows[i] * cols[j]) as f64));
    /// # Ok::<(), slate::Error>(())
    /// ```
    pub fn local(&self) -> ArrayView2<'_, T> {
        // SAFETY: the array is up to date on the host, and cannot change while `self` is borrowed.
        unsafe { self.host_array(Access::Read).deref_into_view() }
    }

    /// Returns this rank's [local array](Self::local) for writing.
    pub fn local_mut(&mut self) -> ArrayViewMut2<'_, T> {
        // SAFETY: the array is up to date on the host, and `self` is borrowed exclusively.
        unsafe { self.host_array(Access::Update).deref_into_view_mut() }
    }

    fn host_array(&self, access: Access) -> RawArrayViewMut<T, Ix2> {
        self.storage.acquire(Residency::Host, self.storage.everything(), access);
        let local = on_host(self.storage.host.local);
        // SAFETY: the view has the block's own shape and strides. An empty block's address and strides may be invalid,
        // so they are not used.
        unsafe {
            match local.is_empty() {
                true => RawArrayViewMut::from_shape_ptr((local.rows(), local.cols()), std::ptr::dangling_mut()),
                false => RawArrayViewMut::from_shape_ptr(shape(local), local.ptr()),
            }
        }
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

    /// Returns tile (`i`, `j`), if this rank owns it. A tile that is only on a device is first copied to the host.
    pub fn tile(&self, i: usize, j: usize) -> Result<Option<ArrayView2<'_, T>>> {
        // SAFETY: the tile is current on the host, and cannot change while `self` is borrowed.
        let view = |tile: HostBlock<T>| unsafe { ArrayView2::from_shape_ptr(shape(tile), tile.ptr()) };
        Ok(self.host_tile(i, j, Access::Read)?.map(view))
    }

    /// Returns tile (`i`, `j`) for writing, if this rank owns it. A tile that is only on a device is first copied to
    /// the host.
    pub fn tile_mut(&mut self, i: usize, j: usize) -> Result<Option<ArrayViewMut2<'_, T>>> {
        // SAFETY: the tile is current on the host, and `self` is borrowed exclusively.
        let view = |tile: HostBlock<T>| unsafe { ArrayViewMut2::from_shape_ptr(shape(tile), tile.ptr()) };
        Ok(self.host_tile(i, j, Access::Update)?.map(view))
    }

    fn host_tile(&self, i: usize, j: usize, access: Access) -> Result<Option<HostBlock<T>>> {
        let (rows, cols) = self.tile_ranges(i, j)?;
        let region = Region { origin: (rows.start, cols.start), shape: (rows.len(), cols.len()), band: Band::ALL };
        self.storage.acquire(Residency::Host, region, access);
        Ok(Some(on_host(self.storage.host.sub(rows, cols).local)).filter(|tile| !tile.is_empty()))
    }
}

fn shape<T>(tile: HostBlock<T>) -> ndarray::StrideShape<Ix2> {
    (tile.rows(), tile.cols()).strides((1, tile.ld()))
}
