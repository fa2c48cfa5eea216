//! The public functions. Their comments are those of the header.

use slate::{Diag, ErrorKind, Result, Scalar, Spectrum};
use slate_arguments::letters::{self, TRANS, UPLO};
use slate_core::comm::{Comm, attach, is_inherited, is_running, place};
use slate_core::error::error;
use slate_core::layout::Span;

use crate::call::{Call, Results, collective, create, factor, invalid, option, pivots, spectrum};
use crate::status::{message, status_of};
use crate::types::*;

/// Makes a context: the ranks of a communicator, which is given by its Fortran handle, as a p x q grid. With 0 for both it is the most
/// nearly square. The order is 'R' or 'C', as the ranks fill rows or columns first. The target is SLATE_HOST or SLATE_DEVICE.
#[unsafe(no_mangle)]
extern "C" fn slate_create_f(comm: Int, p: Int, q: Int, order: Letter, target: Int, ctx: NewHandle) -> Status {
    status_of("slate_create", || {
        let running = attach().and_then(|family| {
            (is_running() || is_inherited()).then_some(family).ok_or("MPI is not running; call MPI_Init first".into())
        });
        let family = running.map_err(|cause| error(ErrorKind::Unavailable, format!("slate_create: {cause}")))?;
        if comm == family.null_communicator() {
            return Err(invalid("slate_create: the communicator is MPI_COMM_NULL"));
        }
        create(&unsafe { Comm::from_fortran(comm) }, [p, q], order, target, ctx)
    })
}

/// Frees a context, or nothing for NULL.
#[unsafe(no_mangle)]
extern "C" fn slate_free(ctx: OldHandle) {
    drop(ctx);
}

/// The message of this thread's latest call that has a status. It is empty after a success.
#[unsafe(no_mangle)]
extern "C" fn slate_message() -> Text {
    message()
}

/// How many of m rows this rank owns, in blocks of mb from the first process row on, or -1 for bad arguments. It sets as many `rows`
/// to their indices, if those are wanted.
#[unsafe(no_mangle)]
extern "C" fn slate_own_rows(ctx: Handle, m: Int, mb: Int, rows: OptionalNewInts) -> Int {
    own(ctx, Span::Rows, [m, mb], rows).unwrap_or(-1)
}

/// The same for columns.
#[unsafe(no_mangle)]
extern "C" fn slate_own_cols(ctx: Handle, n: Int, nb: Int, cols: OptionalNewInts) -> Int {
    own(ctx, Span::Cols, [n, nb], cols).unwrap_or(-1)
}

fn own(ctx: Handle, span: Span, [len, block]: [Int; 2], indices: OptionalNewInts) -> Option<Int> {
    let block = usize::try_from(block).ok().filter(|&block| block > 0)?;
    let axis = place(ctx?.ctx.grid()).cyclic(span, len.try_into().ok()?, block);
    Results::new("indices", indices, 1)
        .iter()
        .for_each(|indices| indices.fill(axis.owned().map(|index| index as Int + 1)));
    Some(axis.local_len() as Int)
}

/// `slate_wrap` for single precision.
#[unsafe(no_mangle)]
extern "C" fn slate_wrap_s(ctx: Handle, data: Singles, m: Int, n: Int, nb: Int) -> Descriptor {
    wrap(ctx, data, [m, n], nb)
}

/// `slate_wrap` for double precision.
#[unsafe(no_mangle)]
extern "C" fn slate_wrap_d(ctx: Handle, data: Doubles, m: Int, n: Int, nb: Int) -> Descriptor {
    wrap(ctx, data, [m, n], nb)
}

/// `slate_wrap` for complex numbers in single precision.
#[unsafe(no_mangle)]
extern "C" fn slate_wrap_c(ctx: Handle, data: SingleComplexes, m: Int, n: Int, nb: Int) -> Descriptor {
    wrap(ctx, data, [m, n], nb)
}

/// `slate_wrap` for complex numbers in double precision.
#[unsafe(no_mangle)]
extern "C" fn slate_wrap_z(ctx: Handle, data: DoubleComplexes, m: Int, n: Int, nb: Int) -> Descriptor {
    wrap(ctx, data, [m, n], nb)
}

fn wrap<T: Scalar>(ctx: Handle, data: *mut T, shape: [Int; 2], nb: Int) -> Descriptor {
    let lld = slate_own_rows(ctx, shape[0], nb, std::ptr::null_mut()).max(1);
    Descriptor {
        data: data.cast(),
        element: element_of::<T>(),
        memory: HOST,
        shape,
        blocks: [nb; 2],
        sources: [0; 2],
        lld,
    }
}

