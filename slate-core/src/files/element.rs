//! The type of a file's elements, by NumPy's names.

use crate::scalar::Scalar;

/// One of the four element types: real or complex, in single or double precision.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Element {
    /// Whether the type is complex.
    pub complex: bool,
    /// Whether the type has double precision.
    pub double: bool,
}

impl Element {
    /// Returns the element type of `T`.
    pub fn of<T: Scalar>() -> Self {
        Self { complex: T::IS_COMPLEX, double: size_of::<T::Real>() == 8 }
    }

    /// Returns the narrowest type that can represent both types.
    pub fn or(self, other: Self) -> Self {
        Self { complex: self.complex || other.complex, double: self.double || other.double }
    }

    /// The size of an element in bytes.
    pub fn bytes(self) -> usize {
        (if self.double { 8 } else { 4 }) * if self.complex { 2 } else { 1 }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", if self.complex { "complex" } else { "float" }, 8 * self.bytes())
    }
}
