//! A message buffer without its element type, so that the code that moves messages is compiled only once.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::abi::Handle;
use super::library::mpi;
use crate::scalar::{Datum, Number};

/// Consecutive elements in any memory that MPI can use, which may be a GPU's. It is an address and a length, and
/// borrows nothing, so every function that hands it to MPI is `unsafe`.
#[derive(Clone, Copy)]
pub struct RawSlice {
    start: *mut u8,
    len: usize,
    element_size: usize,
    /// How many numbers of the kind `number` make one element.
    numbers: usize,
    number: Number,
}

impl RawSlice {
    /// Describes the elements that `data` points to, without reading them.
    pub fn new<T: Datum>(data: *mut [T]) -> Self {
        Self {
            start: data.cast(),
            len: data.len(),
            element_size: size_of::<T>(),
            numbers: T::NUMBERS,
            number: T::NUMBER,
        }
    }

    /// Describes elements that will only be sent.
    pub fn for_sending<T: Datum>(data: &[T]) -> Self {
        Self::new(std::ptr::from_ref(data).cast_mut())
    }

    /// A range of the elements.
    pub(crate) fn part(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len, "a message overruns its buffer");
        Self { start: self.start.wrapping_add(range.start * self.element_size), len: range.len(), ..self }
    }

    pub(super) fn len(self) -> usize {
        self.len
    }

    pub(super) fn element_size(self) -> usize {
        self.element_size
    }

    pub(super) fn bytes(self) -> usize {
        self.len * self.element_size
    }

    /// The length as MPI counts it, in numbers of the datatype.
    pub(super) fn count(self) -> c_int {
        (self.len * self.numbers) as c_int
    }

    /// The buffer, the count and the datatype, as MPI's functions take them.
    pub(super) fn for_mpi(self) -> (*mut c_void, c_int, Handle) {
        let constants = &mpi().constants;
        let datatype = match self.number {
            Number::U8 => constants.u8,
            Number::U32 => constants.u32,
            Number::U64 => constants.u64,
            Number::I32 => constants.i32,
            Number::I64 => constants.i64,
            Number::F32 => constants.f32,
            Number::F64 => constants.f64,
        };
        (self.start.cast(), self.count(), datatype)
    }
}
