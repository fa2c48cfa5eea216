//! The tests of potrf, and of the routines that take a Cholesky factor. Those routines get a generated factor, so their
//! tests do not depend on potrf.

use slate::{Diag, Double, Scalar};

use crate::case::Case;
use crate::check::{mismatch, mismatch_of_three, product, solution_error};
use crate::factor::Factor;
use crate::flops::volume;
use crate::form::Form;
use crate::form::Structure::{Hermitian, Triangular};
use crate::inputs::Input;
use crate::number::Number;
use crate::options::{Itype, Trans, Uplo};
use crate::reference::Argument::{Info, Matrix, Scalar as Value, Size};
use crate::reference::letter;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// Generates a Cholesky factor: a well-conditioned triangular matrix with a positive diagonal.
pub fn given_factor(case: &Case) -> Input {
    case.square(2, Hermitian).well_conditioned().seen_as(Triangular)
}

/// Returns L and Lᴴ, given a factor that is stored in the `uplo` triangle.
fn with_adjoint(stored: Factor<'_>, uplo: Uplo) -> [Factor<'_>; 2] {
    let adjoint = stored.op(Trans::C);
    if uplo == Uplo::Lower { [stored, adjoint] } else { [adjoint, stored] }
}

fn factor_error<T: Scalar>(case: &Case, a0: &Input, a: &slate::Matrix<'_, T>) -> f64 {
    let [l, lh] = &with_adjoint(Factor::found(a, Form { structure: Triangular, ..a0.form }), case.uplo);
    mismatch(product(&[&a0.into()]), &[product(&[l, lh])])
}

pub fn potrf<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, uplo, .. } = trial.case;
    let a0 = &case.square(0, Hermitian).well_conditioned();
    let holders = &mut Default::default();
    let [mut a] = trial.operands::<T, 1>(holders, [a0])?;
    let ((), mut measured) =
        trial.measure(volume([n; 3]) / 3.0, |ctx| slate::potrf(ctx, a.view_mut().hermitian(uplo.into())).map(drop))?;

    measured.errors = trial.errors(|| [factor_error(&case, a0, &a)]);
    measured.reference_seconds = trial.time_reference::<T>(&[letter(&uplo), Size(n), Matrix(a0), Info])?;
    Ok(measured)
}

pub fn potrs<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, nrhs, uplo, .. } = trial.case;
    let l0 = &given_factor(&case);
    let b0 = &case.input(1, (n, nrhs));
    let holders = &mut Default::default();
    let [l, mut b] = trial.operands::<T, 2>(holders, [l0, b0])?;
    let ((), mut measured) = trial.measure(2.0 * volume([n, n, nrhs]), |ctx| {
        slate::potrs(ctx, l.view().triangular(uplo.into(), Diag::NonUnit), b.view_mut())
    })?;

    let [l, lh] = &with_adjoint(l0.into(), uplo);
    measured.errors = trial.errors(|| [mismatch_of_three(&[&b0.into()], [l, lh, &Factor::found(&b, b0.form)])]);
    measured.reference_seconds =
        trial.time_reference::<T>(&[letter(&uplo), Size(n), Size(nrhs), Matrix(l0), Matrix(b0), Info])?;
    Ok(measured)
}

/// Returns A and B of a positive definite system.
fn system(case: &Case) -> [Input; 2] {
    [case.square(0, Hermitian).well_conditioned(), case.input(1, (case.n, case.nrhs))]
}

fn system_flops(&Case { n, nrhs, .. }: &Case) -> f64 {
    volume([n; 3]) / 3.0 + 2.0 * volume([n, n, nrhs])
}

fn time_reference_posv<T: Scalar>(trial: &Trial<'_>, a0: &Input, b0: &Input) -> Result<Option<f64>> {
    let (n, nrhs) = b0.shape;
    trial.time_reference::<T>(&[letter(&trial.case.uplo), Size(n), Size(nrhs), Matrix(a0), Matrix(b0), Info])
}

