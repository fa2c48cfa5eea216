//! The functions that only the Python package calls. The package ships its own copy of the library, so these functions
//! need no stable interface.

use std::ffi::CStr;

use slate::{Context, Diag, ErrorKind, Norm, Result, Scalar, Structure, View, ViewMut};
use slate_arguments::letters::UPLO;
use slate_core::algorithms::{Indexed, copy_selection, equilibrate_columns};
use slate_core::comm::{Arguments, Comm, Threading, attach, has_started_any, is_running, join_job, threading};
use slate_core::context::device_memory;
use slate_core::device::Allocation;
use slate_core::error::{cause_of, error, require_finite};

use crate::call::{Results, collective, create, given, invalid, option};
use crate::status::status_of;
use crate::types::*;

/// Creates a context on all ranks of the job. Without MPI, the job is this process alone. If `is_alone` is true, as in
/// a worker process that a rank has started, the context always has only this process.
#[unsafe(no_mangle)]
extern "C" fn slate_python_create(
    is_alone: bool,
    p: Int,
    q: Int,
    target: Int,
    settings: &Settings,
    ctx: NewHandle,
) -> Status {
    status_of("slate_create", || {
        if is_alone {
            return create(&Comm::alone(), [p, q], b'R', target, *settings, ctx);
        }
        join_job().map_err(|cause| error(ErrorKind::Unavailable, cause))?;
        create(&Comm::world(), [p, q], b'R', target, *settings, ctx)
    })
}

/// Returns whether any package has initialized MPI in this process, or in the process that it was forked from.
#[unsafe(no_mangle)]
extern "C" fn slate_python_has_mpi() -> bool {
    has_started_any()
}

/// Returns whether MPI is running without `MPI_THREAD_MULTIPLE`, so that threads must not call it concurrently.
#[unsafe(no_mangle)]
extern "C" fn slate_python_needs_turns() -> bool {
    has_started_any() && attach().is_ok() && is_running() && threading() < Threading::Multiple
}

/// Writes the grid's shape and this rank's process row and column to `place`.
#[unsafe(no_mangle)]
extern "C" fn slate_python_place(session: &Session, place: &mut [usize; 4]) {
    let (p, q) = session.ctx.grid().shape();
    let (row, col) = session.ctx.grid().position();
    *place = [p, q, row, col];
}

/// The name of a Python exception's class, padded with NULs. It is all NULs where there is no exception.
type ClassName = [u8; 64];

/// Fails on all ranks if any rank passes the `text` of an exception. The message is then the text from the first such
/// rank, and `class` is set to that rank's. Otherwise it fails if `fingerprint` differs between ranks.
#[unsafe(no_mangle)]
extern "C" fn slate_python_agree(ctx: Handle, class: &mut ClassName, text: Text, fingerprint: u64) -> Status {
    collective(ctx, "slate_linalg", |call| {
        let own = (!text.is_null()).then(|| invalid(unsafe { CStr::from_ptr(text) }.to_string_lossy()));
        match call.agree(|| own.map_or(Ok(()), Err)) {
            Ok(()) => call.all().agree(&Arguments::of("slate_linalg").with("an argument", fingerprint), Ok(())),
            Err(failure) if failure.kind() == ErrorKind::Argument => {
                let classes = call.all().collect(class);
                *class = *classes.as_chunks().0.iter().find(|name| name[0] != 0).expect("a rank has an exception");
                Err(invalid(cause_of(&failure)))
            }
            Err(failure) => Err(failure),
        }
    })
}

/// Allocates `bytes` of GPU memory at `address`. Passing `owner` to `slate_python_release` frees the memory.
#[unsafe(no_mangle)]
extern "C" fn slate_python_allocate(
    ctx: Handle,
    bytes: usize,
    owner: &mut Option<Box<Allocation>>,
    address: &mut *mut u8,
) -> Status {
    collective(ctx, "slate_linalg", |call| {
        *address = owner.insert(Box::new(call.agree(|| device_memory(call.ctx, bytes))?)).ptr();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn slate_python_release(owner: Option<Box<Allocation>>) {
    drop(owner);
}

/// Sets whether Ctrl-C cancels the context's next calls.
#[unsafe(no_mangle)]
extern "C" fn slate_python_set_interruptible(session: &Session, is_interruptible: bool) {
    session.is_interruptible.set(is_interruptible);
}

/// Fails if a matrix holds NaN or Inf. Collective.
fn check_finite<T: Scalar>(
    ctx: &Context,
    routine: &'static str,
    name: char,
    a: View<'_, T, impl Structure>,
) -> Result<()> {
    require_finite(routine, name, slate::norm(ctx, Norm::Max, a)?.into())
}

/// Overwrites the triangle `uplo` of A with its Cholesky factor, and the other triangle with zeros. Fails for NaN or
/// Inf.
#[unsafe(no_mangle)]
extern "C" fn slate_python_cholesky(ctx: Handle, uplo: Letter, a: Matrix) -> Status {
    collective(ctx, "cholesky", |call| {
        by_element!(a, |T| {
            let (uplo, mut a) = call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?)))?;
            check_finite(call.ctx, "cholesky", 'A', a.view().hermitian(uplo))?;
            slate::potrf(call.ctx, a.view_mut().hermitian(uplo))?;
            slate::fill_other_triangle(call.ctx, a.view_mut().triangular(uplo, Diag::NonUnit))
        })
    })
}

