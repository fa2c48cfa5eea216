//! The operations of the back-transformation through the band. They work on a matrix that the device lays out as it likes.

use crate::layout::Block;
use crate::scalar::Scalar;

/// A matrix whose elements are in an order that only the device knows.
#[derive(Clone, Copy)]
pub struct Opaque<T> {
    pub(super) room: Block<T>,
    cols: usize,
}

impl<T> Opaque<T> {
    /// One of `cols` columns, in a packed block with its rows and as many columns as the device
    /// [asks for](super::Sizing::opaque_columns).
    pub(crate) fn within(room: Block<T>, cols: usize) -> Self {
        Self { room, cols }
    }

    /// Its rows.
    pub fn rows(&self) -> usize {
        self.room.rows()
    }

    /// Its columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// All its memory.
    pub fn room(&self) -> Block<T> {
        self.room
    }

    /// The matrix, once it is [finished](Sweeping::Finish).
    pub fn as_plain(&self) -> Block<T> {
        self.room.col_range(0..self.cols)
    }
}

/// Applies the reflectors of consecutive sweeps of the bulge chase, last sweep first.
#[derive(Clone, Copy)]
pub struct Sweeps<T> {
    /// Column j holds sweep j. Its reflector k, `I - tau v vᴴ`, acts on the `band` rows of `z` from
    /// `first_row + j + k band` on, as far as there are any, and lies in the column from row `k band`
    /// on, with `tau` in place of `v`'s leading 1. Each k that the block has rows for starts within `z`.
    pub reflectors: Block<T>,
    /// The length of a reflector.
    pub band: usize,
    /// Where the first reflector of the first sweep starts.
    pub first_row: usize,
    /// What they act on.
    pub z: Opaque<T>,
    /// As much as [`Sizing::sweeps_scratch`](super::Sizing::sweeps_scratch) asks for.
    pub scratch: Block<u8>,
}

/// The life of an opaque matrix.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Sweeping<T: Scalar> {
    /// Sets the first rows of `z` to `from`.
    Start { from: Block<T::Real>, z: Opaque<T> },
    /// Applies reflectors to it.
    Apply(Sweeps<T>),
    /// Copies its rows from `first` on to a plain block.
    GetRows { z: Opaque<T>, first: usize, to: Block<T> },
    /// Copies them back.
    SetRows { from: Block<T>, z: Opaque<T>, first: usize },
    /// Makes it column-major, in place. The scratch is that of [`Sweeps`].
    Finish { z: Opaque<T>, scratch: Block<u8> },
}
