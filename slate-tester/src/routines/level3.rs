//! The tests of the level-3 BLAS.

use slate::Scalar;
use slate_core::scalar::real;

use crate::case::Case;
use crate::check::{mismatch, product, scaled};
use crate::factor::Factor;
use crate::flops::volume;
use crate::form::Structure;
use crate::inputs::Input;
use crate::number::{Number, narrow};
use crate::options::{Side, Trans};
use crate::reference::Argument::{Matrix, Scalar as Value, Size};
use crate::reference::letter;
use crate::result::Result;
use crate::trial::{Measured, Trial};

pub fn gemm<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { m, n, k, trans_a, trans_b, .. } = trial.case;
    let alpha = case.alpha();
    let beta = case.beta();
    let holders = &mut Default::default();
    let a0 = &case.input(0, trans_a.op_dims((m, k)));
    let b0 = &case.input(1, trans_b.op_dims((k, n)));
    let c0 = &case.input(2, (m, n));
    let [a, b, mut c] = trial.operands::<T, 3>(holders, [a0, b0, c0])?;
    let ((), mut measured) = trial.measure(2.0 * volume([m, n, k]), |ctx| {
        slate::gemm(
            ctx,
            narrow(alpha),
            a.view().with(trans_a.into()),
            b.view().with(trans_b.into()),
            narrow(beta),
            c.view_mut(),
        )
    })?;

    measured.errors = trial.errors(|| {
        let a = Factor::from(a0).op(trans_a);
        let b = Factor::from(b0).op(trans_b);
        [mismatch(product(&[&Factor::found(&c, c0.form)]), &[scaled(alpha, &[&a, &b]), scaled(beta, &[&c0.into()])])]
    });
    let options = [letter(&trans_a), letter(&trans_b), Size(m), Size(n), Size(k)];
    let operands = [Value(alpha), Matrix(a0), Matrix(b0), Value(beta), Matrix(c0)];
    measured.reference_seconds = trial.time_reference::<T>(&[options, operands].concat())?;
    drop((a, b, c));
    measured.vendor_seconds =
        trial.time_vendor(|| slate_gpu::reference::time_gemm::<T>([m, n, k], |i, j| narrow(a0.at(i, j))))?;
    Ok(measured)
}

/// Returns the square operand, whose order is m if it is applied from the left and n if from the right.
fn square(case: &Case, structure: Structure) -> Input {
    let order = if case.side == Side::Left { case.m } else { case.n };
    case.input(0, (order, order)).seen_as(structure)
}

/// Returns the square operand and the other operand in the order in which they are multiplied.
fn ordered<F>(side: Side, square: F, other: F) -> [F; 2] {
    if side == Side::Left { [square, other] } else { [other, square] }
}

/// Tests hemm or symm, depending on `structure`.
pub fn hemm<T: Scalar>(trial: &Trial<'_>, structure: Structure) -> Result<Measured> {
    let case @ Case { m, n, side, uplo, .. } = trial.case;
    let alpha = case.alpha();
    let beta = case.beta();
    let holders = &mut Default::default();
    let a0 = &square(&case, structure);
    let b0 = &case.input(1, (m, n));
    let c0 = &case.input(2, (m, n));
    let [a, b, mut c] = trial.operands::<T, 3>(holders, [a0, b0, c0])?;
    let ((), mut measured) = trial.measure(2.0 * volume([m, n, a0.shape.0]), |ctx| {
        let side = side.into();
        let uplo = uplo.into();
        let alpha = narrow(alpha);
        let beta = narrow(beta);
        match structure {
            Structure::Hermitian => {
                slate::hemm(ctx, side, alpha, a.view().hermitian(uplo), b.view(), beta, c.view_mut())
            }
            _ => slate::symm(ctx, side, alpha, a.view().symmetric(uplo), b.view(), beta, c.view_mut()),
        }
    })?;

    measured.errors = trial.errors(|| {
        let a = &Factor::from(a0);
        let b = &Factor::from(b0);
        let old = &Factor::from(c0);
        [mismatch(
            product(&[&Factor::found(&c, c0.form)]),
            &[scaled(alpha, &ordered(side, a, b)), scaled(beta, &[old])],
        )]
    });
    let options = [letter(&side), letter(&uplo), Size(m), Size(n)];
    let operands = [Value(alpha), Matrix(a0), Matrix(b0), Value(beta), Matrix(c0)];
    measured.reference_seconds = trial.time_reference::<T>(&[&options[..], &operands].concat())?;
    Ok(measured)
}

/// The inputs that the tests of the rank-k and rank-2k updates share.
struct Update {
    /// The operation that leaves C unchanged: the conjugate transpose if C is complex Hermitian, else the transpose.
    mirror: Trans,
    /// The TRANS argument for ScaLAPACK, which accepts only no transposition or `mirror`.
    reference_trans: Trans,
    beta: Number,
    a0: Input,
    b0: Input,
    c0: Input,
}

impl Update {
    fn new(case: &Case, structure: Structure) -> Self {
        let is_hermitian = structure == Structure::Hermitian;
        let shape = case.trans_a.op_dims((case.n, case.k));
        let mirror = if is_hermitian && case.precision.is_complex() { Trans::C } else { Trans::T };
        Self {
            mirror,
            reference_trans: if case.trans_a == Trans::N { Trans::N } else { mirror },
            beta: real_if_hermitian(structure, case.beta()),
            a0: case.input(0, shape),
            b0: case.input(1, shape),
            c0: case.square(2, structure),
        }
    }
}

