//! Imitates the eigensolvers of cuSOLVER and rocSOLVER. The library only times them, so the stand-in checks the
//! arguments and computes nothing.

use std::ffi::c_int;

use crate::blas::{Matrix, queue};
use crate::export;
use crate::machine::{Status, require};
use crate::memory::resolve;

/// Returns the size of a `cudaDataType` in bytes. Bit 0 of the code means double precision, and bit 2 means complex.
fn size(kind: c_int) -> usize {
    4 << (kind & 1) << (kind >> 2)
}

/// Queues a solve that only reports its success in `info`.
fn succeed(handle: usize, info: usize) -> Status {
    let info = Matrix::<c_int>::new(info, 1, 1, 1)?;
    queue(handle, move || {
        info.col(0)[0] = 0;
        Ok(())
    })
}

export! {
    ["rocsolver_ssyevd", "rocsolver_dsyevd", "rocsolver_cheevd", "rocsolver_zheevd"]
        (handle: usize, job: c_int, uplo: c_int, n: c_int, a: usize, lda: c_int, values: usize, work: usize,
         info: usize) {
        require([211, 213].contains(&job) && uplo == 122, "the options are rocSOLVER's")?;
        Matrix::<f32>::new(a, n, n, lda)?;
        [values, work].into_iter().try_for_each(|vector| Matrix::<f32>::new(vector, n, 1, n).map(drop))?;
        succeed(handle, info)
    }

    ["cusolverDnCreateParams"] (out: *mut usize) { *out = 1; Ok(()) }
    ["cusolverDnDestroyParams"] (options: usize) { require(options == 1, "the options were created") }
    ["cusolverDnSetAdvOptions"] (options: usize, function: c_int, algorithm: c_int) {
        require((options, function) == (1, 4) && (1..=2).contains(&algorithm), "the eigensolver has two algorithms")
    }
    ["cusolverDnXsyevd_bufferSize"]
        (_: usize, _: usize, _: c_int, _: c_int, n: usize, _: c_int, _: usize, _: usize, _: c_int, _: usize, _: c_int,
         on_device: *mut usize, on_host: *mut usize) {
        *on_device = 3 * n;
        *on_host = n;
        Ok(())
    }
    ["cusolverDnXsyevd"]
        (handle: usize, _: usize, _: c_int, _: c_int, n: usize, kind: c_int, a: usize, lda: usize, real_kind: c_int,
         values: usize, _: c_int, work: usize, on_device: usize, _: usize, on_host: usize, info: usize) {
        require(on_device >= 3 * n && on_host >= n, "the workspaces are as long as was asked for")?;
        require(real_kind == kind & 1, "the values are real, in the matrix's precision")?;
        for (address, bytes) in [(a, lda * n * size(kind)), (values, n * size(real_kind)), (work, on_device)] {
            resolve::<u8>(address, bytes)?;
        }
        succeed(handle, info)
    }
    ["cusolverDnDestroy", "rocblas_destroy_handle"] (handle: usize) { require(handle > 0, "a handle was created") }
}
