//! ELPA's Hermitian and tridiagonal eigensolvers.
//!
//! They return all `na` eigenvalues and the first `nev` eigenvectors. The generalized solvers leave `U⁻¹` in B, where
//! `B = Uᴴ U`. If `is_already_decomposed` is set, they expect B to hold `U⁻¹` on entry.

use slate::{Context, Diag, Matrix, Norm, Pencil, Scalar, Side, Spectrum, Uplo};
use slate_arguments::shared::Shared;
use slate_core::algorithms::stev;

use super::request::{self, Caller, Request};
use crate::call::{Call, Incoming, Outcome};
use crate::sizes::Class;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Standard,
    Generalized,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Job {
    Values,
    Vectors,
}

pub fn eigenvectors<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Form::Standard, Job::Vectors)
}

pub fn eigenvalues<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Form::Standard, Job::Values)
}

pub fn generalized_eigenvectors<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Form::Generalized, Job::Vectors)
}

pub fn generalized_eigenvalues<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Form::Generalized, Job::Values)
}

fn solve<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller, form: Form, job: Job) -> Outcome {
    let args = &mut incoming.args;
    let request @ Request { n, nev, .. } = Request::read(args, caller);
    let a = request.matrix::<T>(args);
    let b = (form == Form::Generalized).then(|| request.matrix(args));
    let ev = request.address(args);
    let q = (job == Job::Vectors).then(|| request.matrix(args)).filter(|_| nev > 0);
    let is_decomposed = form == Form::Generalized && request.integer(args) != 0;
    args.shared.push(Shared { position: 1, name: "is_already_decomposed", value: is_decomposed.into() });
    let mut call = request.open(incoming)?;
    let (mut a, b, mut q, ev) = call.agree(|| {
        Ok((
            request.wrap(&call, a, n)?,
            b.map(|b| request.wrap(&call, b, n)).transpose()?,
            q.map(|q| request.wrap(&call, q, nev)).transpose()?,
            request.wrap_values(&call, ev)?,
        ))
    })?;
    request.unless_small::<T>(&mut call, &[n], Class::EIGENPROBLEM)?;
    let pairs = Pairs { a: &mut a, q: q.as_mut() };
    ev.fill(match b {
        None => conclude(&call, pairs.of_standard(call.ctx))?,
        Some(b) if is_decomposed => pairs.by_inverse_factor(call, &b)?,
        Some(mut b) => pairs.leaving_inverse_factor(call, &mut b)?,
    });
    Ok(())
}

/// Overwrites the diagonal `d` with the eigenvalues. Every rank has all of `d` and of the subdiagonal `e`.
pub fn solve_tridiagonal<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    let args = &mut incoming.args;
    let request @ Request { n, nev, .. } = Request::read(args, caller);
    let [d, e] = [(); 2].map(|()| request.address::<T::Real>(args));
    let q = request.matrix::<T>(args);
    let mut call = request.open(incoming)?;
    let mut q = call.agree(|| request.wrap(&call, q, nev))?;
    request.unless_small::<T>(&mut call, &[n], Class::TRIDIAGONAL)?;
    // SAFETY: the arrays have these lengths.
    let [diagonal, subdiagonal] =
        [(d, n), (e, n - 1)].map(|(x, len)| Vec::from_iter((0..len).map(|i| unsafe { *x.0.add(i as usize) })));
    d.fill(conclude(&call, stev(call.ctx, &diagonal, &subdiagonal, q.view_mut()))?);
    Ok(())
}

/// The matrix A, which the solver destroys, and the output matrix Q for the eigenvectors, if they are wanted.
pub(super) struct Pairs<'a, 'm, T: Scalar> {
    pub a: &'a mut Matrix<'m, T>,
    pub q: Option<&'a mut Matrix<'m, T>>,
}

impl<T: Scalar> Pairs<'_, '_, T> {
    /// Returns a `Spectrum` that selects all eigenvalues. If Q has fewer columns than A, this is an infinite interval,
    /// because a solve by interval returns all its values even if not all vectors fit.
    fn all_values(&self) -> Spectrum {
        match &self.q {
            Some(q) if q.shape() != self.a.shape() => {
                Spectrum::Values { above: f64::NEG_INFINITY, up_to: f64::INFINITY }
            }
            _ => Spectrum::All,
        }
    }

    /// Solves the standard eigenproblem.
    pub fn of_standard(self, ctx: &Context) -> slate::Result<Vec<T::Real>> {
        let which = self.all_values();
        slate::heev(ctx, self.a.view_mut().hermitian(Uplo::Upper), which, self.q.map(Matrix::view_mut))
    }

    /// Solves the generalized eigenproblem, and overwrites B with `U⁻¹`.
    fn leaving_inverse_factor(self, mut call: Call<'_, '_>, b: &mut Matrix<'_, T>) -> Outcome<Vec<T::Real>> {
        let which = self.all_values();
        let [a, metric] = [self.a.view_mut(), b.view_mut()].map(|matrix| matrix.hermitian(Uplo::Upper));
        let q = self.q.map(Matrix::view_mut);
        let values = conclude(&call, slate::hegv(call.ctx, Pencil::AxLambdaBx, a, metric, which, q))?;
        call.report_latest();
        let call = call.never_forwarding();
        conclude(&call, slate::trtri(call.ctx, b.view_mut().triangular(Uplo::Upper, Diag::NonUnit)))?;
        conclude(&call, slate::fill_other_triangle(call.ctx, b.view_mut().triangular(Uplo::Upper, Diag::NonUnit)))?;
        Ok(values)
    }

    /// Solves the generalized eigenproblem, given `W = U⁻¹` in B. The eigenvectors are W times the eigenvectors of
    /// `Wᴴ A W`.
    fn by_inverse_factor(mut self, call: Call<'_, '_>, b: &Matrix<'_, T>) -> Outcome<Vec<T::Real>> {
        let ctx = call.ctx;
        let w = b.view().triangular(Uplo::Upper, Diag::NonUnit);
        let sizes = [slate::norm(ctx, Norm::Max, self.a.view().hermitian(Uplo::Upper)), slate::norm(ctx, Norm::Max, w)];
        for (name, size) in ["A", "B"].into_iter().zip(sizes) {
            if !conclude(&call, size)?.into().is_finite() {
                return Err(call.refuse(1, &format!("{name} holds NaN or Inf")));
            }
        }
        conclude(&call, slate::fill_other_triangle(ctx, self.a.view_mut().hermitian(Uplo::Upper)))?;
        conclude(&call, slate::trmm(ctx, Side::Left, T::one(), w.adjoint(), self.a.view_mut()))?;
        let mut call = call.never_forwarding();
        conclude(&call, slate::trmm(ctx, Side::Right, T::one(), w, self.a.view_mut()))?;
        let values = conclude(&call, Pairs { a: self.a, q: self.q.as_deref_mut() }.of_standard(ctx))?;
        call.report_latest();
        if let Some(q) = self.q {
            conclude(&call, slate::trmm(ctx, Side::Left, T::one(), w, q.view_mut()))?;
        }
        Ok(values)
    }
}

/// Concludes a step of a solver, in which only B can have a pivot that fails.
pub(super) fn conclude<R>(call: &Call<'_, '_>, result: slate::Result<R>) -> Outcome<R> {
    request::conclude(call, result, |order| format!("B's leading minor of order {order} is not positive definite"))
}
