//! The public functions. `tests/declarations.rs` copies their doc comments into the C header and the Fortran module.

mod algebra;
mod files;
mod spectral;

use slate::{Diag, ErrorKind, Result, Scalar};
use slate_arguments::letters::{TRANS, UPLO};
use slate_core::comm::{Comm, attach, is_inherited, is_running, place};
use slate_core::error::error;
use slate_core::layout::Span;

use crate::call::{Results, collective, create, factor, invalid, option, pivots};
use crate::status::{failed_index, message, status_of};
use crate::types::*;

/// Creates a context that arranges the ranks of a communicator as a p x q grid. comm is the communicator's Fortran
/// handle. If p and q are both 0, the grid is as nearly square as possible. order is 'R' for row-major or 'C' for
/// column-major rank order. target is SLATE_HOST or SLATE_DEVICE.
#[unsafe(no_mangle)]
extern "C" fn slate_create_f(comm: Int, p: Int, q: Int, order: Letter, target: Int, ctx: NewHandle) -> Status {
    slate_create_with_options_f(comm, p, q, order, target, Some(&Settings::default()), ctx)
}

/// Creates a context as slate_create does, with options.
#[unsafe(no_mangle)]
extern "C" fn slate_create_with_options_f(
    comm: Int,
    p: Int,
    q: Int,
    order: Letter,
    target: Int,
    options: GivenSettings,
    ctx: NewHandle,
) -> Status {
    status_of("slate_create", || {
        let running = attach().and_then(|family| {
            (is_running() || is_inherited()).then_some(family).ok_or("MPI is not running; call MPI_Init first".into())
        });
        let family = running.map_err(|cause| error(ErrorKind::Unavailable, format!("slate_create: {cause}")))?;
        if comm == family.null_communicator() {
            return Err(invalid("slate_create: the communicator is MPI_COMM_NULL"));
        }
        create(&unsafe { Comm::from_fortran(comm) }, [p, q], order, target, options.copied().unwrap_or_default(), ctx)
    })
}

/// Frees a context. Does nothing if ctx is NULL.
#[unsafe(no_mangle)]
extern "C" fn slate_free(ctx: OldHandle) {
    drop(ctx);
}

/// Returns the error message of this thread's latest call that returned a status. The message is empty after a success.
#[unsafe(no_mangle)]
extern "C" fn slate_message() -> Text {
    message()
}

/// Returns the index, counted from 1, of the pivot at which this thread's latest call that returned a status has failed
/// with SLATE_NOT_POSITIVE_DEFINITE or SLATE_SINGULAR. This is LAPACK's INFO. Otherwise it returns 0.
#[unsafe(no_mangle)]
extern "C" fn slate_failed_index() -> Int {
    failed_index().map_or(0, |index| index as Int + 1)
}

/// Stops the context's running call on all ranks, or else its next one, with the status SLATE_CANCELLED. One rank may
/// call this alone, from any thread or from a signal handler. It does nothing unless the context has the option
/// cancellable.
#[unsafe(no_mangle)]
extern "C" fn slate_cancel(ctx: Handle) {
    ctx.and_then(|session| session.canceller.as_ref()).inspect(|canceller| canceller.cancel());
}

/// Returns the m x n submatrix of A that starts in row i and column j. It shares A's array, and any routine takes it in
/// place of a matrix. Do not change its fields. If it does not lie within A, the result has lld = 0, which every
/// routine rejects.
#[unsafe(no_mangle)]
extern "C" fn slate_submatrix(ctx: Handle, a: Matrix, i: Int, j: Int, m: Int, n: Int) -> Descriptor {
    let corner = [i, j].map(|index| index.saturating_sub(1));
    let part = ctx.zip(a).and_then(|(session, a)| a.part(session.ctx.grid(), corner, [m, n]));
    let nothing = wrap(ctx, std::ptr::null_mut::<f64>(), [0; 2], 1);
    part.unwrap_or(Descriptor { lld: 0, element: a.map_or(nothing.element, |a| a.element), ..nothing })
}

