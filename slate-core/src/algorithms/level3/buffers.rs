//! The workspace of products and triangular solves. One serves all the steps of a routine.

use crate::context::Arena;
use crate::dist::Dist;
use crate::layout::Block;
use crate::scalar::Scalar;

/// Room for a panel of each of the two operands that move.
pub(in crate::algorithms) type Pair<T> = [Block<T>; 2];

#[derive(Clone, Copy)]
pub(in crate::algorithms) struct PanelBuffers<T> {
    /// For this step and the next.
    pub pairs: [Pair<T>; 2],
    /// For a panel with each row on one rank.
    pub vc: Block<T>,
    /// For a block of the diagonal, of which every rank has a copy.
    pub diagonal: Block<T>,
    /// Another of that size.
    pub scratch: Block<T>,
}

impl<T: Scalar> PanelBuffers<T> {
    /// Enough for any routine on a `square` and an `other` matrix with as many rows, and on their parts.
    pub fn reserve(arena: &mut Arena<'_>, square: Dist<T>, other: Dist<T>) -> Self {
        let [width, either] =
            [square.rows.len.min(square.cols.len), other.cols.len].map(|len| len.min(arena.tuning.panel));
        let of_square = square.rows.longest().max(square.cols.longest()) * width.max(either);
        let room = of_square.max(other.rows.longest().max(other.cols.longest()) * width);
        Self {
            pairs: [(); 2].map(|()| [(); 2].map(|()| arena.block(room, 1))),
            vc: arena.block(room, 1),
            diagonal: arena.block(width, width.max(either)),
            scratch: arena.block(width, width.max(either)),
        }
    }
}
