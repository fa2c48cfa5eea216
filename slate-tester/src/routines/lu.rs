//! The tests of getrf, and of the routines that take LU factors. Those routines get generated factors, so their tests
//! do not depend on getrf.

use slate::{Diag, Double, ErrorKind, Scalar, Uplo};

use crate::case::Case;
use crate::check::{mismatch, mismatch_of_three, product, solution_error};
use crate::factor::Factor;
use crate::flops::{elimination, volume};
use crate::form::Structure::General;
use crate::inputs::{Input, order_after, random_pivots};
use crate::number::Number;
use crate::options::Trans;
use crate::reference::Argument::{Info, Matrix, Pivots, Size, Vector, VectorLength, Work};
use crate::reference::letter;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// Extracts P L and U from the matrix that stores both factors.
fn split_lu<'a>(stored: &Factor<'a>, pivots: &[usize]) -> [Factor<'a>; 2] {
    let order = order_after(pivots, stored.shape.0);
    let l = stored.trapezoid(Uplo::Lower, Diag::Unit);
    [l.map(l.shape, move |i, j, x| Some((order[i], j, x))), stored.trapezoid(Uplo::Upper, Diag::NonUnit)]
}

/// Returns `‖P L U - A‖ / (max(m, n) ‖A‖)`, or NaN if a pivot index is out of range or a pivot was not the largest
/// element of its column.
fn factor_error<T: Scalar>(a0: &Input, a: &slate::Matrix<'_, T>, pivots: &[usize]) -> f64 {
    let (m, n) = a0.shape;
    let in_place = pivots.len() == m.min(n) && pivots.iter().enumerate().all(|(i, pivot)| (i..m).contains(pivot));
    let [l, u] = &split_lu(&Factor::found(a, a0.form), if in_place { pivots } else { &[] });
    // A complex pivot is the largest by |re| + |im|, so an element of L may have a modulus of up to √2.
    let bound = if T::IS_COMPLEX { std::f64::consts::SQRT_2 } else { 1.0 } * (1.0 + 4.0 * f64::from(f32::EPSILON));
    let l = &l.map(l.shape, move |i, j, x| Some((i, j, if in_place && x.norm() <= bound { x } else { x * f64::NAN })));
    mismatch(product(&[l, u]), &[product(&[&a0.into()])]) / m.max(n).max(1) as f64
}

/// Tests getrf on the family's unmodified matrix, which may be singular.
pub fn getrf<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { m, n, .. } = trial.case;
    let a0 = &case.input(0, (m, n));
    let holder = &mut None;
    let mut pivots = Vec::new();
    let mut a = trial.stored::<T>(holder, a0)?;
    let (is_singular, mut measured) =
        trial.measure(elimination(m, n), |ctx| match slate::getrf(ctx, a.view_mut(), &mut pivots) {
            Err(failure) if failure.kind() == ErrorKind::Singular => Ok(true),
            outcome => outcome.map(|()| false),
        })?;

    measured.errors = trial.errors(|| {
        let zeros = Factor::found(&a, a0.form)
            .map((m, n), |i, j, x| (i == j && x == Number::ZERO).then_some((i, j, Number::ONE)));
        [if is_singular == (zeros.frobenius() > 0.0) { factor_error(a0, &a, &pivots) } else { f64::NAN }]
    });
    if !is_singular {
        measured.reference_seconds = trial.time_reference::<T>(&[Size(m), Size(n), Matrix(a0), Vector, Info])?;
    }
    Ok(measured)
}

pub fn getrs<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, nrhs, trans_a: trans, .. } = trial.case;
    let lu0 = &case.square(2, General).well_conditioned();
    let pivots = &random_pivots(n);
    let b0 = &case.input(1, (n, nrhs));
    let holders = &mut Default::default();
    let [lu, mut b] = trial.operands::<T, 2>(holders, [lu0, b0])?;
    let ((), mut measured) = trial
        .measure(2.0 * volume([n, n, nrhs]), |ctx| slate::getrs(ctx, trans.into(), lu.view(), pivots, b.view_mut()))?;

    measured.errors = trial.errors(|| {
        let [l, u] = &split_lu(&lu0.into(), pivots).map(|factor| factor.op(trans));
        let x = &Factor::found(&b, b0.form);
        [mismatch_of_three(&[&b0.into()], if trans == Trans::N { [l, u, x] } else { [u, l, x] })]
    });
    let arguments = [letter(&trans), Size(n), Size(nrhs), Matrix(lu0), Pivots(pivots), Matrix(b0), Info];
    measured.reference_seconds = trial.time_reference::<T>(&arguments)?;
    Ok(measured)
}

/// Returns A and B of a system that cannot be solved without pivoting.
fn system(case: &Case) -> [Input; 2] {
    [case.square(0, General).well_conditioned().shuffled(), case.input(1, (case.n, case.nrhs))]
}

fn system_flops(&Case { n, nrhs, .. }: &Case) -> f64 {
    elimination(n, n) + 2.0 * volume([n, n, nrhs])
}

fn time_reference_gesv<T: Scalar>(trial: &Trial<'_>, a0: &Input, b0: &Input) -> Result<Option<f64>> {
    trial.time_reference::<T>(&[Size(b0.shape.0), Size(b0.shape.1), Matrix(a0), Vector, Matrix(b0), Info])
}

pub fn gesv<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let [a0, b0] = &system(&trial.case);
    let holders = &mut Default::default();
    let mut pivots = Vec::new();
    let [mut a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let ((), mut measured) =
        trial.measure(system_flops(&trial.case), |ctx| slate::gesv(ctx, a.view_mut(), &mut pivots, b.view_mut()))?;

    measured.errors =
        trial.errors(|| [solution_error(a0, &Factor::found(&b, b0.form), &b0.into()), factor_error(a0, &a, &pivots)]);
    measured.reference_seconds = time_reference_gesv::<T>(trial, a0, b0)?;
    Ok(measured)
}

pub fn gesv_mixed<T: Double>(trial: &Trial<'_>) -> Result<Measured> {
    let [a0, b0] = &system(&trial.case);
    let mut measured = super::mixed::test::<T>(trial, [a0, b0], system_flops(&trial.case), |ctx, a, b, x| {
        slate::gesv_mixed(ctx, a, &mut Vec::new(), b, x)
    })?;
    measured.reference_seconds = time_reference_gesv::<T>(trial, a0, b0)?;
    Ok(measured)
}

pub fn getri<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { n, .. } = trial.case;
    let lu0 = &case.square(2, General).well_conditioned();
    let pivots = &random_pivots(n);
    let holder = &mut None;
    let mut a = trial.stored::<T>(holder, lu0)?;
    let ((), mut measured) =
        trial.measure(4.0 * volume([n; 3]) / 3.0, |ctx| slate::getri(ctx, a.view_mut(), pivots))?;

    measured.errors = trial.errors(|| {
        let [l, u] = &split_lu(&lu0.into(), pivots);
        [mismatch_of_three(&[], [l, u, &Factor::found(&a, lu0.form)])]
    });
    measured.reference_seconds =
        trial.time_reference::<T>(&[Size(n), Matrix(lu0), Pivots(pivots), Work, Vector, VectorLength, Info])?;
    Ok(measured)
}
