//! The exported symbols: each routine in its precisions, and in the spellings of Fortran compilers.
//!
//! Every argument is one word: a pointer, or the hidden length of a string. So one signature, as long as the longest,
//! serves all routines. The words beyond a call's own are passed on, and never followed.

use std::ffi::c_int;

use slate::{Complex, Scalar};

use crate::arguments::{Word, Words};
use crate::call::intercept;
use crate::catalog::with_catalog;
use crate::elpa::{self, Caller, tuning};
use crate::libraries::Symbol;
use crate::routines::*;

macro_rules! export {
    ($t:ty, $lower:expr, $upper:expr, $serve:expr) => {
        export!(@one $t, $lower, [concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [$lower, concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [concat!($upper, "_"), concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [$upper, concat!($lower, "_")], $serve);
    };
    // The original has the symbol's name, or else the other.
    (@one $t:ty, $routine:expr, $names:tt, $serve:expr) => {
        export!(@words $t, $routine, $names, $serve, a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
            c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8);
    };
    (@words $t:ty, $routine:expr, [$symbol:expr $(, $other:expr)?], $serve:expr, $($word:ident)+) => {
        const _: () = {
            type T = $t;
            type Real = <T as Scalar>::Real;
            /// Only a norm's caller looks at the result.
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($word: Word),+) -> Real {
                static ORIGINAL: Symbol<unsafe extern "C" fn($(export!(@type $word)),+) -> Real> =
                    Symbol::new(&[$symbol $(, $other)?]);
                let forward = |&[$($word),+]: &Words| {
                    // SAFETY: the caller's own arguments.
                    unsafe { ORIGINAL.require()($($word),+) }
                };
                // SAFETY: the caller keeps ScaLAPACK's contract for this routine.
                unsafe { intercept($routine, &[$($word),+], $serve, forward, ORIGINAL.find().is_some()) }
            }
        };
    };
    (@type $word:ident) => { Word };
}

/// Exports each row of the catalog in its precisions.
macro_rules! export_all {
    ($($serve:ident: $(real $real:literal $REAL:literal)? $(complex $complex:literal $COMPLEX:literal)?;)+) => {
        $(
            $(
                export!(f32, concat!("ps", $real), concat!("PS", $REAL), $serve::<f32>);
                export!(f64, concat!("pd", $real), concat!("PD", $REAL), $serve::<f64>);
            )?
            $(
                export!(Complex<f32>, concat!("pc", $complex), concat!("PC", $COMPLEX), $serve::<Complex<f32>>);
                export!(Complex<f64>, concat!("pz", $complex), concat!("PZ", $COMPLEX), $serve::<Complex<f64>>);
            )?
        )+
    };
}

with_catalog!(export_all);

// ScaLAPACK lacks these, so they are not in the catalog.
export!(f64, "pdsgesv", "PDSGESV", gesv_mixed::<f64>);
export!(Complex<f64>, "pzcgesv", "PZCGESV", gesv_mixed::<Complex<f64>>);

/// Exports one of ELPA's routines for C and for gfortran, under each stem that its symbols have had.
macro_rules! export_elpa {
    ($routine:literal, $serve:ident, $($stem:literal),+) => {$(
        export_elpa!(@one f32, $routine, concat!($routine, $stem, "_f"), $serve);
        export_elpa!(@one f64, $routine, concat!($routine, $stem, "_d"), $serve);
        export_elpa!(@one Complex<f32>, $routine, concat!($routine, $stem, "_fc"), $serve);
        export_elpa!(@one Complex<f64>, $routine, concat!($routine, $stem, "_dc"), $serve);
    )+};
    (@one $t:ty, $routine:expr, $symbol:expr, $serve:ident) => {
        export!(@one $t, $routine, [$symbol], |call| elpa::$serve::<$t>(call, Caller::C));
        export!(@one $t, $routine, [concat!("__elpa_impl_MOD_", $symbol)], |call| elpa::$serve::<$t>(call, Caller::Fortran));
    };
}

export_elpa!("elpa_eigenvectors", eigenvectors, "_a_h_a");
export_elpa!("elpa_eigenvalues", eigenvalues, "_a_h_a");
export_elpa!("elpa_generalized_eigenvectors", generalized_eigenvectors, "", "_a_h_a");
export_elpa!("elpa_generalized_eigenvalues", generalized_eigenvalues, "", "_a_h_a");

/// Passes on one of ELPA's routines that bear on autotuning, in C and in gfortran. None has more than three arguments, and each has
/// an integer result or none.
macro_rules! export_watched {
    ($name:literal, $module:literal, $watch:ident) => {
        export_watched!(@one $name, Caller::C, $watch);
        export_watched!(@one concat!($module, $name), Caller::Fortran, $watch);
    };
    (@one $symbol:expr, $caller:expr, $watch:ident) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported(first: Word, second: Word, third: Word) -> c_int {
                static ORIGINAL: Symbol<unsafe extern "C" fn(Word, Word, Word) -> c_int> = Symbol::new(&[$symbol]);
                // SAFETY: the caller's own arguments.
                unsafe { $watch($caller, [first, second], &|| ORIGINAL.require()(first, second, third)) }
            }
        };
    };
}

/// # Safety
/// The arguments are an object and the state of its tuning.
unsafe fn stepping(caller: Caller, arguments: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    let unfinished = original();
    // SAFETY: passed on to the caller.
    let [object, state] = arguments.map(|argument| unsafe { caller.data_of(argument) }.addr());
    tuning::note_step(object, state, unfinished != 0);
    unfinished
}

/// # Safety
/// The first argument is an object, or the state of a tuning.
unsafe fn forgetting(caller: Caller, [first, _]: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    // SAFETY: passed on to the caller.
    tuning::forget(unsafe { caller.data_of(first) }.addr());
    original()
}

export_watched!("elpa_autotune_step", "__elpa_impl_MOD_", stepping);
export_watched!("elpa_autotune_set_best", "__elpa_impl_MOD_", forgetting);
export_watched!("elpa_autotune_deallocate", "__elpa_MOD_", forgetting);
export_watched!("elpa_setup", "__elpa_impl_MOD_", forgetting);
