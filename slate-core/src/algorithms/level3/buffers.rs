//! The workspace of matrix products and triangular solves. A routine reserves it once, and reuses it in every step.

use crate::context::Arena;
use crate::dist::Dist;
use crate::layout::Block;
use crate::scalar::Scalar;

/// Two buffers, one for a panel of each operand that is communicated.
pub(in crate::algorithms) type Pair<T> = [Block<T>; 2];

/// The buffers for the panels and diagonal blocks of a blocked algorithm.
#[derive(Clone, Copy)]
pub(in crate::algorithms) struct PanelBuffers<T> {
    /// One pair of buffers for the current step, and one for the lookahead step.
    pub pairs: [Pair<T>; 2],
    /// A buffer for a panel in the [VC, STAR] distribution, where each row is on exactly one rank.
    pub vc: Block<T>,
    /// A buffer for a diagonal block that is replicated on every rank.
    pub diagonal: Block<T>,
    /// A scratch buffer of the same size as `diagonal`.
    pub scratch: Block<T>,
}

impl<T: Scalar> PanelBuffers<T> {
    /// Reserves enough for any routine on the matrix `square` and a matrix `other` with as many rows, or on their
    /// submatrices.
    pub fn reserve(arena: &mut Arena<'_>, square: Dist<T>, other: Dist<T>) -> Self {
        let [width, either] =
            [square.rows.len.min(square.cols.len), other.cols.len].map(|len| len.min(arena.tuning.panel));
        let of_square = square.rows.longest().max(square.cols.longest()) * width.max(either);
        let panel_len = of_square.max(other.rows.longest().max(other.cols.longest()) * width);
        Self {
            pairs: [(); 2].map(|()| [(); 2].map(|()| arena.block(panel_len, 1))),
            vc: arena.block(panel_len, 1),
            diagonal: arena.block(width, width.max(either)),
            scratch: arena.block(width, width.max(either)),
        }
    }
}
