//! The types that a message may hold.

use num_complex::Complex;

/// A kind of number that MPI has a datatype for.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant is named after its Rust type")]
pub enum Number {
    U8,
    U32,
    U64,
    I32,
    I64,
    F32,
    F64,
}

/// A number that MPI has a datatype for, or a complex pair of such numbers.
///
/// # Safety
/// The type must consist of [`Datum::NUMBERS`] numbers of the kind [`Datum::NUMBER`], and every bit pattern must be a
/// valid value.
pub unsafe trait Datum: Copy {
    #[doc(hidden)]
    const NUMBER: Number;

    #[doc(hidden)]
    const NUMBERS: usize = 1;
}

macro_rules! numbers {
    ($($number:ty: $kind:ident),+) => {$(
        // SAFETY: the type has the size and the kind of that number.
        unsafe impl Datum for $number {
            const NUMBER: Number = Number::$kind;
        }
    )+};
}

numbers!(u8: U8, u32: U32, u64: U64, usize: U64, i32: I32, i64: I64, f32: F32, f64: F64);

// SAFETY: a complex number is laid out as its two parts.
unsafe impl<T: Datum> Datum for Complex<T> {
    const NUMBER: Number = T::NUMBER;
    const NUMBERS: usize = 2 * T::NUMBERS;
}
