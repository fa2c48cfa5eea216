//! The exported symbols: each routine in its precisions, and in the spellings of Fortran compilers.
//!
//! Every argument is one word: a pointer, or the hidden length of a string. So one signature, as long as the longest,
//! serves all routines. The words beyond a call's own are passed on, and never followed.

use slate::{Complex, Scalar};

use crate::arguments::{Word, Words};
use crate::call::intercept;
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

/// Each row gives a function, and its name in the real precisions and in the complex ones.
macro_rules! routines {
    ($($serve:ident: $(real $real:literal $REAL:literal)? $(complex $complex:literal $COMPLEX:literal)?;)+) => {
        /// The routines that can be forwarded too.
        pub const ROUTINES: &[&str] = &[
            $($(concat!("ps", $real), concat!("pd", $real),)? $(concat!("pc", $complex), concat!("pz", $complex),)?)+
        ];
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

routines! {
    gemm: real "gemm" "GEMM" complex "gemm" "GEMM";
    symm: real "symm" "SYMM" complex "symm" "SYMM";
    hemm: complex "hemm" "HEMM";
    syrk: real "syrk" "SYRK" complex "syrk" "SYRK";
    herk: complex "herk" "HERK";
    syr2k: real "syr2k" "SYR2K" complex "syr2k" "SYR2K";
    her2k: complex "her2k" "HER2K";
    trmm: real "trmm" "TRMM" complex "trmm" "TRMM";
    trsm: real "trsm" "TRSM" complex "trsm" "TRSM";

    lange: real "lange" "LANGE" complex "lange" "LANGE";
    lansy: real "lansy" "LANSY" complex "lansy" "LANSY";
    lanhe: complex "lanhe" "LANHE";
    lantr: real "lantr" "LANTR" complex "lantr" "LANTR";

    potrf: real "potrf" "POTRF" complex "potrf" "POTRF";
    potrs: real "potrs" "POTRS" complex "potrs" "POTRS";
    posv: real "posv" "POSV" complex "posv" "POSV";
    potri: real "potri" "POTRI" complex "potri" "POTRI";
    trtri: real "trtri" "TRTRI" complex "trtri" "TRTRI";

    heev: real "syev" "SYEV" complex "heev" "HEEV";
    heevd: real "syevd" "SYEVD" complex "heevd" "HEEVD";
    heevr: real "syevr" "SYEVR" complex "heevr" "HEEVR";
    heevx: real "syevx" "SYEVX" complex "heevx" "HEEVX";
    hegvx: real "sygvx" "SYGVX" complex "hegvx" "HEGVX";
    hegst: real "sygst" "SYGST" complex "hegst" "HEGST";
    hengst: real "syngst" "SYNGST" complex "hengst" "HENGST";

    getrf: real "getrf" "GETRF" complex "getrf" "GETRF";
    getrs: real "getrs" "GETRS" complex "getrs" "GETRS";
    gesv: real "gesv" "GESV" complex "gesv" "GESV";
    getri: real "getri" "GETRI" complex "getri" "GETRI";

    geqrf: real "geqrf" "GEQRF" complex "geqrf" "GEQRF";
    gelqf: real "gelqf" "GELQF" complex "gelqf" "GELQF";
    unmqr: real "ormqr" "ORMQR" complex "unmqr" "UNMQR";
    gels: real "gels" "GELS" complex "gels" "GELS";
    gesvd: real "gesvd" "GESVD" complex "gesvd" "GESVD";

    gecon: real "gecon" "GECON" complex "gecon" "GECON";
    pocon: real "pocon" "POCON" complex "pocon" "POCON";
    trcon: real "trcon" "TRCON" complex "trcon" "TRCON";
}

export!(f64, "pdsgesv", "PDSGESV", gesv_mixed::<f64>);
export!(Complex<f64>, "pzcgesv", "PZCGESV", gesv_mixed::<Complex<f64>>);
