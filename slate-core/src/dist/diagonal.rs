//! The diagonal of a matrix, as a vector that every rank has on the host.

use std::ops::Range;

use super::Dist;
use crate::context::{Context, Staged};
use crate::layout::{Block, Span};
use crate::scalar::Scalar;

impl<T: Scalar> Dist<T> {
    /// This rank's stretches of the diagonal, each as a row, with their indices.
    fn diagonal_pieces(self) -> impl Iterator<Item = (Range<usize>, Block<T>)> {
        let len = self.rows.len.min(self.cols.len);
        let mut next = 0;
        let pieces = std::iter::from_fn(move || {
            let piece = (next < len).then(|| next..next + self.rows.run(next).min(self.cols.run(next)))?;
            next = piece.end;
            Some((piece.clone(), self.sub(piece.clone(), piece).local))
        });
        pieces.filter(|(_, square)| !square.is_empty()).map(|(piece, square)| (piece, square.diagonal()))
    }

    /// The diagonal, by way of `buffer`. Collective.
    pub fn diagonal(self, ctx: &Context, buffer: Staged<T>) -> Vec<T> {
        let row = buffer.carve(0, 1, self.rows.len.min(self.cols.len));
        ctx.clear(row.device);
        self.diagonal_pieces().for_each(|(piece, elements)| ctx.assign(elements, row.device.col_range(piece)));
        ctx.sum_over(Span::All, row);
        ctx.read(row, |row| row.to_vec())
    }

    /// Sets the diagonal, by way of `buffer`.
    pub fn set_diagonal(self, ctx: &Context, buffer: Staged<T>, element: impl Fn(usize) -> T) {
        let row = buffer.carve(0, 1, self.rows.len.min(self.cols.len));
        ctx.write(row, |row| row.iter_mut().enumerate().for_each(|(j, x)| *x = element(j)));
        self.diagonal_pieces().for_each(|(piece, elements)| ctx.assign(row.device.col_range(piece), elements));
    }
}
