//! Reads and sets the diagonal of a matrix, as a host vector that is replicated on every rank.

use std::ops::Range;

use super::Dist;
use crate::context::{Context, Staged};
use crate::layout::{Block, Span};
use crate::scalar::Scalar;

impl<T: Scalar> Dist<T> {
    /// Returns this rank's segments of the diagonal. Each is a range of global indices, and the elements as a row
    /// vector.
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

    /// Returns the whole diagonal on every rank. `buffer` is workspace. Collective.
    pub fn diagonal(self, ctx: &Context, buffer: Staged<T>) -> Vec<T> {
        let row = buffer.carve(0, 1, self.rows.len.min(self.cols.len));
        ctx.clear(row.device);
        self.diagonal_pieces().for_each(|(piece, elements)| ctx.assign(elements, row.device.col_range(piece)));
        ctx.sum_over(Span::All, row);
        ctx.read(row, |row| row.to_vec())
    }

    /// Sets diagonal element j to `element(j)`. `buffer` is workspace.
    pub fn set_diagonal(self, ctx: &Context, buffer: Staged<T>, element: impl Fn(usize) -> T) {
        let row = buffer.carve(0, 1, self.rows.len.min(self.cols.len));
        ctx.write(row, |row| row.iter_mut().enumerate().for_each(|(j, x)| *x = element(j)));
        self.diagonal_pieces().for_each(|(piece, elements)| ctx.assign(row.device.col_range(piece), elements));
    }
}
