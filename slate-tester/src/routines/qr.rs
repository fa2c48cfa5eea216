//! The tests of geqrf, gelqf, unmqr and gels.

use slate::{Diag, Scalar, Uplo};

use crate::case::Case;
use crate::check::{difference_norm, greatest, mismatch, probe, product, relative, scaled, solution_error};
use crate::factor::Factor;
use crate::flops::{elimination, volume};
use crate::inputs::Input;
use crate::number::{Number, narrow};
use crate::options::{Side, Trans};
use crate::reference::Argument::{self, Info, Matrix, Size, Vector, Work};
use crate::reference::letter;
use crate::reflectors::Reflectors;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// Returns the factor by which rounding errors grow in a product of reflectors of this order.
fn growth(order: usize) -> f64 {
    (order.max(1) as f64).sqrt()
}

/// Returns TRANS for ScaLAPACK, whose only transposition is C for complex types and T for real types.
fn reference_trans(case: &Case) -> Argument<'static> {
    letter(&match case.trans_a {
        Trans::N => Trans::N,
        _ if case.precision.is_complex() => Trans::C,
        _ => Trans::T,
    })
}

/// Tests geqrf. With `seen` = `Trans::C` it tests gelqf, which is geqrf of the conjugate transpose.
pub fn geqrf<T: Scalar>(trial: &Trial<'_>, seen: Trans) -> Result<Measured> {
    let case @ Case { m, n, nb, .. } = trial.case;
    let a0 = &case.input(0, (m, n));
    let holder = &mut None;
    let mut a = trial.stored::<T>(holder, a0)?;
    let routine = if seen == Trans::N { slate::geqrf } else { slate::gelqf };
    let (taus, mut measured) = trial.measure(2.0 * elimination(m, n), |ctx| routine(ctx, a.view_mut()))?;

    measured.errors = trial.errors(|| {
        let old = &Factor::from(a0).op(seen);
        let new = &Factor::found(&a, a0.form).op(seen);
        let q = Reflectors::new(new, &taus, nb);
        let (rows, cols) = old.shape;
        let r = new.trapezoid(Uplo::Upper, Diag::NonUnit).first_rows(rows);
        let x = probe(cols);
        let y = probe(rows);
        let error = difference_norm(&q.times(Trans::N, r.times(&x)), &old.times(&x));
        let orthogonality = difference_norm(&q.times(Trans::C, q.times(Trans::N, y.clone())), &y);
        [relative(error, growth(m.max(n)) * old.frobenius()), relative(orthogonality, rows as f64)]
    });
    measured.reference_seconds = trial.time_reference::<T>(&[Size(m), Size(n), Matrix(a0), Vector, Work, Info])?;
    Ok(measured)
}

/// Tests unmqr. The k reflectors come from geqrf, but the check is valid for any reflectors.
pub fn unmqr<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { m, n, k, side, trans_a: trans, nb, .. } = trial.case;
    let (order, other) = if side == Side::Left { (m, n) } else { (n, m) };
    let k = k.min(order);
    let a0 = &case.input(0, (order, k));
    let c0 = &case.input(1, (m, n));
    let holders = &mut Default::default();
    let [mut a, mut c] = trial.operands::<T, 2>(holders, [a0, c0])?;
    let taus = slate::geqrf(trial.origin(), a.view_mut())?;
    let ((), mut measured) = trial.measure(2.0 * volume([2 * order - k, other, k]), |ctx| {
        slate::unmqr(ctx, side.into(), trans.into(), a.view(), &taus, c.view_mut())
    })?;

    measured.errors = trial.errors(|| {
        let q = Reflectors::new(&Factor::found(&a, a0.form), &taus, nb);
        let old = Factor::from(c0);
        let x = probe(n);
        let found = Factor::found(&c, c0.form).times(&x);
        let expected = if side == Side::Left { q.times(trans, old.times(&x)) } else { old.times(&q.times(trans, x)) };
        [relative(difference_norm(&found, &expected), growth(order) * old.frobenius())]
    });
    let options = [letter(&side), reference_trans(&case), Size(m), Size(n), Size(k)];
    let operands = [Matrix(a0), Vector, Matrix(c0), Work, Info];
    measured.reference_seconds = trial.time_reference::<T>(&[options, operands].concat())?;
    Ok(measured)
}

/// Tests gels. The stored A is m x n, before any transposition.
pub fn gels<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { m, n, nrhs, trans_a: trans, .. } = trial.case;
    let long = m.max(n);
    let short = m.min(n);
    let holders = &mut Default::default();
    let a0 = &case.input(0, (m, n)).well_conditioned().shuffled();
    let b0 = &case.input(1, (long, nrhs));
    let [mut a, mut b] = trial.operands::<T, 2>(holders, [a0, b0])?;
    let flops = 2.0 * elimination(m, n) + volume([4 * long - short, short, nrhs]);
    let ((), mut measured) = trial.measure(flops, |ctx| slate::gels(ctx, trans.into(), a.view_mut(), b.view_mut()))?;
    drop(a);

    if trial.check {
        let system = &a0.op(trans);
        let (equations, unknowns) = trans.op_dims((m, n));
        let x = &Factor::found(&b, b0.form).first_rows(unknowns);
        let sides = &Factor::from(b0).first_rows(equations);
        measured.errors = vec![if equations > unknowns {
            normal_equations_error(&system.into(), x, sides)
        } else {
            greatest([solution_error(system, x, sides), least_norm_error(trial, system, &b)?])
        }];
    }
    let options = [reference_trans(&case), Size(m), Size(n), Size(nrhs)];
    measured.reference_seconds =
        trial.time_reference::<T>(&[options, [Matrix(a0), Matrix(b0), Work, Info]].concat())?;
    Ok(measured)
}

/// Returns the relative size of `Aᴴ (A X - B)`. The columns of A are nearly orthonormal, so the Frobenius norm of Aᴴ
/// would loosen the test by √n. The result is multiplied by √n to compensate.
fn normal_equations_error(a: &Factor<'_>, x: &Factor<'_>, b: &Factor<'_>) -> f64 {
    let ah = &a.op(Trans::C);
    mismatch(scaled(Number::ZERO, &[x]), &[product(&[ah, a, x]), scaled(-Number::ONE, &[ah, b])])
        * (a.shape.1 as f64).sqrt()
}

/// Checks that X is the minimum-norm solution, which is true if `X = Aᴴ Y` for some Y. Any such Y is a proof, so the
/// library itself may compute Y.
fn least_norm_error<T: Scalar>(trial: &Trial<'_>, a0: &Input, x: &slate::Matrix<'_, T>) -> Result<f64> {
    let ctx = &trial.host;
    let ah0 = &a0.op(Trans::C);
    let mut ah = trial.matrix::<T>(ah0.shape, &|i, j| narrow(ah0.at(i, j)))?;
    let mut y = slate::redistribute(ctx, x.view(), trial.layout(x.shape()))?;
    slate::gels(ctx, slate::Trans::No, ah.view_mut(), y.view_mut())?;
    Ok(solution_error(ah0, &Factor::found(&y, a0.form).first_rows(a0.shape.0), &Factor::found(x, a0.form)))
}
