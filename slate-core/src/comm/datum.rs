//! What a message may hold.

use std::ffi::c_int;

use num_complex::Complex;

use super::abi::Handle;
use super::library::mpi;

/// A number that MPI knows, or a pair of them.
///
/// # Safety
/// It consists of [`Datum::NUMBERS`] numbers of its [`Datum::datatype`], and any bits are a value.
pub unsafe trait Datum: Copy {
    #[doc(hidden)]
    const NUMBERS: usize = 1;

    #[doc(hidden)]
    fn datatype() -> Handle;
}

macro_rules! numbers {
    ($($number:ty: $datatype:ident),+) => {$(
        // SAFETY: MPI's type of the same size and kind.
        unsafe impl Datum for $number {
            fn datatype() -> Handle {
                mpi().constants.$datatype
            }
        }
    )+};
}

numbers!(u8: u8, u32: u32, u64: u64, usize: u64, i32: i32, i64: i64, f32: f32, f64: f64);

// SAFETY: it is laid out as its two parts.
unsafe impl<T: Datum> Datum for Complex<T> {
    const NUMBERS: usize = 2 * T::NUMBERS;

    fn datatype() -> Handle {
        T::datatype()
    }
}

/// MPI's count for so many elements.
pub(super) fn count<T: Datum>(len: usize) -> c_int {
    (len * T::NUMBERS) as c_int
}
