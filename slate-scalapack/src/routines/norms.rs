//! The norms. They are functions, and have no INFO.

use std::ffi::c_int;

use slate::{Norm, Scalar, Structure, View};

use super::least;
use crate::call::{Incoming, Outcome};

pub fn lange<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let m = incoming.args.size("M");
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [m, n], true, |a| a)
}

pub fn lansy<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let uplo = incoming.args.uplo();
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [n; 2], false, |a| a.symmetric(uplo))
}

pub fn lanhe<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let which = incoming.args.norm();
    let uplo = incoming.args.uplo();
    let n = incoming.args.size("N");
    measure::<T, _>(incoming, which, [n; 2], false, |a| a.hermitian(uplo))
}

pub fn lantr<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let which = args.norm();
    let uplo = args.uplo();
    let diag = args.diag();
    let m = args.size("M");
    let n = args.size("N");
    measure::<T, _>(incoming, which, [m, n], false, |a| a.triangular(uplo, diag))
}

fn measure<T: Scalar, S: Structure>(
    incoming: &mut Incoming<'_>,
    which: Norm,
    shape: [c_int; 2],
    is_general: bool,
    structure: impl for<'a> Fn(View<'a, T>) -> View<'a, T, S>,
) -> Outcome {
    let a = incoming.args.matrix::<T>();
    let mut call = incoming.open()?.forwarding_only_if(a.is_plain() && (is_general || a.is_aligned()));
    call.unless_small(&shape, least::NORM)?;
    let a = call.agree(|| call.wrap(&a, shape))?;
    if let Ok(norm) = call.conclude(slate::norm(call.ctx, which, structure(a.view())))? {
        call.set_result(norm.into());
    }
    Ok(())
}
