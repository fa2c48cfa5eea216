//! Eigenproblems, the routines that are built on them, and the QR factorization.

use slate::{Diag, Result, Scalar, Spectrum};
use slate_arguments::letters::{self, SIDE, UPLO};
use slate_core::algorithms::funmh_of_values;

use crate::call::{Call, Results, collective, factor, factors, invalid, option, spectrum, widened};
use crate::types::*;

/// Computes eigenvalues of the Hermitian matrix A, and stores them in w in ascending order. w must be long enough for
/// all eigenvalues of A. The triangle uplo of A is read and destroyed. If Z is given, its first columns receive the
/// eigenvectors. For a range of values, Z may have too few columns, and then receives as many vectors as fit. If range
/// is not given, all eigenvalues are computed. If found is given, it receives the number of eigenvalues.
#[unsafe(no_mangle)]
extern "C" fn slate_heev(
    ctx: Handle,
    uplo: Letter,
    a: Matrix,
    w: NewDoubles,
    z: OptionalMatrix,
    range: OptionalRange,
    found: OptionalCount,
) -> Status {
    collective(ctx, "slate_heev", |call| {
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, Metric::Identity), (w, z), range, found))
    })
}

/// Solves the generalized eigenproblem A x = w B x (itype 1), A B x = w x (itype 2) or B A x = w x (itype 3). B must be
/// positive definite, and is overwritten with its Cholesky factor. The other arguments are as for slate_heev.
#[unsafe(no_mangle)]
extern "C" fn slate_hegv(
    ctx: Handle,
    itype: Int,
    uplo: Letter,
    a: Matrix,
    b: Matrix,
    w: NewDoubles,
    z: OptionalMatrix,
    range: OptionalRange,
    found: OptionalCount,
) -> Status {
    collective(ctx, "slate_hegv", |call| {
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, Metric::Definite(itype, b)), (w, z), range, found))
    })
}

/// Solves a generalized eigenproblem as slate_hegv does, but the triangle uplo of B already holds its Cholesky factor,
/// from slate_potrf or from an earlier slate_hegv. B is only read.
#[unsafe(no_mangle)]
extern "C" fn slate_hegv_factored(
    ctx: Handle,
    itype: Int,
    uplo: Letter,
    a: Matrix,
    b: Matrix,
    w: NewDoubles,
    z: OptionalMatrix,
    range: OptionalRange,
    found: OptionalCount,
) -> Status {
    collective(ctx, "slate_hegv_factored", |call| {
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, Metric::Factored(itype, b)), (w, z), range, found))
    })
}

/// Solves A x = w B x for a B that may be singular, without the directions in which B's eigenvalue is at most cutoff.
/// There is one eigenpair for each of B's other eigenvalues, so found may be less than the range asks for. A is only
/// read, and the triangle uplo of B is destroyed. The other arguments are as for slate_heev.
#[unsafe(no_mangle)]
extern "C" fn slate_hegv_with_cutoff(
    ctx: Handle,
    uplo: Letter,
    a: Matrix,
    b: Matrix,
    cutoff: Real,
    w: NewDoubles,
    z: OptionalMatrix,
    range: OptionalRange,
    found: OptionalCount,
) -> Status {
    collective(ctx, "slate_hegv_with_cutoff", |call| {
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, Metric::Singular(cutoff, b)), (w, z), range, found))
    })
}

