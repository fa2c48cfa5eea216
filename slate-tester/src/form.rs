//! Which elements of a matrix are stored, and what the others are.

use slate::{Diag, Uplo};

#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    General,
    Hermitian,
    Symmetric,
    Triangular,
}

/// Which elements are stored, and what they stand for.
#[derive(Clone, Copy)]
pub struct Form {
    pub structure: Structure,
    pub uplo: Uplo,
    pub diag: Diag,
}

impl Form {
    /// Whether a routine may read or write this element.
    pub fn stores(self, i: usize, j: usize) -> bool {
        match self.structure {
            Structure::General => true,
            structure if i == j => structure != Structure::Triangular || self.diag == Diag::NonUnit,
            _ => (i > j) == (self.uplo == Uplo::Lower),
        }
    }
}
