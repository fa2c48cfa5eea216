//! The element types of messages.

use num_complex::Complex;

use super::abi::Handle;
use super::library::mpi;

/// A number that has an MPI datatype, or a complex pair of such numbers.
///
/// # Safety
/// The type must consist of [`Datum::NUMBERS`] numbers of its [`Datum::datatype`], and every bit pattern must be a
/// valid value.
pub unsafe trait Datum: Copy {
    #[doc(hidden)]
    const NUMBERS: usize = 1;

    #[doc(hidden)]
    fn datatype() -> Handle;
}

macro_rules! numbers {
    ($($number:ty: $datatype:ident),+) => {$(
        // SAFETY: the MPI datatype has the same size and kind as the number.
        unsafe impl Datum for $number {
            fn datatype() -> Handle {
                mpi().constants.$datatype
            }
        }
    )+};
}

numbers!(u8: u8, u32: u32, u64: u64, usize: u64, i32: i32, i64: i64, f32: f32, f64: f64);

// SAFETY: `Complex` is `repr(C)`, and consists of its real and imaginary parts.
unsafe impl<T: Datum> Datum for Complex<T> {
    const NUMBERS: usize = 2 * T::NUMBERS;

    fn datatype() -> Handle {
        T::datatype()
    }
}
