//! How the bulge chase stores a band.
//!
//! A stored column holds padding, then the diagonal element and the 2b - 1 elements below it, then more padding. A
//! triangular band also has room for a bulge above the diagonal. The padding and all elements beyond the edge of the
//! matrix are zero, so every loop can run over whole SIMD vectors.

use crate::scalar::Precision;
use crate::scalar::simd::WIDEST;

/// The kind of matrix that a lower band stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BandForm {
    /// A Hermitian matrix, which is reduced to a real tridiagonal one by similarity transformations.
    Hermitian,
    /// A lower triangular matrix, which is reduced to a bidiagonal one by different reflectors from each side.
    Triangular,
}

/// Returns the number of padding rows at each end of a stored column.
pub(super) const fn padding(precision: Precision) -> usize {
    WIDEST / precision.size()
}

impl BandForm {
    /// Returns the row of a stored column that holds the diagonal element, for bandwidth `b`.
    pub const fn diagonal_row(self, precision: Precision, b: usize) -> usize {
        match self {
            Self::Hermitian => padding(precision),
            Self::Triangular => b.next_multiple_of(padding(precision)),
        }
    }

    /// Returns the number of rows in a stored column. The elements of a matrix row lie this number minus one apart,
    /// which gives all columns of a block the same SIMD alignment.
    pub const fn stored_rows(self, precision: Precision, b: usize) -> usize {
        self.diagonal_row(precision, b) + (2 * b).next_multiple_of(padding(precision)) + padding(precision) + 1
    }
}
