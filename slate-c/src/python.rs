//! What only the Python package calls. It comes with its own copy of the library, so these may change.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use slate::{Context, Diag, ErrorKind, Norm, Result, Scalar, Structure, View, ViewMut};
use slate_arguments::letters::{TRANS, UPLO};
use slate_core::algorithms::equilibrate_columns;
use slate_core::comm::{Arguments, Comm, Threading, attach, has_started_any, is_running, join_job, threading};
use slate_core::context::device_memory;
use slate_core::device::Allocation;
use slate_core::error::{error, require_finite};
use slate_core::files::with_npy;
use slate_core::scalar::epsilon;

use crate::call::{Results, collective, create, invalid, option};
use crate::status::status_of;
use crate::types::*;

/// `slate_create_f` for all ranks of the job, which may be this process alone with no MPI. A rank's worker `is_alone` in any case.
#[unsafe(no_mangle)]
extern "C" fn slate_python_create(is_alone: bool, p: Int, q: Int, target: Int, ctx: NewHandle) -> Status {
    status_of("slate_create", || {
        if is_alone {
            return create(&Comm::alone(), [p, q], b'R', target, ctx);
        }
        join_job().map_err(|cause| error(ErrorKind::Unavailable, cause))?;
        create(&Comm::world(), [p, q], b'R', target, ctx)
    })
}

/// Whether any package has started an MPI in this process, or in the one that it was forked from.
#[unsafe(no_mangle)]
extern "C" fn slate_python_has_mpi() -> bool {
    has_started_any()
}

/// Whether an MPI is running that two threads must not call at once.
#[unsafe(no_mangle)]
extern "C" fn slate_python_needs_turns() -> bool {
    has_started_any() && attach().is_ok() && is_running() && threading() < Threading::Multiple
}

/// The grid's shape, and this rank's position.
#[unsafe(no_mangle)]
extern "C" fn slate_python_place(session: &Session, place: &mut [usize; 4]) {
    let (p, q) = session.ctx.grid().shape();
    let (row, col) = session.ctx.grid().position();
    *place = [p, q, row, col];
}

/// Fails with the first rank's `complaint` that has one, and else if the `fingerprint` differs between ranks.
#[unsafe(no_mangle)]
extern "C" fn slate_python_agree(ctx: Handle, complaint: Text, fingerprint: u64) -> Status {
    collective(ctx, "slate_linalg", |call| {
        call.agree(|| {
            if complaint.is_null() {
                Ok(())
            } else {
                Err(invalid(unsafe { CStr::from_ptr(complaint) }.to_string_lossy()))
            }
        })?;
        call.all().agree(&Arguments::of("slate_linalg").with("an argument", fingerprint), Ok(()))
    })
}

/// Memory on the GPU, with its `owner` and its `address`.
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

/// `B = A`, or its transpose or adjoint.
#[unsafe(no_mangle)]
extern "C" fn slate_python_copy(ctx: Handle, trans: Letter, a: Matrix, b: Matrix) -> Status {
    collective(ctx, "copy", |call| {
        by_element!(a, |T| {
            let (trans, a, mut b) =
                call.agree(|| Ok((option("trans", trans, TRANS)?, call.input::<T>("A", a)?, call.output("B", b)?)))?;
            slate::copy(call.ctx, a.view().with(trans), b.view_mut())
        })
    })
}

/// Fails if a matrix holds NaN or Inf. Collective.
fn check_finite<T: Scalar>(ctx: &Context, routine: &str, name: char, a: View<'_, T, impl Structure>) -> Result<()> {
    require_finite(routine, name, slate::norm(ctx, Norm::Max, a)?.into())
}

/// Overwrites a finite A with its Cholesky factor, and with zeros in the other triangle.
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

/// `B = A⁻¹ B`, for finite matrices. A is destroyed. It must not be singular to working precision, if that `is_checked`.
#[unsafe(no_mangle)]
extern "C" fn slate_python_solve(ctx: Handle, a: Matrix, b: Matrix, is_checked: bool) -> Status {
    collective(ctx, "solve", |call| {
        by_element!(a, |T| {
            let (mut a, mut b) = call.agree(|| Ok((call.output::<T>("A", a)?, call.output("B", b)?)))?;
            solve(call.ctx, a.view_mut(), b.view_mut(), is_checked)
        })
    })
}

/// For the check, rows and columns are scaled first, so that their units do not count in the condition number.
fn solve<T: Scalar>(ctx: &Context, mut a: ViewMut<'_, T>, mut b: ViewMut<'_, T>, is_checked: bool) -> Result<()> {
    check_finite(ctx, "solve", 'A', a.view())?;
    check_finite(ctx, "solve", 'B', b.view())?;
    if !is_checked {
        return slate::gesv(ctx, a, &mut Vec::new(), b);
    }
    let of_rows = equilibrate_columns(ctx, a.view_mut().transpose())?;
    let of_columns = equilibrate_columns(ctx, a.view_mut())?;
    let norm = slate::norm(ctx, Norm::One, a.view())?;
    slate::scale_rows(ctx, &of_rows, b.view_mut())?;
    slate::gesv(ctx, a.view_mut(), &mut Vec::new(), b.view_mut())?;
    let rcond: f64 = slate::gecon(ctx, Norm::One, a.view(), norm)?.into();
    if rcond < epsilon::<T>() || rcond.is_nan() {
        let message = format!(
            "solve: the matrix is singular to working precision: with its rows and columns scaled, its reciprocal condition \
             number is {rcond:.1e}; pass check_singular=False to solve all the same"
        );
        return Err(error(ErrorKind::Singular, message));
    }
    slate::scale_rows(ctx, &of_columns, b)
}

/// Gives every rank all of A, column by column.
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

fn path_of<'a>(text: Text) -> &'a Path {
    Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn slate_python_load(ctx: Handle, path: Text, a: Matrix) -> Status {
    collective(ctx, "load", |call| {
        by_element!(a, |T| {
            let mut a = call.agree(|| call.output::<T>("A", a))?;
            with_npy(call.ctx, path_of(path), |stored| slate::copy(call.ctx, stored, a.view_mut()))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn slate_python_save(ctx: Handle, path: Text, a: Matrix) -> Status {
    collective(ctx, "save", |call| {
        by_element!(a, |T| slate::write_npy(call.ctx, path_of(path), call.agree(|| call.input::<T>("A", a))?.view()))
    })
}