/// The eigenvalues of the Hermitian A in ascending order, in w, which has room for all. The triangle uplo is read and destroyed.
/// Z, if given, gets the vectors, in its first columns. For a range of values it may have too few, and then gets as many as fit.
/// Without a range all are found; `found` gets their number.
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
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, None), (w, z), range, found))
    })
}

/// The same for A x = w B x (itype 1), A B x = w x (2) or B A x = w x (3). The positive definite B gets its Cholesky factor.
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
        by_element!(a, |T| eigenpairs::<T>(call, uplo, (a, Some((itype, b))), (w, z), range, found))
    })
}

fn eigenpairs<T: Scalar>(
    call: &Call<'_>,
    uplo: Letter,
    (a, metric): (Matrix, Option<(Int, Matrix)>),
    (w, z): (NewDoubles, OptionalMatrix),
    range: OptionalRange,
    found: OptionalCount,
) -> Result<()> {
    let (uplo, which, w, mut a, mut metric, mut z) = call.agree(|| {
        let a = call.output::<T>("A", a)?;
        let metric = metric.map(|(itype, b)| {
            Ok((
                letters::pencil(itype).ok_or_else(|| invalid(format!("itype is {itype}, but must be 1, 2 or 3")))?,
                call.output("B", b)?,
            ))
        });
        Ok((
            option("uplo", uplo, UPLO)?,
            spectrum(range)?,
            Results::new("w", w, a.shape().0)?,
            a,
            metric.transpose()?,
            call.optional_output("Z", z)?,
        ))
    })?;
    let wanted = if let Spectrum::Indices(indices) = &which { indices.len() } else { a.shape().0 };
    let z = z.as_mut().map(|z| {
        let columns = wanted.min(z.shape().1);
        z.view_mut().slice(.., ..columns).expect("it has so many")
    });
    let a = a.view_mut().hermitian(uplo);
    let values = match &mut metric {
        None => slate::heev(call.ctx, a, which, z),
        Some((pencil, b)) => slate::hegv(call.ctx, *pencil, a, b.view_mut().hermitian(uplo), which, z),
    }?;
    found.into_iter().for_each(|found| *found = values.len() as Int);
    w.fill(values.into_iter().map(Into::into));
    Ok(())
}

/// Overwrites the triangle uplo of the positive definite A with its Cholesky factor.
#[unsafe(no_mangle)]
extern "C" fn slate_potrf(ctx: Handle, uplo: Letter, a: Matrix) -> Status {
    collective(ctx, "slate_potrf", |call| {
        by_element!(a, |T| {
            let (uplo, mut a) = call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?)))?;
            slate::potrf(call.ctx, a.view_mut().hermitian(uplo)).map(drop)
        })
    })
}

/// Overwrites B with the solution of A X = B, given that factor of A.
#[unsafe(no_mangle)]
extern "C" fn slate_potrs(ctx: Handle, uplo: Letter, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "slate_potrs", |call| {
        by_element!(a, |T| {
            let (uplo, a, mut b) =
                call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.input::<T>("A", a)?, call.output("B", b)?)))?;
            slate::potrs(call.ctx, a.view().triangular(uplo, Diag::NonUnit), b.view_mut())
        })
    })
}

/// Factors and solves.
#[unsafe(no_mangle)]
extern "C" fn slate_posv(ctx: Handle, uplo: Letter, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "slate_posv", |call| {
        by_element!(a, |T| {
            let (uplo, mut a, mut b) =
                call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?, call.output("B", b)?)))?;
            slate::posv(call.ctx, a.view_mut().hermitian(uplo), b.view_mut())
        })
    })
}

/// Overwrites A with its LU factors. Every rank gets all min(m, n) interchanges, as in LAPACK. Both are complete after SLATE_SINGULAR too.
#[unsafe(no_mangle)]
extern "C" fn slate_getrf(ctx: Handle, a: Matrix, ipiv: NewInts) -> Status {
    collective(ctx, "slate_getrf", |call| {
        by_element!(a, |T| {
            let (mut a, ipiv) = call.agree(|| with_pivots(call.output::<T>("A", a)?, ipiv))?;
            setting(ipiv, |pivots| slate::getrf(call.ctx, a.view_mut(), pivots))
        })
    })
}

