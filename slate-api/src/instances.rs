//! In a debug build, a crate reuses the instances of generic functions that its dependencies have. So the routines are compiled
//! here, once, and not in each test and product.

use slate_core::algorithms::{heev_with_loan, hegv_with_loan};

use crate::*;

macro_rules! instances {
    ([$($routine:ident),+], $types:tt) => {$(instances!($routine, $types);)+};
    ($routine:ident, [$($t:ty),+]) => {$(std::hint::black_box($routine::<$t> as *const ());)+};
}

#[used]
static INSTANCES: fn() = || {
    instances!(
        [
            gecon, gelqf, gels, gemm, geqrf, gesv, gesvd, getrf, getri, getrs, heev_with_loan, hegst, hegv_with_loan, hemm,
            her2k, herk, pocon, posv, potrf, potri, potrs, redistribute, symm, syr2k, syrk, trcon, trmm, trsm, trtri, unmqr
        ],
        [f32, f64, Complex<f32>, Complex<f64>]
    );
    instances!([gesv_mixed, posv_mixed], [f64, Complex<f64>]);
};
