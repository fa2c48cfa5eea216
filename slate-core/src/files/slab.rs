//! A matrix in the layout of its file: each rank has adjacent whole columns, which are one contiguous range of bytes.
//!
//! So a rank's reads and writes are long whatever the block size. `redistribute` converts to and from the user's
//! layout.

use std::ops::Range;

use super::Files;
use crate::algorithms::redistribute;
use crate::error::Result;
use crate::matrix::{Layout, Matrix, View};
use crate::scalar::Scalar;

/// A matrix on a grid of one row, with at most one tile for each rank.
pub struct Slab<T: Scalar> {
    /// The matrix. For a row-major file, its columns are the file's rows.
    pub matrix: Matrix<'static, T>,
}

impl<T: Scalar> Slab<T> {
    /// Creates a slab of zeros. Collective.
    pub fn zeros(files: &Files, shape: (usize, usize)) -> Result<Self> {
        Matrix::zeros(files.ctx.grid(), layout(files, shape)).map(|matrix| Self { matrix })
    }

    /// A copy of `a`, which may be on another grid. Collective.
    pub fn of(files: &Files, a: View<'_, T>) -> Result<Self> {
        redistribute(&files.ctx, a, layout(files, a.shape())).map(|matrix| Self { matrix })
    }

    /// This rank's columns, and their elements.
    pub fn mine(&mut self) -> (Range<usize>, &mut [T]) {
        let rank = self.matrix.grid().rank();
        match (self.matrix.tile_ranges(0, rank), self.matrix.tile_mut(0, rank)) {
            (Ok((_, columns)), Ok(Some(tile))) => {
                (columns, tile.reversed_axes().into_slice().expect("an owned array has no gaps"))
            }
            _ => (0..0, &mut []),
        }
    }

    /// Returns the index in the file of this rank's first element, and all of this rank's elements.
    pub fn stretch(&mut self) -> (usize, &mut [T]) {
        let height = self.matrix.shape().0;
        let (columns, mine) = self.mine();
        (columns.start * height, mine)
    }
}

fn layout(files: &Files, (rows, cols): (usize, usize)) -> Layout {
    Layout::new(rows, cols).blocks(rows.max(1), cols.div_ceil(files.all().size()).max(1))
}