pub fn posv<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case = &trial.case;
    let [a0, b0] = &system(&trial.case);
    let holders = &mut Default::default();
    let [mut a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let ((), mut measured) = trial
        .measure(system_flops(case), |ctx| slate::posv(ctx, a.view_mut().hermitian(a0.form.uplo), b.view_mut()))?;

    measured.errors =
        trial.errors(|| [solution_error(a0, &Factor::found(&b, b0.form), &b0.into()), factor_error(case, a0, &a)]);
    measured.reference_seconds = time_reference_posv::<T>(trial, a0, b0)?;
    Ok(measured)
}

pub fn posv_mixed<T: Double>(trial: &Trial<'_>) -> Result<Measured> {
    let [a0, b0] = &system(&trial.case);
    let mut measured = super::mixed::test::<T>(trial, [a0, b0], system_flops(&trial.case), |ctx, a, b, x| {
        slate::posv_mixed(ctx, a.hermitian(a0.form.uplo), b, x)
    })?;
    measured.reference_seconds = time_reference_posv::<T>(trial, a0, b0)?;
    Ok(measured)
}

pub fn potri<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, uplo, .. } = trial.case;
    let l0 = &given_factor(&case);
    let holders = &mut Default::default();
    let [mut a] = trial.operands::<T, 1>(holders, [l0])?;
    let ((), mut measured) = trial.measure(2.0 * volume([n; 3]) / 3.0, |ctx| {
        slate::potri(ctx, a.view_mut().triangular(uplo.into(), Diag::NonUnit))
    })?;

    let [l, lh] = &with_adjoint(l0.into(), uplo);
    let inverse = Factor::found(&a, Form { structure: Hermitian, ..l0.form });
    measured.errors = trial.errors(|| [mismatch_of_three(&[], [l, lh, &inverse])]);
    measured.reference_seconds = trial.time_reference::<T>(&[letter(&uplo), Size(n), Matrix(l0), Info])?;
    Ok(measured)
}

pub fn trtri<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, uplo, diag, .. } = trial.case;
    let a0 = &case.square(0, Triangular).well_conditioned();
    let holders = &mut Default::default();
    let [mut a] = trial.operands::<T, 1>(holders, [a0])?;
    let ((), mut measured) = trial
        .measure(volume([n; 3]) / 3.0, |ctx| slate::trtri(ctx, a.view_mut().triangular(uplo.into(), diag.into())))?;

    measured.errors = trial.errors(|| [mismatch(product(&[]), &[product(&[&a0.into(), &Factor::found(&a, a0.form)])])]);
    measured.reference_seconds =
        trial.time_reference::<T>(&[letter(&uplo), letter(&diag), Size(n), Matrix(a0), Info])?;
    Ok(measured)
}

pub fn hegst<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, itype, uplo, .. } = trial.case;
    let a0 = &case.square(0, Hermitian);
    let l0 = &given_factor(&case);
    let holders = &mut Default::default();
    let [mut a, l] = trial.operands::<T, 2>(holders, [a0, l0])?;
    let ((), mut measured) = trial.measure(volume([n; 3]), |ctx| {
        let a = a.view_mut().hermitian(uplo.into());
        let l = l.view().triangular(uplo.into(), Diag::NonUnit);
        slate::hegst(ctx, itype.into(), a, l)
    })?;

    measured.errors = trial.errors(|| {
        let [l, lh] = &with_adjoint(l0.into(), uplo);
        let old = &a0.into();
        let new = &Factor::found(&a, a0.form);
        [match itype {
            Itype::One => mismatch_of_three(&[old], [l, new, lh]),
            _ => mismatch_of_three(&[new], [lh, old, l]),
        }]
    });
    let arguments =
        [Size(itype as usize + 1), letter(&uplo), Size(n), Matrix(a0), Matrix(l0), Value(Number::ONE), Info];
    measured.reference_seconds = trial.time_reference::<T>(&arguments)?;
    Ok(measured)
}