/// Returns how many of m rows this rank owns, with block size mb and the first block on process row 0. Returns -1 for
/// invalid arguments. If rows is given, it receives the global indices of those rows, counted from 1.
#[unsafe(no_mangle)]
extern "C" fn slate_own_rows(ctx: Handle, m: Int, mb: Int, rows: OptionalNewInts) -> Int {
    own(ctx, Span::Rows, [m, mb], rows).unwrap_or(-1)
}

/// Returns how many of n columns this rank owns, with block size nb and the first block on process column 0. Returns -1
/// for invalid arguments. If cols is given, it receives the global indices of those columns, counted from 1.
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

/// Overwrites B with the solution of A X = B. The triangle uplo of A must hold the Cholesky factor from slate_potrf.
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

/// Solves A X = B for a positive definite A. Overwrites the triangle uplo of A with its Cholesky factor, and B with X.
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

/// Overwrites A with its LU factors. On every rank, ipiv receives all min(m, n) pivot indices, as in LAPACK. The
/// factors and ipiv are complete even if the status is SLATE_SINGULAR.
#[unsafe(no_mangle)]
extern "C" fn slate_getrf(ctx: Handle, a: Matrix, ipiv: NewInts) -> Status {
    collective(ctx, "slate_getrf", |call| {
        by_element!(a, |T| {
            let (mut a, ipiv) = call.agree(|| with_pivots(call.output::<T>("A", a)?, ipiv))?;
            storing_pivots(ipiv, |pivots| slate::getrf(call.ctx, a.view_mut(), pivots))
        })
    })
}

/// Overwrites B with the solution of op(A) X = B. op(A) is A, its transpose or its conjugate transpose, for a trans of
/// 'N', 'T' or 'C'. A and ipiv must hold the LU factorization from slate_getrf.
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

/// Solves A X = B by LU factorization. Sets A and ipiv as slate_getrf does, and overwrites B with X.
#[unsafe(no_mangle)]
extern "C" fn slate_gesv(ctx: Handle, a: Matrix, ipiv: NewInts, b: Matrix) -> Status {
    collective(ctx, "slate_gesv", |call| {
        by_element!(a, |T| {
            let ((mut a, ipiv), mut b) =
                call.agree(|| Ok((with_pivots(call.output::<T>("A", a)?, ipiv)?, call.output("B", b)?)))?;
            storing_pivots(ipiv, |pivots| slate::gesv(call.ctx, a.view_mut(), pivots, b.view_mut()))
        })
    })
}

fn with_pivots<T: Scalar>(a: slate::Matrix<'_, T>, ipiv: NewInts) -> Result<(slate::Matrix<'_, T>, Results<Int>)> {
    Results::new("ipiv", ipiv, a.shape().0.min(a.shape().1)).map(|ipiv| (a, ipiv))
}

/// Runs `factor`, and copies its pivots to `ipiv`, counted from 1, even if it fails.
fn storing_pivots(ipiv: Results<Int>, factor: impl FnOnce(&mut Vec<usize>) -> Result<()>) -> Result<()> {
    let mut pivots = Vec::new();
    let outcome = factor(&mut pivots);
    ipiv.fill(pivots.into_iter().map(|row| row as Int + 1));
    outcome
}

/// Computes the least-squares or minimum-norm solution of op(A) X = B, where trans selects A, its transpose or its
/// conjugate transpose. A must have full rank, and is destroyed. B has max(m, n) rows. Its first rows hold the
/// right-hand sides on entry, and the solutions on exit.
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

/// Computes the k = min(m, n) singular values of A, and stores them in s in descending order. A is destroyed. If given,
/// U (m x k) and VH (k x n) receive the singular vectors.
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

/// Computes C = alpha op(A) op(B) + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices, the
/// imaginary parts of alpha and beta must be zero.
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
