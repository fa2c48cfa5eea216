//! The operations of the back-transformation through the band (`unmtr_hb2st`), which applies the bulge chase's
//! reflectors to Z. The device chooses how Z is stored during these operations.

use crate::layout::Block;

/// The matrix Z during the back-transformation. Between [`Sweeping::Start`] and [`Sweeping::Finish`], its elements are
/// stored in an order that only the device knows.
#[derive(Clone, Copy)]
pub struct PackedZ<T> {
    /// The column-major Z before the start and after the finish. In between, this memory holds most of the reordered
    /// elements.
    pub plain: Block<T>,
    /// Extra storage with as many rows as `plain`, and as many columns as the device [asks
    /// for](super::Sizing::spare_columns). If there are any spare columns, the leading dimension of both blocks must
    /// equal their number of rows.
    pub spare: Block<T>,
}

impl<T> PackedZ<T> {
    /// Returns the number of rows of Z.
    pub fn rows(&self) -> usize {
        self.plain.rows()
    }

    /// Returns the number of columns of Z.
    pub fn cols(&self) -> usize {
        self.plain.cols()
    }
}

/// Applies the reflectors of consecutive sweeps of the bulge chase to Z, starting with the last sweep.
#[derive(Clone, Copy)]
pub struct Sweeps<T> {
    /// The reflectors `I - tau v vᴴ`, with sweep j in column j.
    ///
    /// Reflector k of a sweep is stored from row `k band` on, with `tau` in place of the leading 1 of `v`. It acts on
    /// the `band` rows of `z` from row `first_row + j + k band` on, or on as many of them as exist. For each k that
    /// this block has rows for, the first sweep's reflector k must start within `z`.
    pub reflectors: Block<T>,
    /// The length of a reflector.
    pub band: usize,
    /// The row of `z` in which the first reflector of the first sweep starts.
    pub first_row: usize,
    /// The first column of `z` that needs updating. The earlier columns are zero in the rows that the reflectors act
    /// on. The index must be less than the number of columns of `z`.
    pub first_col: usize,
    /// The matrix that the reflectors act on.
    pub z: PackedZ<T>,
    /// Workspace of the size that [`Sizing::sweeps_scratch`](super::Sizing::sweeps_scratch) returns.
    pub scratch: Block<u8>,
}

/// One step of the back-transformation on a [`PackedZ`].
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Sweeping<T> {
    /// Reorders `z` from column-major into the device's order. `scratch` is the same workspace as in [`Sweeps`].
    Start { z: PackedZ<T>, scratch: Block<u8> },
    /// Applies a batch of sweeps to Z.
    Apply(Sweeps<T>),
    /// Copies rows of `z`, starting with row `first`, to the column-major block `to`.
    GetRows { z: PackedZ<T>, first: usize, to: Block<T> },
    /// Copies the column-major block `from` to rows of `z`, starting with row `first`.
    SetRows { from: Block<T>, z: PackedZ<T>, first: usize },
    /// Restores `z` to column-major order.
    Finish { z: PackedZ<T>, scratch: Block<u8> },
}
