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
        Self::of_lengths(arena, [panel_len; 3], width, either)
    }

    /// Reserves for the factorization of `a`, in panels of `width` columns. The first buffer of a pair holds a panel
    /// that is distributed like A's rows, and the second one a panel that is distributed like its columns.
    pub fn for_factorization(arena: &mut Arena<'_>, a: Dist<T>, width: usize) -> Self {
        let width = width.min(a.rows.len).min(a.cols.len);
        let [rows, cols] = [a.rows, a.cols].map(|axis| axis.longest() * width);
        Self::of_lengths(arena, [rows, cols, rows.max(cols)], width, width)
    }

    fn of_lengths(arena: &mut Arena<'_>, [first, second, vc]: [usize; 3], width: usize, either: usize) -> Self {
        // The buffers that some routines leave untouched come last, so that their huge pages are never faulted in.
        let [diagonal, scratch] = [(); 2].map(|()| arena.block(width, width.max(either)));
        let [a, b, c, d, vc] = [first, second, first, second, vc].map(|len| arena.block(len, 1));
        Self { diagonal, scratch, pairs: [[a, b], [c, d]], vc }
    }
}