/// Returns the real part of `scalar` for a Hermitian matrix, so that scaling keeps it Hermitian. Otherwise returns
/// `scalar` unchanged.
fn real_if_hermitian(structure: Structure, scalar: Number) -> Number {
    if structure == Structure::Hermitian { scalar.re.into() } else { scalar }
}

/// Tests herk or syrk, depending on `structure`.
pub fn herk<T: Scalar>(trial: &Trial<'_>, structure: Structure) -> Result<Measured> {
    let Case { n, k, uplo, trans_a: trans, .. } = trial.case;
    let Update { mirror, reference_trans, beta, a0, c0, .. } = Update::new(&trial.case, structure);
    let alpha = real_if_hermitian(structure, trial.case.alpha());
    let holders = &mut Default::default();
    let [a, mut c] = trial.operands::<T, 2>(holders, [&a0, &c0])?;
    let ((), mut measured) = trial.measure(volume([n, n, k]), |ctx| {
        let a = a.view().with(trans.into());
        let c = c.view_mut();
        let uplo = uplo.into();
        match structure {
            Structure::Hermitian => slate::herk(ctx, real(alpha.re), a, real(beta.re), c.hermitian(uplo)),
            _ => slate::syrk(ctx, narrow(alpha), a, narrow(beta), c.symmetric(uplo)),
        }
    })?;

    measured.errors = trial.errors(|| {
        let a = Factor::from(&a0).op(trans);
        let new = Factor::found(&c, c0.form);
        [mismatch(product(&[&new]), &[scaled(alpha, &[&a, &a.op(mirror)]), scaled(beta, &[&Factor::from(&c0)])])]
    });
    let options = [letter(&uplo), letter(&reference_trans), Size(n), Size(k)];
    let operands = [Value(alpha), Matrix(&a0), Value(beta), Matrix(&c0)];
    measured.reference_seconds = trial.time_reference::<T>(&[options, operands].concat())?;
    Ok(measured)
}

/// Tests her2k or syr2k, depending on `structure`.
pub fn her2k<T: Scalar>(trial: &Trial<'_>, structure: Structure) -> Result<Measured> {
    let Case { n, k, uplo, trans_a: trans, .. } = trial.case;
    let Update { mirror, reference_trans, beta, ref a0, ref b0, ref c0 } = Update::new(&trial.case, structure);
    let alpha = trial.case.alpha();
    let holders = &mut Default::default();
    let [a, b, mut c] = trial.operands::<T, 3>(holders, [a0, b0, c0])?;
    let ((), mut measured) = trial.measure(2.0 * volume([n, n, k]), |ctx| {
        let a = a.view().with(trans.into());
        let b = b.view().with(trans.into());
        let c = c.view_mut();
        let uplo = uplo.into();
        match structure {
            Structure::Hermitian => slate::her2k(ctx, narrow(alpha), a, b, real(beta.re), c.hermitian(uplo)),
            _ => slate::syr2k(ctx, narrow(alpha), a, b, narrow(beta), c.symmetric(uplo)),
        }
    })?;

    measured.errors = trial.errors(|| {
        let a = &Factor::from(a0).op(trans);
        let b = &Factor::from(b0).op(trans);
        let image = if mirror == Trans::C { alpha.conj() } else { alpha };
        [mismatch(
            product(&[&Factor::found(&c, c0.form)]),
            &[scaled(alpha, &[a, &b.op(mirror)]), scaled(image, &[b, &a.op(mirror)]), scaled(beta, &[&c0.into()])],
        )]
    });
    let options = [letter(&uplo), letter(&reference_trans), Size(n), Size(k)];
    let operands = [Value(alpha), Matrix(a0), Matrix(b0), Value(beta), Matrix(c0)];
    measured.reference_seconds = trial.time_reference::<T>(&[&options[..], &operands].concat())?;
    Ok(measured)
}

/// The operation with a triangular matrix: trmm or trsm.
#[derive(Clone, Copy)]
enum Operation {
    Multiply,
    Solve,
}

pub fn trmm<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    triangular::<T>(trial, &square(&trial.case, Structure::Triangular), Operation::Multiply)
}

pub fn trsm<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    triangular::<T>(trial, &square(&trial.case, Structure::Triangular).well_conditioned(), Operation::Solve)
}

fn triangular<T: Scalar>(trial: &Trial<'_>, a0: &Input, operation: Operation) -> Result<Measured> {
    let case @ Case { m, n, side, uplo, diag, trans_a: trans, .. } = trial.case;
    let alpha = case.alpha();
    let b0 = &case.input(1, (m, n));
    let holders = &mut Default::default();
    let [a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let ((), mut measured) = trial.measure(volume([m, n, a0.shape.0]), |ctx| {
        let routine = match operation {
            Operation::Multiply => slate::trmm,
            Operation::Solve => slate::trsm,
        };
        let a = a.view().triangular(uplo.into(), diag.into());
        routine(ctx, side.into(), narrow(alpha), a.with(trans.into()), b.view_mut())
    })?;

    measured.errors = trial.errors(|| {
        let a = &Factor::from(a0).op(trans);
        let old = &Factor::from(b0);
        let new = &Factor::found(&b, b0.form);
        [match operation {
            Operation::Solve => mismatch(scaled(alpha, &[old]), &[product(&ordered(side, a, new))]),
            Operation::Multiply => mismatch(product(&[new]), &[scaled(alpha, &ordered(side, a, old))]),
        }]
    });
    let options = [letter(&side), letter(&uplo), letter(&trans), letter(&diag)];
    let operands = [Size(m), Size(n), Value(alpha), Matrix(a0), Matrix(b0)];
    measured.reference_seconds = trial.time_reference::<T>(&[&options[..], &operands].concat())?;
    Ok(measured)
}
