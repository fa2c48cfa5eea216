//! What only the Python package calls. It comes with its own copy of the library, so these may change.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use slate::{Diag, ErrorKind};
use slate_arguments::letters::{TRANS, UPLO};
use slate_core::comm::{Arguments, Comm, join_job};
use slate_core::context::device_memory;
use slate_core::device::Allocation;
use slate_core::error::error;
use slate_core::files::with_npy;

use crate::call::{Results, collective, create, invalid, option};
use crate::status::status_of;
use crate::types::*;

/// `slate_create_f` for all ranks of the job, which may be this process alone with no MPI.
#[unsafe(no_mangle)]
extern "C" fn slate_python_create(p: Int, q: Int, target: Int, ctx: NewHandle) -> Status {
    status_of("slate_create", || {
        join_job().map_err(|cause| error(ErrorKind::Unavailable, cause))?;
        create(&Comm::world(), [p, q], b'R', target, ctx)
    })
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

/// Clears all but the triangle `uplo`.
#[unsafe(no_mangle)]
extern "C" fn slate_python_keep_triangle(ctx: Handle, uplo: Letter, a: Matrix) -> Status {
    collective(ctx, "cholesky", |call| {
        by_element!(a, |T| {
            let (uplo, mut a) = call.agree(|| Ok((option("uplo", uplo, UPLO)?, call.output::<T>("A", a)?)))?;
            slate::fill_other_triangle(call.ctx, a.view_mut().triangular(uplo, Diag::NonUnit))
        })
    })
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
