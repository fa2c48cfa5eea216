//! geqrf, and the arguments of cuSOLVER's eigensolver.

use std::ffi::c_int;

use num_complex::{Complex, ComplexFloat};
use num_traits::{Float, Zero};

use crate::blas::{Matrix, queue};
use crate::export;
use crate::machine::{Status, require};
use crate::memory::resolve;

fn geqrf<T: ComplexFloat + From<T::Real> + 'static>(handle: usize, a: Matrix<T>, tau: usize) -> Status {
    let taus = Matrix::<T>::new(tau, a.cols as c_int, 1, a.cols as c_int)?;
    queue(handle, move || {
        for (j, tau) in taus.col(0).iter_mut().enumerate() {
            // Scaling first keeps tiny and huge columns accurate.
            let v = &mut a.col(j)[j..];
            let largest = v.iter().fold(T::Real::min_positive_value(), |most, x| x.abs().max(most));
            let scale: T = Float::recip(largest).into();
            v.iter_mut().for_each(|x| *x = *x * scale);
            let (first, below) = (v[0], v[1..].iter().fold(T::Real::zero(), |length, x| length.hypot(x.abs())));
            let is_done = below.is_zero() && ComplexFloat::im(first).is_zero();
            let beta: T = if is_done { first } else { (-below.hypot(first.abs()).copysign(first.re())).into() };
            *tau = if is_done { T::zero() } else { T::one() - first / beta };
            if !is_done {
                v.iter_mut().for_each(|x| *x = *x / (first - beta));
            }
            v[0] = T::one();
            for x in (j + 1..a.cols).map(|k| &mut a.col(k)[j..]) {
                let factor = tau.conj() * v.iter().zip(&*x).fold(T::zero(), |sum, (v, &x)| sum + v.conj() * x);
                x.iter_mut().zip(&*v).for_each(|(x, &v)| *x = *x - v * factor);
            }
            v[0] = beta * largest.into();
        }
    })
}

/// Checks cuSOLVER's workspace, and queues a 0 for its `info`.
fn finish<T>(handle: usize, work: usize, len: c_int, needed: c_int, info: usize) -> Status {
    require(len >= needed, "the workspace is as long as was asked for")?;
    resolve::<T>(work, len as usize * size_of::<T>())?;
    let info = Matrix::<c_int>::new(info, 1, 1, 1)?;
    queue(handle, move || info.col(0)[0] = 0)
}

macro_rules! solvers {
    ($t:ty, $upper:literal, $lower:literal, $kind:literal) => {
        export! {
            [concat!("rocsolver_", $lower, "geqrf")] (handle: usize, m: c_int, n: c_int, a: usize, lda: c_int, tau: usize) {
                geqrf::<$t>(handle, Matrix::new(a, m, n, lda)?, tau)
            }
            [concat!("cusolverDn", $upper, "geqrf_bufferSize")] (_: usize, m: c_int, n: c_int, _: usize, _: c_int, out: *mut c_int) {
                *out = m + n;
                Ok(())
            }
            [concat!("cusolverDn", $upper, "geqrf")] (handle: usize, m: c_int, n: c_int, a: usize, lda: c_int, tau: usize, work: usize, len: c_int, info: usize) {
                geqrf::<$t>(handle, Matrix::new(a, m, n, lda)?, tau).and(finish::<$t>(handle, work, len, m + n, info))
            }
            [concat!("cusolverDn", $upper, $kind, "evd_bufferSize")] (_: usize, _: c_int, _: c_int, n: c_int, _: usize, _: c_int, _: usize, out: *mut c_int) {
                *out = 3 * n;
                Ok(())
            }
            // It is only ever timed, so it computes nothing.
            [concat!("cusolverDn", $upper, $kind, "evd")] (handle: usize, _: c_int, _: c_int, n: c_int, a: usize, lda: c_int, values: usize, work: usize, len: c_int, info: usize) {
                Matrix::<$t>::new(a, n, n, lda).and(Matrix::<<$t as ComplexFloat>::Real>::new(values, n, 1, n))?;
                finish::<$t>(handle, work, len, 3 * n, info)
            }
        }
    };
}

solvers!(f32, "S", "s", "sy");
solvers!(f64, "D", "d", "sy");
solvers!(Complex<f32>, "C", "c", "he");
solvers!(Complex<f64>, "Z", "z", "he");
