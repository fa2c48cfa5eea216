//! The exported symbols: each routine in its precisions, and in the spellings of Fortran compilers.
//!
//! Every argument is one word: a pointer, or the hidden length of a string. So one signature, as long as the longest,
//! serves all routines. The words beyond a call's own are passed on, and never followed.

use slate::{Complex, Scalar};

use crate::arguments::{Word, Words};
use crate::call::intercept;
use crate::catalog::with_catalog;
use crate::libraries::Symbol;
use crate::routines::*;

macro_rules! export {
    ($t:ty, $lower:expr, $upper:expr, $serve:expr) => {
        export!(@one $t, $lower, concat!($lower, "_"), $serve);
        export!(@one $t, $lower, $lower, $serve);
        export!(@one $t, $lower, concat!($upper, "_"), $serve);
        export!(@one $t, $lower, $upper, $serve);
    };
    (@one $t:ty, $routine:expr, $symbol:expr, $serve:expr) => {
        export!(@words $t, $routine, $symbol, $serve, a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
            c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8);
    };
    (@words $t:ty, $routine:expr, $symbol:expr, $serve:expr, $($word:ident)+) => {
        const _: () = {
            type T = $t;
            type Real = <T as Scalar>::Real;
            /// Only a norm's caller looks at the result.
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($word: Word),+) -> Real {
                static ORIGINAL: Symbol<unsafe extern "C" fn($(export!(@type $word)),+) -> Real> =
                    Symbol::new(&[$symbol, concat!($routine, "_")]);
                let forward = |&[$($word),+]: &Words| {
                    // SAFETY: the caller's own arguments.
                    unsafe { ORIGINAL.require()($($word),+) }
                };
                // SAFETY: the caller keeps ScaLAPACK's contract for this routine.
                unsafe { intercept($routine, &[$($word),+], $serve, forward) }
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
