//! The drop-in: a library for `LD_PRELOAD` that exports the symbols of ScaLAPACK and ELPA. The crate `slate-serve`
//! handles their calls.

mod elpa;

use slate::{Complex, Scalar};
use slate_serve::arguments::Words;
use slate_serve::call::{Incoming, Outcome, intercept};
use slate_serve::exporting::{Original, forward};
use slate_serve::routines::*;
use slate_serve::{export, export_fortran, summary};

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = summary::print_with_advice;

/// The body of every exported routine. Only the callers of the norms use its return value.
///
/// # Safety
/// `words` must be the arguments that ScaLAPACK or ELPA documents for the routine.
#[inline(never)]
unsafe fn serve_or_forward<R: Scalar>(
    routine: &'static str,
    words: &Words,
    serve: fn(&mut Incoming<'_>) -> Outcome,
    original: &Original<R>,
) -> R {
    // SAFETY: passed on to the caller.
    unsafe { intercept(routine, words, serve, original.find().map(|_| || forward(original, words))) }
}

macro_rules! export_routine {
    ($t:ty, $lower:expr, $upper:expr, $serve:expr) => {
        export_fortran!($lower, $upper, <$t as Scalar>::Real, |words, original| {
            // SAFETY: the program passes the arguments that ScaLAPACK documents for this routine.
            unsafe { serve_or_forward($lower, words, $serve, original) }
        });
    };
}

/// Exports each row of the catalog in its precisions.
macro_rules! export_all {
    ($($serve:ident: $(real $real:literal $REAL:literal)? $(complex $complex:literal $COMPLEX:literal)?;)+) => {
        $(
            $(
                export_routine!(f32, concat!("ps", $real), concat!("PS", $REAL), $serve::<f32>);
                export_routine!(f64, concat!("pd", $real), concat!("PD", $REAL), $serve::<f64>);
            )?
            $(
                export_routine!(Complex<f32>, concat!("pc", $complex), concat!("PC", $COMPLEX), $serve::<Complex<f32>>);
                export_routine!(Complex<f64>, concat!("pz", $complex), concat!("PZ", $COMPLEX), $serve::<Complex<f64>>);
            )?
        )+
    };
}

slate_serve::with_catalog!(export_all);

// ScaLAPACK lacks these, so they are not in the catalog.
export_routine!(f64, "pdsgesv", "PDSGESV", gesv_mixed::<f64>);
export_routine!(Complex<f64>, "pzcgesv", "PZCGESV", gesv_mixed::<Complex<f64>>);

/// Exports p?gemr2d under its name for C, which many codes call.
macro_rules! export_gemr2d_for_c {
    ($($routine:literal $t:ty),+) => {$(
        export!([concat!("C", $routine)], f64, |words, original| {
            // SAFETY: the program passes the arguments that ScaLAPACK documents for this routine.
            unsafe { serve_or_forward($routine, words, gemr2d_from_c::<$t>, original) }
        });
    )+};
}

export_gemr2d_for_c!("psgemr2d" f32, "pdgemr2d" f64, "pcgemr2d" Complex<f32>, "pzgemr2d" Complex<f64>);
