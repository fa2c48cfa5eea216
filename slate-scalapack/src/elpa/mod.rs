//! ELPA's eigensolvers on host arrays.
//!
//! The solvers return all `na` eigenvalues and the first `nev` eigenvectors. ELPA's interface asks for full matrices,
//! but ELPA relies on the upper triangle. The generalized solvers leave `U⁻¹` in B, where `B = Uᴴ U`. If
//! `is_already_decomposed` is set, they expect B to hold `U⁻¹` on entry.

mod object;
pub mod tuning;

use std::ffi::c_int;

use slate::{Context, Diag, Matrix, Norm, Pencil, Scalar, Side, Spectrum, Uplo};
use slate_arguments::descriptor::Operand;
use slate_arguments::reason::Reason;
use slate_arguments::shared::Shared;

use crate::arguments::{Arguments, Output};
use crate::call::{Call, Incoming, Outcome};
use crate::sizes::Class;
use crate::status::Status;
pub use object::Caller;
use object::Object;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Standard,
    Generalized,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Job {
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
    let problem = Eigenproblem::<T>::read(&mut incoming.args, caller, form, job);
    // SAFETY: a program does not free a communicator during a call on that communicator.
    let mut call = incoming.open_on(problem.status, || unsafe { problem.object.session() })?;
    let Matrices { mut a, b, mut q } = call.agree(|| problem.wrap(&call))?;
    call.unless_small::<T>(&[problem.n], Class::EIGENPROBLEM)?;
    let pairs = Pairs { a: &mut a, q: q.as_mut() };
    let values = match b {
        None => conclude(&call, pairs.of_standard(call.ctx))?,
        Some(b) if problem.is_decomposed => pairs.by_inverse_factor(call, &b)?,
        Some(mut b) => pairs.leaving_inverse_factor(call, &mut b)?,
    };
    problem.ev.fill(values);
    Ok(())
}

/// The arguments of any of the four ELPA routines.
struct Eigenproblem<T: Scalar> {
    object: Object,
    n: c_int,
    nev: c_int,
    a: Operand<T>,
    b: Option<Operand<T>>,
    ev: Output<T::Real>,
    q: Option<Operand<T>>,
    is_decomposed: bool,
    status: Status,
    /// Whether an array was passed as a Fortran array descriptor, and not as a plain pointer.
    has_descriptors: bool,
}

struct Matrices<'m, T: Scalar> {
    a: Matrix<'m, T>,
    b: Option<Matrix<'m, T>>,
    q: Option<Matrix<'m, T>>,
}

impl<T: Scalar> Eigenproblem<T> {
    fn read(args: &mut Arguments<'_>, caller: Caller, form: Form, job: Job) -> Self {
        // SAFETY: the first argument of each of these routines is the ELPA object.
        let object = unsafe { Object::new(args.output().0, caller) };
        let [n, nev, block, rows, cols] =
            [c"na", c"nev", c"nblk", c"local_nrows", c"local_ncols"].map(|name| object.get(name));
        let mut has_descriptors = false;
        let mut matrix = |args: &mut Arguments<'_>| {
            let Output(array) = args.output::<T>();
            // SAFETY: a plain array has `local_nrows * local_ncols` elements, as set in the object.
            has_descriptors |=
                caller == Caller::Fortran && unsafe { is_descriptor(array, i64::from(rows) * i64::from(cols)) };
            args.note(Operand::whole(args.position, array, [n; 2], [block; 2], [0; 2], rows.max(1)))
        };
        let a = matrix(args);
        let b = (form == Form::Generalized).then(|| matrix(args));
        let ev = args.output();
        let q = (job == Job::Vectors).then(|| matrix(args)).filter(|_| nev > 0);
        let is_decomposed = form == Form::Generalized
            && match caller {
                Caller::C => args.output::<u8>().0.addr() as c_int != 0,
                Caller::Fortran => args.value::<c_int>() != 0,
            };
        let error = args.output::<c_int>();
        let status = if error.0.is_null() { Status::Absent } else { Status::Error(error) };
        args.require_at(1, (0..=n).contains(&nev), "nev");
        let shared = [("N", n), ("nev", nev), ("is_already_decomposed", is_decomposed.into())];
        args.shared.extend(shared.map(|(name, value)| Shared { position: 1, name, value }));
        Self { object, n, nev, a, b, ev, q, is_decomposed, status, has_descriptors }
    }

    fn wrap<'m>(&self, call: &Call<'_, '_>) -> Result<Matrices<'m, T>, Reason> {
        self.object.require_plain()?;
        if self.has_descriptors {
            return Err(Reason::Unsupported("array descriptors"));
        }
        Ok(Matrices {
            a: call.wrap(&self.a, [self.n; 2])?,
            b: self.b.map(|b| call.wrap(&b, [self.n; 2])).transpose()?,
            q: self.q.map(|q| call.wrap(&q, [self.n, self.nev])).transpose()?,
        })
    }
}

/// Returns whether `array` points to gfortran's array descriptor of a matrix, and not to the elements. The third word
/// of a descriptor is the element size, and the fourth holds the rank and the type. Read as matrix elements, both words
/// would be denormal numbers.
///
/// # Safety
/// `array` must point to such a descriptor, or to an array of `elements` elements.
unsafe fn is_descriptor<T: Scalar>(array: *const T, elements: i64) -> bool {
    let rank_and_type = (2 << 32) | (if T::IS_COMPLEX { 4 } else { 3 } << 40);
    let is_long_enough = elements >= (size_of::<[usize; 4]>() / size_of::<T>()) as i64;
    // SAFETY: a descriptor has at least four words, and so does an array that `is_long_enough`.
    is_long_enough && unsafe { array.cast::<[usize; 4]>().read_unaligned() }[2..] == [size_of::<T>(), rank_and_type]
}

/// The matrix A, which the solver destroys, and the output matrix Q for the eigenvectors, if they are wanted.
struct Pairs<'a, 'm, T: Scalar> {
    a: &'a mut Matrix<'m, T>,
    q: Option<&'a mut Matrix<'m, T>>,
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
    fn of_standard(self, ctx: &Context) -> slate::Result<Vec<T::Real>> {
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
        b.view_mut().triangular(Uplo::Lower, Diag::Unit).fill_with(|_, _| T::zero());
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

/// Calls [`Call::conclude`], and reports a failed pivot as a B that is not positive definite.
fn conclude<R>(call: &Call<'_, '_>, result: slate::Result<R>) -> Outcome<R> {
    call.conclude(result)?
        .map_err(|order| call.refuse(1, &format!("B's leading minor of order {order} is not positive definite")))
}
