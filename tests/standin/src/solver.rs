//! cuSOLVER's eigensolver. It is only ever timed, so this checks its arguments and computes nothing.

use std::ffi::c_int;

use num_complex::{Complex, ComplexFloat};

use crate::blas::{Matrix, queue};
use crate::export;
use crate::machine::require;

macro_rules! solver {
    ($t:ty, $name:literal) => {
        export! {
            [concat!($name, "_bufferSize")] (_: usize, _: c_int, _: c_int, n: c_int, _: usize, _: c_int, _: usize, out: *mut c_int) {
                *out = 3 * n;
                Ok(())
            }
            [$name] (handle: usize, _: c_int, _: c_int, n: c_int, a: usize, lda: c_int, values: usize, work: usize, len: c_int, info: usize) {
                require(len >= 3 * n, "the workspace is as long as was asked for")?;
                Matrix::<$t>::new(a, n, n, lda).and(Matrix::<$t>::new(work, len, 1, len))?;
                Matrix::<<$t as ComplexFloat>::Real>::new(values, n, 1, n)?;
                let info = Matrix::<c_int>::new(info, 1, 1, 1)?;
                queue(handle, move || info.col(0)[0] = 0)
            }
        }
    };
}

solver!(f32, "cusolverDnSsyevd");
solver!(f64, "cusolverDnDsyevd");
solver!(Complex<f32>, "cusolverDnCheevd");
solver!(Complex<f64>, "cusolverDnZheevd");

export! {
    ["cusolverDnDestroy"] (handle: usize) { require(handle > 0, "a handle was created") }
}
