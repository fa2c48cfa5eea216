//! NumPy's files.

use slate_core::files::with_npy;

use crate::call::{collective, path_of};
use crate::types::*;

/// Reads a NumPy file into A, which must have the file's shape. All ranks must see the file.
#[unsafe(no_mangle)]
extern "C" fn slate_read_npy(ctx: Handle, name: FileName, a: Matrix) -> Status {
    collective(ctx, "slate_read_npy", |call| {
        by_element!(a, |T| {
            let (path, mut a) = call.agree(|| Ok((path_of(name)?, call.output::<T>("A", a)?)))?;
            with_npy(call.ctx, path, |stored| slate::copy(call.ctx, stored, a.view_mut()))
        })
    })
}

/// Writes A to a NumPy file, in parallel. If that fails, any earlier file of that name is left unchanged.
#[unsafe(no_mangle)]
extern "C" fn slate_write_npy(ctx: Handle, name: FileName, a: Matrix) -> Status {
    collective(ctx, "slate_write_npy", |call| {
        by_element!(a, |T| {
            let (path, a) = call.agree(|| Ok((path_of(name)?, call.input::<T>("A", a)?)))?;
            slate::write_npy(call.ctx, path, a.view())
        })
    })
}
