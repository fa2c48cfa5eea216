//! PBLAS's level 3. A small call is forwarded before the ranks compare their arguments, which would cost as much.

use slate::{Scalar, Side, Trans};

use super::least;
use crate::arguments::{Arguments, stored};
use crate::call::{Incoming, Outcome};

pub fn gemm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let [trans_a, trans_b] = ["TRANSA", "TRANSB"].map(|name| args.trans(name));
    let [m, n, k] = ["M", "N", "K"].map(|name| args.size(name));
    let alpha = args.value::<T>();
    let a = args.matrix();
    let b = args.matrix();
    let beta = args.value();
    let c = args.matrix();
    let call = incoming.open()?;
    call.unless_small(&[m, n, k], least::PRODUCT)?;
    let [a, b, mut c] = call.agree(|| {
        Ok([call.wrap(&a, stored(trans_a, [m, k]))?, call.wrap(&b, stored(trans_b, [k, n]))?, call.wrap(&c, [m, n])?])
    })?;
    call.finish(slate::gemm(call.ctx, alpha, a.view().with(trans_a), b.view().with(trans_b), beta, c.view_mut()))
}

pub fn symm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    mirrored_product::<T>(incoming, false)
}

pub fn hemm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    mirrored_product::<T>(incoming, true)
}

fn mirrored_product<T: Scalar>(incoming: &mut Incoming<'_>, hermitian: bool) -> Outcome {
    let args = &mut incoming.args;
    let side = args.side();
    let uplo = args.uplo();
    let m = args.size("M");
    let n = args.size("N");
    let alpha = args.value::<T>();
    let a = args.matrix();
    let b = args.matrix();
    let beta = args.value();
    let c = args.matrix();
    let call = incoming.open()?;
    let order = if side == Side::Left { m } else { n };
    call.unless_small(&[m, n, order], least::PRODUCT)?;
    let [a, b, mut c] =
        call.agree(|| Ok([call.wrap(&a, [order; 2])?, call.wrap(&b, [m, n])?, call.wrap(&c, [m, n])?]))?;
    call.finish(match hermitian {
        true => slate::hemm(call.ctx, side, alpha, a.view().hermitian(uplo), b.view(), beta, c.view_mut()),
        false => slate::symm(call.ctx, side, alpha, a.view().symmetric(uplo), b.view(), beta, c.view_mut()),
    })
}

pub fn syrk<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, false, false)
}

pub fn herk<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, true, false)
}

pub fn syr2k<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, false, true)
}

pub fn her2k<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, true, true)
}

fn update<T: Scalar>(incoming: &mut Incoming<'_>, hermitian: bool, has_b: bool) -> Outcome {
    let args = &mut incoming.args;
    let uplo = args.uplo();
    let trans = args.trans("TRANS");
    let n = args.size("N");
    let k = args.size("K");
    args.require(!T::IS_COMPLEX || trans != if hermitian { Trans::Transpose } else { Trans::Adjoint }, "TRANS");
    let factor = |args: &mut Arguments<'_>, is_real: bool| {
        if is_real { T::from_parts(args.value::<T::Real>().into(), 0.0) } else { args.value::<T>() }
    };
    let alpha = factor(args, hermitian && !has_b);
    let a = args.matrix();
    let b = has_b.then(|| args.matrix());
    let beta = factor(args, hermitian);
    let c = args.matrix();
    let call = incoming.open()?;
    let shape = stored(trans, [n, k]);
    call.unless_small(&[n, n, k], least::PRODUCT)?;
    let (a, b, mut c) = call
        .agree(|| Ok((call.wrap(&a, shape)?, b.map(|b| call.wrap(&b, shape)).transpose()?, call.wrap(&c, [n; 2])?)))?;
    let ctx = call.ctx;
    let a = a.view().with(trans);
    let c = c.view_mut();
    call.finish(match (hermitian, b.as_ref().map(|b| b.view().with(trans))) {
        (true, None) => slate::herk(ctx, alpha.reals().0, a, beta.reals().0, c.hermitian(uplo)),
        (true, Some(b)) => slate::her2k(ctx, alpha, a, b, beta.reals().0, c.hermitian(uplo)),
        (false, None) => slate::syrk(ctx, alpha, a, beta, c.symmetric(uplo)),
        (false, Some(b)) => slate::syr2k(ctx, alpha, a, b, beta, c.symmetric(uplo)),
    })
}

pub fn trmm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    triangular::<T>(incoming, false)
}

pub fn trsm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    triangular::<T>(incoming, true)
}

fn triangular<T: Scalar>(incoming: &mut Incoming<'_>, solves: bool) -> Outcome {
    let args = &mut incoming.args;
    let side = args.side();
    let uplo = args.uplo();
    let trans = args.trans("TRANSA");
    let diag = args.diag();
    let m = args.size("M");
    let n = args.size("N");
    let alpha = args.value::<T>();
    let a = args.matrix();
    let b = args.matrix();
    let call = incoming.open()?;
    let order = if side == Side::Left { m } else { n };
    call.unless_small(&[m, n, order], least::TRIANGLE)?;
    let [a, mut b] = call.agree(|| Ok([call.wrap(&a, [order; 2])?, call.wrap(&b, [m, n])?]))?;
    let routine = if solves { slate::trsm } else { slate::trmm };
    call.finish(routine(call.ctx, side, alpha, a.view().triangular(uplo, diag).with(trans), b.view_mut()))
}
