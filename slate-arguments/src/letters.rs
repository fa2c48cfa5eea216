//! Converts LAPACK's option letters and numbers to the library's enums.

use std::ffi::c_int;

use slate::{Diag, Pencil, Side, Trans, Uplo};

/// The letters of UPLO, which selects the stored triangle.
pub const UPLO: &[(u8, Uplo)] = &[(b'L', Uplo::Lower), (b'U', Uplo::Upper)];

/// The letters of TRANS, which selects A, its transpose or its adjoint.
pub const TRANS: &[(u8, Trans)] = &[(b'N', Trans::No), (b'T', Trans::Transpose), (b'C', Trans::Adjoint)];

/// The letters of SIDE, which says on which side a matrix is applied.
pub const SIDE: &[(u8, Side)] = &[(b'L', Side::Left), (b'R', Side::Right)];

/// The letters of DIAG, which says whether a triangle's diagonal is taken as ones.
pub const DIAG: &[(u8, Diag)] = &[(b'N', Diag::NonUnit), (b'U', Diag::Unit)];

/// Returns the choice that `letter` selects, in upper or lower case.
pub fn choose<C: Copy>(letter: u8, choices: &[(u8, C)]) -> Option<C> {
    choices.iter().find(|&&(known, _)| known == letter.to_ascii_uppercase()).map(|&(_, choice)| choice)
}

/// Returns the form of generalized eigenproblem that ITYPE selects.
pub fn pencil(itype: c_int) -> Option<Pencil> {
    match itype {
        1 => Some(Pencil::AxLambdaBx),
        2 => Some(Pencil::ABxLambdaX),
        3 => Some(Pencil::BAxLambdaX),
        _ => None,
    }
}
