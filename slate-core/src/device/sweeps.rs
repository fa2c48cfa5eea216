//! The operations of the back-transformation through the band. They work on a matrix that the device lays out as it likes.

use crate::layout::Block;

/// A matrix whose elements are, from its [start](Sweeping::Start) to its [finish](Sweeping::Finish), in an order that only
/// the device knows.
#[derive(Clone, Copy)]
pub struct PackedZ<T> {
    /// Where it lies before and after, and most of it meanwhile.
    pub plain: Block<T>,
    /// As many rows, and the columns that the device [asks for](super::Sizing::spare_columns). If there are any, both
    /// blocks are packed.
    pub spare: Block<T>,
}

impl<T> PackedZ<T> {
    /// Its rows.
    pub fn rows(&self) -> usize {
        self.plain.rows()
    }

    /// Its columns.
    pub fn cols(&self) -> usize {
        self.plain.cols()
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
    /// The columns before this one are zero in their rows. It is one of those of `z`.
    pub first_col: usize,
    /// What they act on.
    pub z: PackedZ<T>,
    /// As much as [`Sizing::sweeps_scratch`](super::Sizing::sweeps_scratch) asks for.
    pub scratch: Block<u8>,
}

/// The life of an opaque matrix.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Sweeping<T> {
    /// Puts it in the device's order. The scratch is that of [`Sweeps`].
    Start { z: PackedZ<T>, scratch: Block<u8> },
    /// Applies reflectors to it.
    Apply(Sweeps<T>),
    /// Copies its rows from `first` on to a plain block.
    GetRows { z: PackedZ<T>, first: usize, to: Block<T> },
    /// Copies them back.
    SetRows { from: Block<T>, z: PackedZ<T>, first: usize },
    /// Makes it column-major again.
    Finish { z: PackedZ<T>, scratch: Block<u8> },
}
