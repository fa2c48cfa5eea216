//! Storage formats: which elements of a matrix are stored, and what they imply about the rest.

use slate::{Diag, Uplo};

#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    General,
    Hermitian,
    Symmetric,
    Triangular,
}

/// A matrix's structure, with its stored triangle and kind of diagonal where those apply.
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
