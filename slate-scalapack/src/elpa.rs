//! The symbols of ELPA that the drop-in takes over. The program's ELPA still creates the objects and stores their
//! settings, so any call can be forwarded.

use std::ffi::{CStr, c_char, c_int};

use slate_serve::arguments::Word;
use slate_serve::elpa::{Caller, Language, Memory, tuning};
use slate_serve::libraries::Symbol;
use slate_serve::{export, for_each_elpa_routine};

use crate::serve_or_forward;

/// Asks the program's ELPA for an integer setting.
///
/// # Safety
/// `object` must be a live ELPA object.
unsafe fn setting(object: Word, name: &CStr) -> Option<c_int> {
    static GET: Symbol<unsafe extern "C" fn(Word, *const c_char, &mut c_int, &mut c_int)> =
        Symbol::new(&["elpa_get_integer"]);
    let mut value = 0;
    let mut error = 0;
    // SAFETY: the caller guarantees the object.
    unsafe { GET.find()?(object, name.as_ptr(), &mut value, &mut error) };
    (error == 0).then_some(value)
}

/// Exports a routine for C, gfortran and flang. Other compilers may pass their arguments differently.
macro_rules! export_routine {
    ($routine:expr, $symbol:expr, $serve:expr, $memory:ident) => {
        export_routine!(@one $routine, $symbol, $serve, $memory, C);
        export_routine!(@one $routine, concat!("__elpa_impl_MOD_", $symbol), $serve, $memory, Fortran);
        export_routine!(@one $routine, concat!("_QMelpa_implP", $symbol), $serve, $memory, Fortran);
    };
    (@one $routine:expr, $symbol:expr, $serve:expr, $memory:ident, $language:ident) => {
        export!([$symbol], f64, |words, original| {
            const CALLER: Caller = Caller { language: Language::$language, memory: Memory::$memory, setting };
            // SAFETY: the program passes the arguments that ELPA documents for this routine.
            unsafe { serve_or_forward($routine, words, |call| $serve(call, CALLER), original) }
        });
    };
}

for_each_elpa_routine!(export_routine);

/// Exports a wrapper around an ELPA routine that affects autotuning, for C, gfortran and flang. The wrapper always
/// calls the original. Each such routine has at most three arguments, and returns an integer or nothing.
macro_rules! export_watched {
    ($name:literal, $module:literal, $watch:ident) => {
        export_watched!(@one $name, Language::C, $watch);
        export_watched!(@one concat!("__", $module, "_MOD_", $name), Language::Fortran, $watch);
        export_watched!(@one concat!("_QM", $module, "P", $name), Language::Fortran, $watch);
    };
    (@one $symbol:expr, $language:expr, $watch:ident) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported(first: Word, second: Word, third: Word) -> c_int {
                static ORIGINAL: Symbol<unsafe extern "C" fn(Word, Word, Word) -> c_int> = Symbol::new(&[$symbol]);
                // SAFETY: these are the caller's arguments for this ELPA routine, which is what `$watch` and the
                // original expect.
                unsafe { $watch($language, [first, second], &|| ORIGINAL.require()(first, second, third)) }
            }
        };
    };
}

/// # Safety
/// `arguments` must be an ELPA object and its autotuning state.
unsafe fn record_step(language: Language, arguments: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    let unfinished = original();
    // SAFETY: the caller guarantees that these are an object and an autotuning state.
    let [object, state] = arguments.map(|argument| unsafe { language.data_of(argument) }.addr());
    tuning::note_step(object, state, unfinished != 0);
    unfinished
}

/// # Safety
/// The first argument must be an ELPA object or an autotuning state.
unsafe fn forget_tuning(language: Language, [first, _]: [Word; 2], original: &dyn Fn() -> c_int) -> c_int {
    // SAFETY: the caller guarantees that `first` is an object or an autotuning state.
    tuning::forget(unsafe { language.data_of(first) }.addr());
    original()
}

export_watched!("elpa_autotune_step", "elpa_impl", record_step);
export_watched!("elpa_autotune_set_best", "elpa_impl", forget_tuning);
export_watched!("elpa_autotune_deallocate", "elpa", forget_tuning);
export_watched!("elpa_setup", "elpa_impl", forget_tuning);