/// The matrix B of an eigenproblem, with the problem's ITYPE or its cutoff.
#[derive(Clone, Copy)]
enum Metric<'a> {
    Identity,
    Definite(Int, Matrix<'a>),
    Factored(Int, Matrix<'a>),
    Singular(f64, Matrix<'a>),
}

fn eigenpairs<T: Scalar>(
    call: &Call<'_>,
    uplo: Letter,
    (a, metric): (Matrix, Metric),
    (w, z): (NewDoubles, OptionalMatrix),
    range: OptionalRange,
    found: OptionalCount,
) -> Result<()> {
    let (uplo, pencil, which, w, mut a, mut b, mut z) = call.agree(|| {
        let a = call.output::<T>("A", a)?;
        let (itype, b) = match metric {
            Metric::Identity => (1, None),
            Metric::Definite(itype, b) => (itype, Some(call.output("B", b)?)),
            Metric::Factored(itype, b) => (itype, Some(call.input("B", b)?)),
            Metric::Singular(_, b) => (1, Some(call.output("B", b)?)),
        };
        Ok((
            option("uplo", uplo, UPLO)?,
            letters::pencil(itype).ok_or_else(|| invalid(format!("itype is {itype}, but must be 1, 2 or 3")))?,
            spectrum(range)?,
            Results::new("w", w, a.shape().0)?,
            a,
            b,
            call.optional_output("Z", z)?,
        ))
    })?;
    let wanted = if let Spectrum::Indices(indices) = &which { indices.len() } else { a.shape().0 };
    let z = z.as_mut().map(|z| {
        let columns = wanted.min(z.shape().1);
        z.view_mut().slice(.., ..columns).expect("it has so many")
    });
    let a = a.view_mut().hermitian(uplo);
    let values = match (metric, &mut b) {
        (_, None) => slate::heev(call.ctx, a, which, z),
        (Metric::Factored(..), Some(b)) => {
            slate::hegv(call.ctx, pencil, a, b.view().triangular(uplo, Diag::NonUnit), which, z)
        }
        (Metric::Singular(cutoff, _), Some(b)) => {
            slate::hegv_with_cutoff(call.ctx, a.view(), b.view_mut().hermitian(uplo), cutoff, which, z)
        }
        (_, Some(b)) => slate::hegv(call.ctx, pencil, a, b.view_mut().hermitian(uplo), which, z),
    }?;
    found.into_iter().for_each(|found| *found = values.len() as Int);
    w.fill(values.into_iter().map(Into::into));
    Ok(())
}

/// Sets C to the function f of the Hermitian matrix A, whose triangle uplo is read and destroyed. f is called with each
/// eigenvalue and with data. Its values must be real if the matrices are.
#[unsafe(no_mangle)]
extern "C" fn slate_funmh(ctx: Handle, uplo: Letter, a: Matrix, f: Function, data: Opaque, c: Matrix) -> Status {
    collective(ctx, "slate_funmh", |call| {
        by_element!(a, |T| {
            let (uplo, f, mut a, mut c) = call.agree(|| {
                let f = f.ok_or_else(|| invalid("f is NULL"))?;
                Ok((option("uplo", uplo, UPLO)?, f, call.output::<T>("A", a)?, call.output("C", c)?))
            })?;
            let mut f = |value: <T as Scalar>::Real| factor("a value of f", f(widened(value).re, data));
            funmh_of_values(call.ctx, a.view_mut().hermitian(uplo), &mut f, c.view_mut())
        })
    })
}

/// Sets C to Z diag(values) Z^H, with one value for each column of Z. Columns whose values are zero are skipped. The
/// values must be real if the matrices are.
#[unsafe(no_mangle)]
extern "C" fn slate_from_eigenpairs(ctx: Handle, z: Matrix, values: Factors, c: Matrix) -> Status {
    collective(ctx, "slate_from_eigenpairs", |call| {
        by_element!(z, |T| {
            let (values, z, mut c) = call.agree(|| {
                let z = call.input::<T>("Z", z)?;
                Ok((factors("values", values, z.shape().1)?, z, call.output("C", c)?))
            })?;
            slate::from_eigenpairs(call.ctx, z.view(), &values, c.view_mut())
        })
    })
}

/// Overwrites A with the unitary factor U of its polar decomposition, which is A = U P for side 'R' and A = P U for
/// side 'L'. If P is given, it receives the positive semidefinite factor.
#[unsafe(no_mangle)]
extern "C" fn slate_polar(ctx: Handle, side: Letter, a: Matrix, p: OptionalMatrix) -> Status {
    collective(ctx, "slate_polar", |call| {
        by_element!(a, |T| {
            let (side, mut a, mut p) = call.agree(|| {
                Ok((option("side", side, SIDE)?, call.output::<T>("A", a)?, call.optional_output("P", p)?))
            })?;
            slate::polar(call.ctx, side, a.view_mut(), p.as_mut().map(slate::Matrix::view_mut))
        })
    })
}

/// Overwrites A with its QR factorization, in LAPACK's form. On every rank, tau receives the min(m, n) factors of the
/// reflectors.
#[unsafe(no_mangle)]
extern "C" fn slate_geqrf(ctx: Handle, a: Matrix, tau: NewFactors) -> Status {
    collective(ctx, "slate_geqrf", |call| {
        by_element!(a, |T| {
            let (tau, mut a) = call.agree(|| {
                let a = call.output::<T>("A", a)?;
                Ok((Results::new("tau", tau, a.shape().0.min(a.shape().1))?, a))
            })?;
            slate::geqrf(call.ctx, a.view_mut()).map(|taus| tau.fill(taus.into_iter().map(widened)))
        })
    })
}

/// Sets Q to the first columns of the unitary factor that slate_geqrf has left in the m x n matrix A and in tau. Q has
/// m rows, and from min(m, n) to m columns.
#[unsafe(no_mangle)]
extern "C" fn slate_ungqr(ctx: Handle, a: Matrix, tau: Factors, q: Matrix) -> Status {
    collective(ctx, "slate_ungqr", |call| {
        by_element!(a, |T| {
            let (taus, a, mut q) = call.agree(|| {
                let a = call.input::<T>("A", a)?;
                Ok((factors("tau", tau, a.shape().0.min(a.shape().1))?, a, call.output("Q", q)?))
            })?;
            slate::ungqr(call.ctx, a.view(), &taus, q.view_mut())
        })
    })
}
