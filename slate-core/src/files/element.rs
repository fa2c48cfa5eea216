//! The type of a file's elements, by NumPy's names.

use crate::scalar::Scalar;

/// One of the four types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Element {
    /// Whether it has two parts.
    pub complex: bool,
    /// Whether a part has 64 bits.
    pub double: bool,
}

impl Element {
    /// That of a scalar.
    pub fn of<T: Scalar>() -> Self {
        Self { complex: T::IS_COMPLEX, double: size_of::<T::Real>() == 8 }
    }

    /// The narrowest type that holds both.
    pub fn or(self, other: Self) -> Self {
        Self { complex: self.complex || other.complex, double: self.double || other.double }
    }

    /// Its size.
    pub fn bytes(self) -> usize {
        (if self.double { 8 } else { 4 }) * if self.complex { 2 } else { 1 }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", if self.complex { "complex" } else { "float" }, 8 * self.bytes())
    }
}
