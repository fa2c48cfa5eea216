//! Options, by LAPACK's letters and numbers.

use std::ffi::c_int;

use slate::{Pencil, Trans, Uplo};

/// The stored triangle.
pub const UPLO: &[(u8, Uplo)] = &[(b'L', Uplo::Lower), (b'U', Uplo::Upper)];

/// How a matrix is seen.
pub const TRANS: &[(u8, Trans)] = &[(b'N', Trans::No), (b'T', Trans::Transpose), (b'C', Trans::Adjoint)];

/// What a letter stands for, in either case.
pub fn choose<C: Copy>(letter: u8, choices: &[(u8, C)]) -> Option<C> {
    choices.iter().find(|&&(known, _)| known == letter.to_ascii_uppercase()).map(|&(_, choice)| choice)
}

/// The form of a generalized eigenproblem.
pub fn pencil(itype: c_int) -> Option<Pencil> {
    match itype {
        1 => Some(Pencil::AxLambdaBx),
        2 => Some(Pencil::ABxLambdaX),
        3 => Some(Pencil::BAxLambdaX),
        _ => None,
    }
}
