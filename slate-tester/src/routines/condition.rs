//! The tests of gecon, pocon and trcon. Each estimate is compared with the norm of the explicit inverse.

use slate::{Context, Diag, Scalar, Side, Uplo, View};
use slate_core::scalar::real;

use super::cholesky::given_factor;
use super::elementwise::norms;
use crate::case::Case;
use crate::check::{mismatch, product};
use crate::factor::Factor;
use crate::flops::volume;
use crate::form::Structure::{General, Triangular};
use crate::inputs::Input;
use crate::number::{Number, narrow};
use crate::options::{self, Norm, Trans};
use crate::reference::Argument::{self, Info, Matrix, Scalar as Value, Size, Vector, VectorLength, Work};
use crate::reference::letter;
use crate::result::Result;
use crate::trial::{Measured, Trial};

/// The value passed to gecon and pocon as the norm of A. They only divide by it, so it need not be the true norm.
const GIVEN_NORM: f64 = 3.0;

/// The factor by which an estimate may exceed the true reciprocal condition number. LAPACK's tests allow 30.
const SLACK: f64 = 10.0;

pub fn gecon<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let lu0 = &trial.case.square(2, General).well_conditioned().skewed();
    let which = trial.case.norm;
    let factors = [lu0.triangle(Uplo::Lower, Diag::Unit), lu0.triangle(Uplo::Upper, Diag::NonUnit)];
    let estimation = Estimation { stored: lu0, factors: &factors, which, norm: Some(GIVEN_NORM) };
    estimation.test::<T>(trial, &[letter(&which)], |ctx, lu| slate::gecon(ctx, which.into(), lu, real(GIVEN_NORM)))
}

pub fn pocon<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let l0 = &given_factor(&trial.case).skewed();
    let uplo = trial.case.uplo;
    let order = if uplo == options::Uplo::Lower { [Trans::N, Trans::C] } else { [Trans::C, Trans::N] };
    let factors = order.map(|trans| l0.op(trans));
    let estimation = Estimation { stored: l0, factors: &factors, which: Norm::One, norm: Some(GIVEN_NORM) };
    estimation.test::<T>(trial, &[letter(&uplo)], |ctx, l| {
        slate::pocon(ctx, l.triangular(uplo.into(), Diag::NonUnit), real(GIVEN_NORM))
    })
}

pub fn trcon<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
    let case @ Case { norm: which, uplo, diag, .. } = trial.case;
    let a0 = &case.square(0, Triangular).well_conditioned().skewed();
    let estimation = Estimation { stored: a0, factors: std::slice::from_ref(a0), which, norm: None };
    estimation.test::<T>(trial, &[letter(&which), letter(&uplo), letter(&diag)], |ctx, a| {
        slate::trcon(ctx, which.into(), a.triangular(uplo.into(), diag.into()))
    })
}

/// A matrix whose condition number is to be estimated.
struct Estimation<'a> {
    stored: &'a Input,
    /// The triangular factors whose product is A.
    factors: &'a [Input],
    which: Norm,
    /// The norm of A, if the routine takes it as an argument. Otherwise the norm of `stored` is used.
    norm: Option<f64>,
}

/// The true reciprocal condition number, and the error of the inverse that it comes from.
struct Exact {
    rcond: f64,
    inverse_error: f64,
}

impl Estimation<'_> {
    /// Runs and checks `estimate`. `options` are the leading arguments of the ScaLAPACK routine.
    fn test<T: Scalar>(
        &self,
        trial: &Trial<'_>,
        options: &[Argument<'_>],
        estimate: impl FnOnce(&Context, View<'_, T>) -> slate::Result<T::Real>,
    ) -> Result<Measured> {
        let n = self.stored.shape.0;
        let holder = &mut None;
        let a = trial.stored::<T>(holder, self.stored)?;
        // The flop count assumes five solves, which is typical.
        let (found, mut measured) =
            trial.measure(volume([5 * self.factors.len(), n, n]), |ctx| estimate(ctx, a.view()))?;
        drop(a);

        if trial.check {
            let Exact { rcond, inverse_error } = self.exact::<T>(trial)?;
            measured.errors = vec![shortfall(found.into(), rcond) / (n.max(1) as f64).sqrt(), inverse_error];
        }
        let norm = self.norm.map(|norm| Value(norm.into()));
        let last = [Value(Number::ZERO), Work, Vector, VectorLength, Info];
        let arguments = [options, &[Size(n), Matrix(self.stored)], norm.as_slice(), &last].concat();
        measured.reference_seconds = trial.time_reference::<T>(&arguments)?;
        Ok(measured)
    }

    /// Computes the true reciprocal condition number from the explicit inverse. Collective.
    fn exact<T: Scalar>(&self, trial: &Trial<'_>) -> Result<Exact> {
        let shape = self.stored.shape;
        let mut inverse = trial.matrix::<T>(shape, &|i, j| real(f64::from(i == j)))?;
        for factor in self.factors {
            let whole = trial.matrix::<T>(shape, &|i, j| narrow(factor.at(i, j)))?;
            let triangle = whole.view().triangular(factor.form.uplo, Diag::NonUnit);
            slate::trsm(&trial.host, Side::Left, T::one(), triangle, inverse.view_mut())?;
        }
        let inverse = Factor::found(&inverse, self.stored.seen_as(General).form);
        let factors: Vec<Factor<'_>> = self.factors.iter().map(Factor::from).collect();
        let whole: Vec<_> = factors.iter().chain([&inverse]).collect();
        let inverse_error = mismatch(product(&[]), &[product(&whole)]);

        let size = |a: &Factor<'_>| match self.which {
            Norm::One => norms(a).one,
            Norm::Inf => norms(a).infinity,
        };
        let condition = self.norm.unwrap_or_else(|| size(&self.stored.into())) * size(&inverse);
        Ok(Exact { rcond: if shape.0 == 0 { 1.0 } else { 1.0 / condition }, inverse_error })
    }
}

/// Returns the fraction by which an estimate is too small, which only rounding errors may cause. Returns NaN if the
/// estimate is more than [`SLACK`] times too large.
fn shortfall(estimate: f64, exact: f64) -> f64 {
    if estimate <= SLACK * exact { (1.0 - estimate / exact).max(0.0) } else { f64::NAN }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_may_be_somewhat_too_large_but_not_too_small() {
        assert_eq!([1.0, 3.0, 0.5].map(|estimate| shortfall(estimate, 1.0)), [0.0, 0.0, 0.5]);
        assert!(
            shortfall(11.0, 1.0).is_nan() && shortfall(f64::NAN, 1.0).is_nan() && shortfall(1.0, f64::NAN).is_nan()
        );
    }
}
