//! Defines exported functions.
//!
//! Every argument is one machine word: a pointer, an integer, or the hidden length of a string. One signature, with as
//! many words as the longest routine has, therefore serves all routines. The words beyond a call's own arguments are
//! passed on when it is forwarded, and are never dereferenced.

use crate::arguments::{Word, Words};
use crate::libraries::Symbol;

/// Calls a macro with its given tokens, followed by one name for each of the [`Words`].
#[macro_export]
macro_rules! with_words {
    ([$($macro:tt)+] $($given:tt)*) => {
        $($macro)+ !($($given)* a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
            c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8);
    };
}

macro_rules! define_original {
    ($($word:ident)+) => {
        /// The routine that one of our exports replaces.
        pub type Original<R> = Symbol<unsafe extern "C" fn($($word: Word),+) -> R>;

        /// Calls the `original` routine.
        ///
        /// # Safety
        /// `words` must be the arguments that the routine documents.
        pub unsafe fn forward<R>(original: &Original<R>, words: &Words) -> R {
            let [$($word),+] = *words;
            // SAFETY: the original routine gets exactly the arguments that the caller passed.
            unsafe { original.require()($($word),+) }
        }
    };
}

with_words!([define_original]);

/// Exports a function that returns `$result`, and passes its [`Words`] and its [`Original`] to `$body`. The list of
/// names has the exported symbol, and optionally a second name under which to look for the original.
#[macro_export]
macro_rules! export {
    (@words [$symbol:expr $(, $other:expr)?], $result:ty, $body:expr, $($word:ident)+) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn exported($($word: $crate::arguments::Word),+) -> $result {
                use $crate::exporting::Original;
                static ORIGINAL: Original<$result> = Original::new(&[$symbol $(, $other)?]);
                let body: fn(&$crate::arguments::Words, &Original<$result>) -> $result = $body;
                body(&[$($word),+], &ORIGINAL)
            }
        };
    };
    ($names:tt, $result:ty, $body:expr) => {
        $crate::with_words!([$crate::export] @words $names, $result, $body,);
    };
}

/// Runs [`export`] for a Fortran routine, under every name mangling that Fortran compilers use.
#[macro_export]
macro_rules! export_fortran {
    ($lower:expr, $upper:expr, $result:ty, $body:expr) => {
        $crate::export!([concat!($lower, "_")], $result, $body);
        $crate::export!([$lower, concat!($lower, "_")], $result, $body);
        $crate::export!([concat!($upper, "_"), concat!($lower, "_")], $result, $body);
        $crate::export!([$upper, concat!($lower, "_")], $result, $body);
    };
}
