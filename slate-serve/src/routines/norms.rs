//! The matrix norms. These routines are Fortran functions, and have no INFO.

use std::ffi::c_int;

use slate::{Norm, Scalar, Structure, View};

use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

/// The part of A that a norm reads.
#[derive(PartialEq, Eq)]
enum Stored {
    Whole,
    Triangle,
}

pub fn lange<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let m = incoming.args.size("M");
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [m, n], Stored::Whole, |a| a)
}

pub fn lansy<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let uplo = incoming.args.uplo();
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [n; 2], Stored::Triangle, |a| a.symmetric(uplo))
}

pub fn lanhe<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let uplo = incoming.args.uplo();
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [n; 2], Stored::Triangle, |a| a.hermitian(uplo))
}

pub fn lantr<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let which = args.norm();
    let uplo = args.uplo();
    let diag = args.diag();
    let m = args.size("M");
    let n = args.size("N");
    measure::<T, _>(incoming, which, [m, n], Stored::Triangle, |a| a.triangular(uplo, diag))
}

/// Reads the matrix A, and makes its norm the call's return value.
fn measure<T: Scalar, S: Structure>(
    incoming: &mut Incoming<'_>,
    which: Norm,
    shape: [c_int; 2],
    stored: Stored,
    structure: impl for<'a> Fn(View<'a, T>) -> View<'a, T, S>,
) -> Outcome {
    let a = incoming.args.matrix::<T>();
    let mut call = incoming.open()?.forwarding_only_if(a.is_plain() && (stored == Stored::Whole || a.is_aligned()));
    call.unless_small::<T>(&shape, Class::NORM)?;
    let a = call.agree(|| call.wrap(&a, shape))?;
    if let Ok(norm) = call.conclude(slate::norm(call.ctx, which, structure(a.view())))? {
        call.set_result(norm.into());
    }
    Ok(())
}
