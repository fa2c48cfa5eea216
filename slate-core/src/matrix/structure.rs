//! General, Hermitian and triangular: which elements of a view are stored, and what the others mean.

use crate::layout::Band;

/// The triangle that is stored. The other is never read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// The diagonal and what lies below it.
    Lower,
    /// The diagonal and what lies above it.
    Upper,
}

/// The diagonal of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diag {
    /// It is stored.
    NonUnit,
    /// It is all ones, and is never read or written.
    Unit,
}

/// Marks a view in which every element is stored.
#[derive(Clone, Copy, Debug)]
pub enum General {}

/// Marks a view of a Hermitian or real symmetric matrix, of which one triangle is stored. The imaginary
/// parts of its diagonal count as zero.
#[derive(Clone, Copy, Debug)]
pub enum Hermitian {}

/// Marks a view of a triangular or trapezoidal matrix.
#[derive(Clone, Copy, Debug)]
pub enum Triangular {}

mod sealed {
    pub trait Sealed: Copy {}
}

/// [`General`], [`Hermitian`] or [`Triangular`]. The trait is sealed.
pub trait Structure: sealed::Sealed {}

impl sealed::Sealed for General {}
impl sealed::Sealed for Hermitian {}
impl sealed::Sealed for Triangular {}
impl<S: sealed::Sealed> Structure for S {}

/// A structure with its options.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    General,
    Hermitian(Uplo),
    Triangular(Uplo, Diag),
}

impl Kind {
    /// The stored elements.
    pub fn band(self) -> Band {
        match self {
            Self::General => Band::ALL,
            Self::Triangular(Uplo::Lower, Diag::Unit) => Band::BELOW,
            Self::Triangular(Uplo::Upper, Diag::Unit) => Band::ABOVE,
            Self::Hermitian(Uplo::Lower) | Self::Triangular(Uplo::Lower, _) => Band::LOWER,
            Self::Hermitian(Uplo::Upper) | Self::Triangular(Uplo::Upper, _) => Band::UPPER,
        }
    }

    /// The structure of the transpose.
    pub fn t(self) -> Self {
        let other = |uplo: Uplo| if uplo == Uplo::Lower { Uplo::Upper } else { Uplo::Lower };
        match self {
            Self::General => self,
            Self::Hermitian(uplo) => Self::Hermitian(other(uplo)),
            Self::Triangular(uplo, diag) => Self::Triangular(other(uplo), diag),
        }
    }
}
