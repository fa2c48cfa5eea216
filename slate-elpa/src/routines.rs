//! The routines that compute. There is no other ELPA to forward a call to.

use std::ffi::{CStr, c_int};

use slate::Complex;
use slate_serve::arguments::Word;
use slate_serve::call::intercept;
use slate_serve::elpa::{self, Caller, Language, Memory};
use slate_serve::{export, for_each_elpa_routine};

use crate::object::Object;

/// # Safety
/// `object` must be null, or come from `elpa_allocate` and be live.
unsafe fn setting(object: Word, name: &CStr) -> Option<c_int> {
    // SAFETY: passed on to the caller.
    unsafe { object.cast::<Object>().as_ref() }?.settings.integer(&name.to_string_lossy()).ok()
}

macro_rules! export_routine {
    ($routine:expr, $symbol:expr, $serve:expr, $memory:ident) => {
        export!([$symbol], f64, |words, _| {
            const CALLER: Caller = Caller { language: Language::C, memory: Memory::$memory, setting };
            // SAFETY: the program passes the arguments that ELPA documents for this routine.
            unsafe { intercept($routine, words, |call| $serve(call, CALLER), None::<fn() -> f64>) }
        });
    };
}

for_each_elpa_routine!(export_routine);

/// Exports the names that spell out the element type. They take arrays on the host or on the GPU.
macro_rules! export_spelled_out {
    ($($serve:ident),+: $types:tt) => {
        $(export_spelled_out!(@one $serve $types);)+
    };
    (@one $serve:ident [$($suffix:literal $t:ty),+]) => {$(
        export_routine!(
            concat!("elpa_", stringify!($serve)),
            concat!("elpa_", stringify!($serve), $suffix),
            elpa::$serve::<$t>,
            Either
        );
    )+};
}

export_spelled_out!(
    eigenvectors, eigenvalues, generalized_eigenvectors, generalized_eigenvalues, cholesky, invert_triangular,
    hermitian_multiply: ["_float" f32, "_double" f64, "_float_complex" Complex<f32>, "_double_complex" Complex<f64>]
);
export_spelled_out!(skew_eigenvectors, skew_eigenvalues: ["_float" Complex<f32>, "_double" Complex<f64>]);
