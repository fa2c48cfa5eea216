//! General, Hermitian, symmetric and triangular: which elements of a view are stored, and what the others mean.

use super::Band;

/// The triangle that is stored. The other is never read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// The diagonal and what lies below it.
    Lower,
    /// The diagonal and what lies above it.
    Upper,
}

impl Uplo {
    pub(crate) fn other(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// The diagonal of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diag {
    /// The diagonal is stored.
    NonUnit,
    /// The diagonal is all ones, and is never read or written.
    Unit,
}

/// The operation that is applied to a matrix operand, like the `TRANS` argument of the BLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trans {
    /// Not transposed.
    No,
    /// Transposed.
    Transpose,
    /// Transposed and conjugated.
    Adjoint,
}

/// Marks a view in which every element is stored.
#[derive(Clone, Copy, Debug)]
pub enum General {}

/// Marks a view of a Hermitian or real symmetric matrix, of which one triangle is stored. The imaginary
/// parts of its diagonal count as zero.
#[derive(Clone, Copy, Debug)]
pub enum Hermitian {}

/// Marks a view of a matrix that equals its transpose, of which one triangle is stored.
#[derive(Clone, Copy, Debug)]
pub enum Symmetric {}

/// Marks a view of a triangular or trapezoidal matrix.
#[derive(Clone, Copy, Debug)]
pub enum Triangular {}

mod sealed {
    pub trait Sealed: Copy {}
}

/// [`General`], [`Hermitian`], [`Symmetric`] or [`Triangular`]. The trait is sealed.
pub trait Structure: sealed::Sealed {}

impl sealed::Sealed for General {}
impl sealed::Sealed for Hermitian {}
impl sealed::Sealed for Symmetric {}
impl sealed::Sealed for Triangular {}
impl<S: sealed::Sealed> Structure for S {}

/// A view's structure as a run-time value, with its `Uplo` and `Diag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    General,
    Hermitian(Uplo),
    Symmetric(Uplo),
    Triangular(Uplo, Diag),
    /// Only the real part of the diagonal, as of a Hermitian matrix. All other elements are zero.
    RealDiagonal,
}

impl Kind {
    pub const LOWER: Self = Self::Triangular(Uplo::Lower, Diag::NonUnit);
    pub const UPPER: Self = Self::Triangular(Uplo::Upper, Diag::NonUnit);
    pub const UNIT_LOWER: Self = Self::Triangular(Uplo::Lower, Diag::Unit);

    /// Returns the stored triangle, if only one triangle is stored.
    pub fn uplo(self) -> Option<Uplo> {
        match self {
            Self::Hermitian(uplo) | Self::Symmetric(uplo) | Self::Triangular(uplo, _) => Some(uplo),
            Self::General | Self::RealDiagonal => None,
        }
    }

    pub fn is_upper(self) -> bool {
        self.uplo() == Some(Uplo::Upper)
    }

    pub fn is_unit(self) -> bool {
        matches!(self, Self::Triangular(_, Diag::Unit))
    }

    /// Whether the stored triangle also defines the other one, as in a Hermitian or symmetric matrix.
    pub fn is_mirrored(self) -> bool {
        matches!(self, Self::Hermitian(_) | Self::Symmetric(_))
    }

    /// The stored elements.
    pub fn band(self) -> Band {
        let lower = match self {
            Self::General => Band::ALL,
            Self::RealDiagonal => Band::DIAGONAL,
            Self::Triangular(_, Diag::Unit) => Band::BELOW,
            _ => Band::LOWER,
        };
        if self.is_upper() { lower.t() } else { lower }
    }

    /// The stored elements that are not on the diagonal.
    pub fn off_diagonal(self) -> Band {
        if self.is_upper() { Band::ABOVE } else { Band::BELOW }
    }

    /// The structure of the transpose.
    pub fn t(self) -> Self {
        match self {
            Self::General | Self::RealDiagonal => self,
            Self::Hermitian(uplo) => Self::Hermitian(uplo.other()),
            Self::Symmetric(uplo) => Self::Symmetric(uplo.other()),
            Self::Triangular(uplo, diag) => Self::Triangular(uplo.other(), diag),
        }
    }
}
