//! The exported symbols: each routine in each precision, under every name mangling that Fortran compilers use.
//!
//! Every argument is one machine word: a pointer, or the hidden length of a string. One signature, with as many words
//! as the longest routine has, therefore serves all routines. The words beyond a call's own arguments are passed on
//! when it is forwarded, and are never dereferenced.

use std::ffi::c_int;

use slate::{Complex, Scalar};

use crate::arguments::{Word, Words};
use crate::call::{Incoming, Outcome, intercept};
use crate::catalog::with_catalog;
use crate::elpa::{self, Caller, tuning};
use crate::libraries::Symbol;
use crate::routines::*;

/// Calls a macro with its given tokens, followed by one name for each of the [`Words`].
macro_rules! with_words {
    ($macro:ident!($($given:tt)*)) => {
        $macro!($($given)* a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
            c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8);
    };
}

macro_rules! define_forwarding {
    ($($word:ident)+) => {
        /// The routine that one of our exports replaces.
        type Original<R> = unsafe extern "C" fn($($word: Word),+) -> R;

        /// The body of every exported routine.
        ///
        /// # Safety
        /// `words` must be the arguments that ScaLAPACK or ELPA documents for the routine.
        #[inline(never)]
        unsafe fn serve_or_forward<R: Scalar>(
            routine: &'static str,
            words: &Words,
            serve: fn(&mut Incoming<'_>) -> Outcome,
            original: &Symbol<Original<R>>,
        ) -> R {
            let [$($word),+] = *words;
            // SAFETY: the original routine gets exactly the arguments that the caller passed.
            unsafe { intercept(routine, words, serve, &|| original.require()($($word),+), original.find().is_some()) }
        }
    };
}

with_words!(define_forwarding!());

macro_rules! export {
    ($t:ty, $lower:expr, $upper:expr, $serve:expr) => {
        export!(@one $t, $lower, [concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [$lower, concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [concat!($upper, "_"), concat!($lower, "_")], $serve);
        export!(@one $t, $lower, [$upper, concat!($lower, "_")], $serve);
    };
    // `$names` is the exported symbol, optionally followed by a second name under which to look for the original.
    (@one $t:ty, $routine:expr, $names:tt, $serve:expr) => {
        with_words!(export!(@words $t, $routine, $names, $serve,));
    };
    (@words $t:ty, $routine:expr, [$symbol:expr $(, $other:expr)?], $serve:expr, $($word:ident)+) => {
        const _: () = {
            type T = $t;
            type Real = <T as Scalar>::Real;
            /// The exported function. Only the callers of the norms use its return value.
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($word: Word),+) -> Real {
                static ORIGINAL: Symbol<Original<Real>> = Symbol::new(&[$symbol $(, $other)?]);
                // SAFETY: the caller passes the arguments that ScaLAPACK or ELPA documents for this routine.
                unsafe { serve_or_forward($routine, &[$($word),+], $serve, &ORIGINAL) }
            }
        };
    };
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

/// Exports an ELPA routine for C and for gfortran, with each `$stem` that ELPA's versions have used in the symbol name.
macro_rules! export_elpa {
    ($routine:literal, $serve:ident, $($stem:literal),+) => {$(
        export_elpa!(@one f32, $routine, concat!($routine, $stem, "_f"), $serve);
        export_elpa!(@one f64, $routine, concat!($routine, $stem, "_d"), $serve);
        export_elpa!(@one Complex<f32>, $routine, concat!($routine, $stem, "_fc"), $serve);
        export_elpa!(@one Complex<f64>, $routine, concat!($routine, $stem, "_dc"), $serve);
    )+};
    (@one $t:ty, $routine:expr, $symbol:expr, $serve:ident) => {
        export!(@one $t, $routine, [$symbol], |call| elpa::$serve::<$t>(call, Caller::C));
        export!(@one $t, $routine, [concat!("__elpa_impl_MOD_", $symbol)],
            |call| elpa::$serve::<$t>(call, Caller::Fortran));
    };
}

export_elpa!("elpa_eigenvectors", eigenvectors, "_a_h_a");
export_elpa!("elpa_eigenvalues", eigenvalues, "_a_h_a");
export_elpa!("elpa_generalized_eigenvectors", generalized_eigenvectors, "", "_a_h_a");
export_elpa!("elpa_generalized_eigenvalues", generalized_eigenvalues, "", "_a_h_a");

/// Exports a wrapper around an ELPA routine that affects autotuning, for C and for gfortran. The wrapper always calls
/// the original. Each such routine has at most three arguments, and returns an integer or nothing.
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
                // SAFETY: these are the caller's arguments for this ELPA routine, which is what `$watch` and the
                // original expect.
                unsafe { $watch($caller, [first, second], &|| ORIGINAL.require()(first, second, third)) }
            }
        };
    };
}

/// # Safety
/// `arguments` must be an ELPA object and its autotuning state.
unsafe fn record_step(caller: Caller, arguments: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    let unfinished = original();
    // SAFETY: the caller guarantees that these are an object and an autotuning state.
    let [object, state] = arguments.map(|argument| unsafe { caller.data_of(argument) }.addr());
    tuning::note_step(object, state, unfinished != 0);
    unfinished
}

/// # Safety
/// The first argument must be an ELPA object or an autotuning state.
unsafe fn forget_tuning(caller: Caller, [first, _]: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    // SAFETY: the caller guarantees that `first` is an object or an autotuning state.
    tuning::forget(unsafe { caller.data_of(first) }.addr());
    original()
}

export_watched!("elpa_autotune_step", "__elpa_impl_MOD_", record_step);
export_watched!("elpa_autotune_set_best", "__elpa_impl_MOD_", forget_tuning);
export_watched!("elpa_autotune_deallocate", "__elpa_MOD_", forget_tuning);
export_watched!("elpa_setup", "__elpa_impl_MOD_", forget_tuning);
