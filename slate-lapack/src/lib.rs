//! A drop-in for LAPACK's Hermitian eigensolvers: a library for `LD_PRELOAD` that serves large problems on the threads
//! of one process, and forwards all other calls to the program's LAPACK. It never calls MPI.

mod call;
mod problem;

use slate::Complex;
use slate_serve::export_fortran;

use problem::{Driver, Form};

/// Exports each row's routine in the four precisions. A row gives the end of its name, in both letter cases.
macro_rules! export_all {
    ($($lower:literal $upper:literal: $form:ident, $driver:ident;)+) => {$(
        export_all!(@one f32, concat!("ssy", $lower), concat!("SSY", $upper), $form, $driver);
        export_all!(@one f64, concat!("dsy", $lower), concat!("DSY", $upper), $form, $driver);
        export_all!(@one Complex<f32>, concat!("che", $lower), concat!("CHE", $upper), $form, $driver);
        export_all!(@one Complex<f64>, concat!("zhe", $lower), concat!("ZHE", $upper), $form, $driver);
    )+};
    (@one $t:ty, $lower:expr, $upper:expr, $form:ident, $driver:ident) => {
        export_fortran!($lower, $upper, (), |words, original| {
            // SAFETY: the program passes the arguments that LAPACK documents for this routine.
            unsafe { call::serve_or_forward::<$t>($lower, Form::$form, Driver::$driver, words, original) }
        });
    };
}

export_all! {
    "ev" "EV": Standard, Simple;
    "evd" "EVD": Standard, DivideAndConquer;
    "evr" "EVR": Standard, Mrrr;
    "evx" "EVX": Standard, Expert;
    "gv" "GV": Generalized, Simple;
    "gvd" "GVD": Generalized, DivideAndConquer;
    "gvx" "GVX": Generalized, Expert;
}
