//! The exported symbols: each routine in the spellings of Fortran compilers.
//!
//! Every argument is a pointer, but for the hidden lengths of the strings at the end. C callers omit those, so
//! they are passed on and never read.

use std::ffi::{c_char, c_int};

use slate::{Complex, Scalar};

use crate::call::intercept;
use crate::descriptor::Operand;
use crate::gemm::Gemm;
use crate::heevd::{Array, Heevd};
use crate::libraries::Symbol;

/// The routines that are served.
pub const ROUTINES: [&str; 8] = ["psgemm", "pdgemm", "pcgemm", "pzgemm", "pssyevd", "pdsyevd", "pcheevd", "pzheevd"];

/// Exports `$lower` and `$upper`, with and without an underscore. `$call` describes the call.
macro_rules! export {
    ($lower:literal, $upper:literal, $parameters:tt => $call:expr) => {
        export!(@one $lower, concat!($lower, "_"), $parameters => $call);
        export!(@one $lower, $lower, $parameters => $call);
        export!(@one $lower, concat!($upper, "_"), $parameters => $call);
        export!(@one $lower, $upper, $parameters => $call);
    };
    (@one $routine:literal, $symbol:expr, ($($name:ident: $kind:ty),+) => $call:expr) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($name: $kind),+) {
                static ORIGINAL: Symbol<unsafe extern "C" fn($($kind),+)> = Symbol::new(&[$symbol, concat!($routine, "_")]);
                // SAFETY: the caller keeps ScaLAPACK's contract for this routine.
                unsafe { intercept($routine, $call, || ORIGINAL.require()($($name),+)) }
            }
        };
    };
}

type Letter = *const c_char;
type Int = *const c_int;

macro_rules! gemm {
    ($t:ty, $lower:literal, $upper:literal) => {
        export!($lower, $upper, (
            transa: Letter, transb: Letter, m: Int, n: Int, k: Int, alpha: *const $t,
            a: *mut $t, ia: Int, ja: Int, desca: Int, b: *mut $t, ib: Int, jb: Int, descb: Int, beta: *const $t,
            c: *mut $t, ic: Int, jc: Int, descc: Int, transa_len: usize, transb_len: usize
        ) => Gemm {
            trans: [letter(transa), letter(transb)],
            sizes: [*m, *n, *k],
            alpha: *alpha,
            a: Operand::read(a, ia, ja, desca),
            b: Operand::read(b, ib, jb, descb),
            beta: *beta,
            c: Operand::read(c, ic, jc, descc),
        });
    };
}

macro_rules! heevd {
    ($t:ty, $lower:literal, $upper:literal $(, $rwork:ident, $lrwork:ident)?) => {
        export!($lower, $upper, (
            jobz: Letter, uplo: Letter, n: Int, a: *mut $t, ia: Int, ja: Int, desca: Int, w: *mut <$t as Scalar>::Real,
            z: *mut $t, iz: Int, jz: Int, descz: Int, work: *mut $t, lwork: Int,
            $($rwork: *mut <$t as Scalar>::Real, $lrwork: Int,)?
            iwork: *mut c_int, liwork: Int, info: *mut c_int, jobz_len: usize, uplo_len: usize
        ) => Heevd {
            jobz: letter(jobz),
            uplo: letter(uplo),
            n: *n,
            a: Operand::read(a, ia, ja, desca),
            w,
            z: (letter(jobz) == b'V').then(|| Operand::read(z, iz, jz, descz)),
            work: Array { start: work, len: *lwork },
            rwork: None $(.or(Some(Array { start: $rwork, len: *$lrwork })))?,
            iwork: Array { start: iwork, len: *liwork },
            info,
        });
    };
}

gemm!(f32, "psgemm", "PSGEMM");
gemm!(f64, "pdgemm", "PDGEMM");
gemm!(Complex<f32>, "pcgemm", "PCGEMM");
gemm!(Complex<f64>, "pzgemm", "PZGEMM");
heevd!(f32, "pssyevd", "PSSYEVD");
heevd!(f64, "pdsyevd", "PDSYEVD");
heevd!(Complex<f32>, "pcheevd", "PCHEEVD", rwork, lrwork);
heevd!(Complex<f64>, "pzheevd", "PZHEEVD", rwork, lrwork);

/// An option, in upper case.
///
/// # Safety
/// `option` points to a character.
unsafe fn letter(option: Letter) -> u8 {
    // SAFETY: passed on to the caller.
    unsafe { option.cast::<u8>().read() }.to_ascii_uppercase()
}
