//! ELPA's solvers for a real skew-symmetric A, through the Hermitian matrix `-i A`.
//!
//! An eigenpair satisfies `A q = i λ q`. The array Q has twice the usual number of local columns. It holds the real
//! parts of the vectors, and then their imaginary parts. `T` is the complex type.

use slate::{Matrix, Scalar};

use super::eig::{Job, Pairs, conclude};
use super::request::{Caller, Request};
use crate::arguments::Output;
use crate::call::{Incoming, Outcome};
use crate::sizes::Class;

pub fn skew_eigenvectors<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Job::Vectors)
}

pub fn skew_eigenvalues<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller) -> Outcome {
    solve::<T>(incoming, caller, Job::Values)
}

fn solve<T: Scalar>(incoming: &mut Incoming<'_>, caller: Caller, job: Job) -> Outcome {
    let args = &mut incoming.args;
    let request @ Request { n, nev, local, .. } = Request::read(args, caller);
    let a = request.matrix::<T::Real>(args);
    let ev = request.address(args);
    let q = (job == Job::Vectors).then(|| request.address::<T::Real>(args)).filter(|_| nev > 0);
    let half = local.map(|len| len.max(0) as usize).iter().product();
    let q = q.map(|Output(q)| [q, q.wrapping_add(half)].map(|part| request.matrix_at(args, Output(part), n, local)));
    let mut call = request.open(incoming)?;
    let (a, parts, ev) = call.agree(|| {
        let parts = q.into_iter().flatten().map(|part| request.wrap(&call, part, nev));
        Ok((request.wrap(&call, a, n)?, parts.collect::<Result<Vec<_>, _>>()?, request.wrap_values(&call, ev)?))
    })?;
    request.unless_small::<T>(&mut call, &[n], Class::SKEW_EIGENPROBLEM)?;

    let mut hermitian = conclude(&call, Matrix::<T>::zeros_like(&a))?;
    hermitian.local_mut().zip_mut_with(&a.local(), |h, &a| *h = T::from_parts(0.0, -a.into()));
    let mut z = conclude(&call, parts.first().map(Matrix::<T>::zeros_like).transpose())?;
    ev.fill(conclude(&call, Pairs { a: &mut hermitian, q: z.as_mut() }.of_standard(call.ctx))?);
    for ((index, mut part), z) in parts.into_iter().enumerate().zip(z.iter().cycle()) {
        part.local_mut().zip_mut_with(&z.local(), |x, z| *x = <[_; 2]>::from(z.reals())[index]);
    }
    Ok(())
}