/// Overwrites B with `A⁻¹ B`, and destroys A. Fails for NaN or Inf. If `rcond` is given, it receives an estimate of the
/// reciprocal condition number.
#[unsafe(no_mangle)]
extern "C" fn slate_python_solve(ctx: Handle, a: Matrix, b: Matrix, rcond: NewReal) -> Status {
    collective(ctx, "solve", |call| {
        by_element!(a, |T| {
            let (mut a, mut b) = call.agree(|| Ok((call.output::<T>("A", a)?, call.output("B", b)?)))?;
            solve(call.ctx, a.view_mut(), b.view_mut(), rcond)
        })
    })
}

/// Solves `A X = B` in place. If `rcond` is wanted, the rows and columns of A are equilibrated first, so that their
/// units do not affect the condition number.
fn solve<T: Scalar>(ctx: &Context, mut a: ViewMut<'_, T>, mut b: ViewMut<'_, T>, rcond: NewReal) -> Result<()> {
    check_finite(ctx, "solve", 'A', a.view())?;
    check_finite(ctx, "solve", 'B', b.view())?;
    let Some(rcond) = rcond else { return slate::gesv(ctx, a, &mut Vec::new(), b) };
    let of_rows = equilibrate_columns(ctx, a.view_mut().transpose())?;
    let of_columns = equilibrate_columns(ctx, a.view_mut())?;
    let norm = slate::norm(ctx, Norm::One, a.view())?;
    slate::scale_rows(ctx, &of_rows, b.view_mut())?;
    slate::gesv(ctx, a.view_mut(), &mut Vec::new(), b.view_mut())?;
    *rcond = slate::gecon(ctx, Norm::One, a.view(), norm)?.into();
    slate::scale_rows(ctx, &of_columns, b)
}

/// Overwrites B with `A⁻¹ B`, and the triangle `uplo` of the positive definite A with its factor. Stores an estimate of
/// the reciprocal condition number in `rcond`. Fails for NaN or Inf.
#[unsafe(no_mangle)]
extern "C" fn slate_python_solve_definite(ctx: Handle, uplo: Letter, a: Matrix, b: Matrix, rcond: &mut f64) -> Status {
    collective(ctx, "solve", |call| {
        by_element!(a, |T| {
            let (uplo, mut a, mut b) =
                call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?, call.output::<T>("B", b)?)))?;
            check_finite(call.ctx, "solve", 'A', a.view().hermitian(uplo))?;
            check_finite(call.ctx, "solve", 'B', b.view())?;
            let norm = slate::norm(call.ctx, Norm::One, a.view().hermitian(uplo))?;
            slate::posv(call.ctx, a.view_mut().hermitian(uplo), b.view_mut())?;
            *rcond = slate::pocon(call.ctx, a.view().triangular(uplo, Diag::NonUnit), norm)?.parts().0;
            Ok(())
        })
    })
}

/// Gathers all of A into the column-major array `whole` on every rank.
#[unsafe(no_mangle)]
extern "C" fn slate_python_gather(ctx: Handle, a: Matrix, whole: *mut u8) -> Status {
    collective(ctx, "gather", |call| {
        by_element!(a, |T| {
            let (a, whole) =
                call.agree(|| Ok((call.input::<T>("A", a)?, Results::new("the array", whole.cast::<T>(), 1)?)))?;
            slate::gather_all(call.ctx, a.view()).map(|all| whole.fill(all.t().iter().copied()))
        })
    })
}

/// Copies between a matrix and the `counts` of rows and columns that `indices` lists for the other one. That is A if
/// `is_source` is true, and otherwise B.
#[unsafe(no_mangle)]
extern "C" fn slate_python_slice(
    ctx: Handle,
    a: Matrix,
    b: Matrix,
    is_source: bool,
    indices: &[*const usize; 2],
    counts: &[usize; 2],
) -> Status {
    collective(ctx, "slice", |call| {
        by_element!(a, |T| {
            let (a, mut b, rows, cols) = call.agree(|| {
                let [rows, cols] = [0, 1].map(|k| given("an index", indices[k], counts[k]));
                Ok((call.input::<T>("A", a)?, call.output("B", b)?, rows?, cols?))
            })?;
            let indexed = if is_source { Indexed::Source } else { Indexed::Destination };
            copy_selection(call.ctx, a.view(), b.view_mut(), indexed, [&rows, &cols])
        })
    })
}
