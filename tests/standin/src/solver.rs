//! Imitates cuSOLVER's eigensolver. The library only times that routine, so the stand-in checks the arguments and
//! computes nothing.

use std::ffi::c_int;

use crate::blas::{Matrix, queue};
use crate::export;
use crate::machine::require;
use crate::memory::resolve;

/// Returns the size of a `cudaDataType` in bytes. Bit 0 of the code means double precision, and bit 2 means complex.
fn size(kind: c_int) -> usize {
    4 << (kind & 1) << (kind >> 2)
}

export! {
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
        let info = Matrix::<c_int>::new(info, 1, 1, 1)?;
        queue(handle, move || info.col(0)[0] = 0)
    }
    ["cusolverDnDestroy"] (handle: usize) { require(handle > 0, "a handle was created") }
}
