//! The Cholesky factorization, the solvers and the inverse that use it, and the triangular inverse.

use slate::{Context, Diag, Scalar, ViewMut};

use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

pub fn potrf<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let uplo = incoming.args.uplo();
    in_place::<T>(incoming, |ctx, a| slate::potrf(ctx, a.hermitian(uplo)).map(drop))
}

pub fn potri<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let uplo = incoming.args.uplo();
    in_place::<T>(incoming, |ctx, a| slate::potri(ctx, a.triangular(uplo, Diag::NonUnit)))
}

pub fn trtri<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let uplo = incoming.args.uplo();
    let diag = incoming.args.diag();
    in_place::<T>(incoming, |ctx, a| slate::trtri(ctx, a.triangular(uplo, diag)))
}

/// Reads the remaining arguments (N, the matrix A and INFO), and runs `routine` on A in place.
fn in_place<T: Scalar>(
    incoming: &mut Incoming<'_>,
    routine: impl Fn(&Context, ViewMut<'_, T>) -> slate::Result<()>,
) -> Outcome {
    let n = incoming.args.size("N");
    let a = incoming.args.matrix::<T>();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned());
    let mut a = call.agree(|| call.wrap(&a, [n; 2]))?;
    call.unless_small::<T>(&[n], Class::FACTORIZATION)?;
    call.finish(routine(call.ctx, a.view_mut()))
}

pub fn potrs<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let uplo = args.uplo();
    let n = args.size("N");
    let nrhs = args.size("NRHS");
    let a = args.matrix::<T>();
    let b = args.matrix();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned() && b.has_rows_of(&a));
    let [a, mut b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n, nrhs])?]))?;
    call.unless_small::<T>(&[n, n, nrhs], Class::TRIANGLE)?;
    call.finish(slate::potrs(call.ctx, a.view().triangular(uplo, Diag::NonUnit), b.view_mut()))
}

pub fn posv<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let uplo = args.uplo();
    let n = args.size("N");
    let nrhs = args.size("NRHS");
    let a = args.matrix::<T>();
    let b = args.matrix();
    let mut call = incoming.open_with_info()?.forwarding_only_if(a.is_aligned() && b.has_rows_of(&a));
    let [mut a, mut b] = call.agree(|| Ok([call.wrap(&a, [n; 2])?, call.wrap(&b, [n, nrhs])?]))?;
    call.unless_small::<T>(&[n, n, n.max(nrhs)], Class::FACTORIZATION)?;
    call.finish(slate::posv(call.ctx, a.view_mut().hermitian(uplo), b.view_mut()))
}