/// Overwrites B with the solution of A X = B, or with A's transpose or adjoint for a trans of 'T' or 'C', given those factors.
#[unsafe(no_mangle)]
extern "C" fn slate_getrs(ctx: Handle, trans: Letter, a: Matrix, ipiv: Ints, b: Matrix) -> Status {
    collective(ctx, "slate_getrs", |call| {
        by_element!(a, |T| {
            let (trans, pivots, a, mut b) = call.agree(|| {
                let a = call.input::<T>("A", a)?;
                Ok((
                    option("trans", trans, TRANS)?,
                    pivots(ipiv, a.shape().0.min(a.shape().1))?,
                    a,
                    call.output("B", b)?,
                ))
            })?;
            slate::getrs(call.ctx, trans, a.view(), &pivots, b.view_mut())
        })
    })
}

/// Factors and solves.
#[unsafe(no_mangle)]
extern "C" fn slate_gesv(ctx: Handle, a: Matrix, ipiv: NewInts, b: Matrix) -> Status {
    collective(ctx, "slate_gesv", |call| {
        by_element!(a, |T| {
            let ((mut a, ipiv), mut b) =
                call.agree(|| Ok((with_pivots(call.output::<T>("A", a)?, ipiv)?, call.output("B", b)?)))?;
            setting(ipiv, |pivots| slate::gesv(call.ctx, a.view_mut(), pivots, b.view_mut()))
        })
    })
}

fn with_pivots<T: Scalar>(a: slate::Matrix<'_, T>, ipiv: NewInts) -> Result<(slate::Matrix<'_, T>, Results<Int>)> {
    Results::new("ipiv", ipiv, a.shape().0.min(a.shape().1)).map(|ipiv| (a, ipiv))
}

fn setting(ipiv: Results<Int>, factor: impl FnOnce(&mut Vec<usize>) -> Result<()>) -> Result<()> {
    let mut pivots = Vec::new();
    let outcome = factor(&mut pivots);
    ipiv.fill(pivots.into_iter().map(|row| row as Int + 1));
    outcome
}

/// Solves A X = B, or with A's transpose or adjoint, by least squares or with the least norm. A has full rank, and is destroyed.
/// B has max(m, n) rows: its first ones are the right-hand sides, and then the solutions.
#[unsafe(no_mangle)]
extern "C" fn slate_gels(ctx: Handle, trans: Letter, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "slate_gels", |call| {
        by_element!(a, |T| {
            let (trans, mut a, mut b) =
                call.agree(|| Ok((option("trans", trans, TRANS)?, call.output::<T>("A", a)?, call.output("B", b)?)))?;
            slate::gels(call.ctx, trans, a.view_mut(), b.view_mut())
        })
    })
}

/// The k = min(m, n) singular values of A in descending order, in s. A is destroyed. If given, the m x k U and the k x n VH get the vectors.
#[unsafe(no_mangle)]
extern "C" fn slate_gesvd(ctx: Handle, a: Matrix, s: NewDoubles, u: OptionalMatrix, vh: OptionalMatrix) -> Status {
    collective(ctx, "slate_gesvd", |call| {
        by_element!(a, |T| {
            let (s, mut a, mut u, mut vh) = call.agree(|| {
                let a = call.output::<T>("A", a)?;
                Ok((
                    Results::new("s", s, a.shape().0.min(a.shape().1))?,
                    a,
                    call.optional_output("U", u)?,
                    call.optional_output("VH", vh)?,
                ))
            })?;
            let [u, vh] = [&mut u, &mut vh].map(|factor| factor.as_mut().map(slate::Matrix::view_mut));
            slate::gesvd(call.ctx, a.view_mut(), u, vh)
                .map(|values| s.fill(values.into_iter().map(|value| value.parts().0)))
        })
    })
}

/// C = alpha A B + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices the factors have no imaginary part.
#[unsafe(no_mangle)]
extern "C" fn slate_gemm(
    ctx: Handle,
    transa: Letter,
    transb: Letter,
    alpha: Factor,
    a: Matrix,
    b: Matrix,
    beta: Factor,
    c: Matrix,
) -> Status {
    collective(ctx, "slate_gemm", |call| {
        by_element!(a, |T| {
            let ([transa, transb], [alpha, beta], [a, b, mut c]) = call.agree(|| {
                let options = [option("transa", transa, TRANS)?, option("transb", transb, TRANS)?];
                let factors = [factor::<T>("alpha", alpha)?, factor("beta", beta)?];
                Ok((options, factors, [call.input("A", a)?, call.input("B", b)?, call.output("C", c)?]))
            })?;
            slate::gemm(call.ctx, alpha, a.view().with(transa), b.view().with(transb), beta, c.view_mut())
        })
    })
}
