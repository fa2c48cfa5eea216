//! The level 3 PBLAS. A small call is forwarded before the ranks compare their arguments, because the comparison would
//! cost as much as the call.

use slate::{Scalar, Side, Trans};

use crate::arguments::{Arguments, stored_shape};
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

pub fn gemm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    let args = &mut incoming.args;
    let [trans_a, trans_b] = ["TRANSA", "TRANSB"].map(|name| args.trans(name));
    let [m, n, k] = ["M", "N", "K"].map(|name| args.size(name));
    let alpha = args.value::<T>();
    let a = args.matrix();
    let b = args.matrix();
    let beta = args.value();
    let c = args.matrix();
    let mut call = incoming.open()?;
    call.unless_small::<T>(&[m, n, k], Class::PRODUCT)?;
    let [a, b, mut c] = call.agree(|| {
        Ok([
            call.wrap(&a, stored_shape(trans_a, [m, k]))?,
            call.wrap(&b, stored_shape(trans_b, [k, n]))?,
            call.wrap(&c, [m, n])?,
        ])
    })?;
    let [alpha, beta] = call.common_scalars([alpha, beta]);
    call.finish(slate::gemm(call.ctx, alpha, a.view().with(trans_a), b.view().with(trans_b), beta, c.view_mut()))
}

/// How the triangle that is not stored follows from the one that is.
#[derive(Clone, Copy)]
enum Symmetry {
    Symmetric,
    Hermitian,
}

pub fn symm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    mirrored_product::<T>(incoming, Symmetry::Symmetric)
}

pub fn hemm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    mirrored_product::<T>(incoming, Symmetry::Hermitian)
}

fn mirrored_product<T: Scalar>(incoming: &mut Incoming<'_>, symmetry: Symmetry) -> Outcome {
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
    let mut call = incoming.open()?;
    let order = if side == Side::Left { m } else { n };
    call.unless_small::<T>(&[m, n, order], Class::PRODUCT)?;
    let [a, b, mut c] =
        call.agree(|| Ok([call.wrap(&a, [order; 2])?, call.wrap(&b, [m, n])?, call.wrap(&c, [m, n])?]))?;
    let [alpha, beta] = call.common_scalars([alpha, beta]);
    call.finish(match symmetry {
        Symmetry::Hermitian => {
            slate::hemm(call.ctx, side, alpha, a.view().hermitian(uplo), b.view(), beta, c.view_mut())
        }
        Symmetry::Symmetric => {
            slate::symm(call.ctx, side, alpha, a.view().symmetric(uplo), b.view(), beta, c.view_mut())
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    /// An update by A times its own transpose or adjoint.
    RankK,
    /// An update by the two products of A and B.
    Rank2K,
}

pub fn syrk<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, Symmetry::Symmetric, Update::RankK)
}

pub fn herk<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, Symmetry::Hermitian, Update::RankK)
}

pub fn syr2k<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, Symmetry::Symmetric, Update::Rank2K)
}

pub fn her2k<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    update::<T>(incoming, Symmetry::Hermitian, Update::Rank2K)
}

/// Reads an ALPHA or BETA that is passed as a real number, because C must stay Hermitian.
fn real_factor<T: Scalar>(args: &mut Arguments<'_>) -> T {
    T::from_parts(args.value::<T::Real>().into(), 0.0)
}

fn update<T: Scalar>(incoming: &mut Incoming<'_>, symmetry: Symmetry, kind: Update) -> Outcome {
    let args = &mut incoming.args;
    let uplo = args.uplo();
    let trans = args.trans("TRANS");
    let n = args.size("N");
    let k = args.size("K");
    let invalid_if_complex = match symmetry {
        Symmetry::Symmetric => Trans::Adjoint,
        Symmetry::Hermitian => Trans::Transpose,
    };
    args.require_at(args.position_of("TRANS"), !T::IS_COMPLEX || trans != invalid_if_complex, "TRANS");
    let alpha: T = match (symmetry, kind) {
        (Symmetry::Hermitian, Update::RankK) => real_factor(args),
        _ => args.value(),
    };
    let a = args.matrix();
    let b = (kind == Update::Rank2K).then(|| args.matrix());
    let beta: T = match symmetry {
        Symmetry::Symmetric => args.value(),
        Symmetry::Hermitian => real_factor(args),
    };
    let c = args.matrix();
    let mut call = incoming.open()?;
    let shape = stored_shape(trans, [n, k]);
    call.unless_small::<T>(&[n, n, k], Class::PRODUCT)?;
    let (a, b, mut c) = call
        .agree(|| Ok((call.wrap(&a, shape)?, b.map(|b| call.wrap(&b, shape)).transpose()?, call.wrap(&c, [n; 2])?)))?;
    let ctx = call.ctx;
    let a = a.view().with(trans);
    let c = c.view_mut();
    let [alpha, beta] = call.common_scalars([alpha, beta]);
    call.finish(match (symmetry, b.as_ref().map(|b| b.view().with(trans))) {
        (Symmetry::Hermitian, None) => slate::herk(ctx, alpha.reals().0, a, beta.reals().0, c.hermitian(uplo)),
        (Symmetry::Hermitian, Some(b)) => slate::her2k(ctx, alpha, a, b, beta.reals().0, c.hermitian(uplo)),
        (Symmetry::Symmetric, None) => slate::syrk(ctx, alpha, a, beta, c.symmetric(uplo)),
        (Symmetry::Symmetric, Some(b)) => slate::syr2k(ctx, alpha, a, b, beta, c.symmetric(uplo)),
    })
}

enum TriangularRoutine {
    Trmm,
    Trsm,
}

pub fn trmm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    triangular::<T>(incoming, TriangularRoutine::Trmm)
}

pub fn trsm<T: Scalar>(incoming: &mut Incoming<'_>) -> Outcome {
    triangular::<T>(incoming, TriangularRoutine::Trsm)
}

fn triangular<T: Scalar>(incoming: &mut Incoming<'_>, routine: TriangularRoutine) -> Outcome {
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
    let mut call = incoming.open()?;
    let order = if side == Side::Left { m } else { n };
    call.unless_small::<T>(&[m, n, order], Class::TRIANGLE)?;
    let [a, mut b] = call.agree(|| Ok([call.wrap(&a, [order; 2])?, call.wrap(&b, [m, n])?]))?;
    let routine = match routine {
        TriangularRoutine::Trmm => slate::trmm,
        TriangularRoutine::Trsm => slate::trsm,
    };
    let [alpha] = call.common_scalars([alpha]);
    call.finish(routine(call.ctx, side, alpha, a.view().triangular(uplo, diag).with(trans), b.view_mut()))
}
