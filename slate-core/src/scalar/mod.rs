//! The four element types, behind one trait.

mod datum;
pub(crate) mod order;
pub(crate) mod simd;

pub use datum::{Datum, Number};
pub use simd::has_widest_vectors;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Neg;

use num_complex::Complex;
use num_traits::{Float, NumAssign};

#[cfg(feature = "rsmpi")]
use mpi::traits::Equivalence as Sendable;

/// With the `mpi` crate, every scalar can be passed to that crate. Without it, this bound adds no requirement.
#[cfg(not(feature = "rsmpi"))]
use std::marker::Sized as Sendable;

/// An element type, for code that must choose by type at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f32`
    S,
    /// `f64`
    D,
    /// `Complex<f32>`
    C,
    /// `Complex<f64>`
    Z,
}

impl Precision {
    /// The number of reals in one element: 1, or 2 for a complex type.
    pub const fn components(self) -> usize {
        match self {
            Self::S | Self::D => 1,
            Self::C | Self::Z => 2,
        }
    }

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::S => 4,
            Self::D | Self::C => 8,
            Self::Z => 16,
        }
    }

    /// The distance from 1 to the next number of this precision.
    pub(crate) const fn epsilon(self) -> f64 {
        match self {
            Self::S | Self::C => f32::EPSILON as f64,
            Self::D | Self::Z => f64::EPSILON,
        }
    }
}

/// Finds the entry of type `E` in the table of a [`compiled_once`](slate_macros::compiled_once) function.
pub(crate) fn entry_of_type<E: Any>(table: &[&'static (dyn Any + Sync)]) -> &'static E {
    let entry = table.iter().find_map(|&entry| (entry as &dyn Any).downcast_ref());
    entry.expect("`Scalar` is sealed, so the table has every element type")
}

/// A matrix element: `f32`, `f64`, `Complex<f32>` or `Complex<f64>`. The trait is sealed.
pub trait Scalar:
    Copy + Debug + Send + Sync + 'static + NumAssign + Neg<Output = Self> + Datum + Sendable + simd::Lanes
{
    /// The type of this type's norms and eigenvalues.
    type Real: Scalar<Real = Self::Real> + Float + Into<f64>;

    /// Whether the type has an imaginary part.
    const IS_COMPLEX: bool;

    #[doc(hidden)]
    const PRECISION: Precision;

    /// The element nearest to `re + i im`. A real type drops `im`.
    fn from_parts(re: f64, im: f64) -> Self;

    /// The real and imaginary parts.
    fn parts(self) -> (f64, f64);

    /// The complex conjugate.
    fn conjugate(self) -> Self;

    #[doc(hidden)]
    fn reals(self) -> (Self::Real, Self::Real);

    #[doc(hidden)]
    fn from_reals(re: Self::Real, im: Self::Real) -> Self;
}

macro_rules! scalars {
    ($real:ty, $real_precision:ident, $complex_precision:ident) => {
        impl Scalar for $real {
            type Real = $real;
            const IS_COMPLEX: bool = false;
            const PRECISION: Precision = Precision::$real_precision;

            #[inline(always)]
            fn from_parts(re: f64, _: f64) -> Self {
                re as $real
            }
            #[inline(always)]
            fn parts(self) -> (f64, f64) {
                (self.into(), 0.0)
            }
            #[inline(always)]
            fn conjugate(self) -> Self {
                self
            }
            #[inline(always)]
            fn reals(self) -> ($real, $real) {
                (self, 0.0)
            }
            #[inline(always)]
            fn from_reals(re: $real, _: $real) -> Self {
                re
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            const IS_COMPLEX: bool = true;
            const PRECISION: Precision = Precision::$complex_precision;

            #[inline(always)]
            fn from_parts(re: f64, im: f64) -> Self {
                Complex::new(re as $real, im as $real)
            }
            #[inline(always)]
            fn parts(self) -> (f64, f64) {
                (self.re.into(), self.im.into())
            }
            #[inline(always)]
            fn conjugate(self) -> Self {
                self.conj()
            }
            #[inline(always)]
            fn reals(self) -> ($real, $real) {
                (self.re, self.im)
            }
            #[inline(always)]
            fn from_reals(re: $real, im: $real) -> Self {
                Complex::new(re, im)
            }
        }
    };
}

scalars!(f32, S, C);
scalars!(f64, D, Z);

/// The element nearest to the real number `x`.
#[inline(always)]
pub fn real<T: Scalar>(x: f64) -> T {
    T::from_parts(x, 0.0)
}

/// Returns the absolute value, without intermediate overflow or underflow. The result is NaN if either part is.
#[inline(always)]
pub fn magnitude<T: Scalar>(x: T) -> f64 {
    let (re, im) = x.parts();
    if !T::IS_COMPLEX {
        return re.abs();
    }
    let square = re * re + im * im;
    if square.is_normal() || square.is_nan() || x.is_zero() { square.sqrt() } else { re.hypot(im) }
}

/// Returns `√(x² + y²)` for finite numbers, without intermediate overflow or underflow. The result is bitwise identical
/// on every rank, which the C library's `hypot` does not promise.
pub(crate) fn hypot(x: f64, y: f64) -> f64 {
    let larger = x.abs().max(y.abs());
    let smaller = x.abs().min(y.abs());
    if smaller == 0.0 { larger } else { larger * (1.0 + (smaller / larger).powi(2)).sqrt() }
}

/// Returns `x / |x|`, or 1 if `x` is 0. The result has magnitude 1 up to rounding, even if `x` is subnormal.
pub(crate) fn phase<T: Scalar>(x: T) -> T {
    let (re, im) = x.parts();
    let larger = re.abs().max(im.abs());
    if larger == 0.0 {
        return T::one();
    }
    let re = re / larger;
    let im = im / larger;
    let size = (re * re + im * im).sqrt();
    T::from_parts(re / size, im / size)
}

/// Returns `1 / x`, without intermediate overflow or underflow.
#[inline(always)]
pub(crate) fn reciprocal<T: Scalar>(x: T) -> T {
    let (re, im) = x.parts();
    let size = magnitude(x);
    if T::IS_COMPLEX { T::from_parts(re / size / size, -im / size / size) } else { T::one() / x }
}

/// The distance from 1 to the next number of `T`'s precision.
pub fn epsilon<T: Scalar>() -> f64 {
    T::Real::epsilon().into()
}

/// The smallest normal number of `T`'s precision.
pub(crate) fn least_normal<T: Scalar>() -> f64 {
    T::Real::min_positive_value().into()
}

/// The greatest finite number of `T`'s precision.
pub(crate) fn greatest_finite<T: Scalar>() -> f64 {
    T::Real::max_value().into()
}

/// Returns a power of two that scales `size` to about 1. It is clamped so that both it and its inverse are normal
/// numbers in `T`.
pub(crate) fn equilibrating_factor<T: Scalar>(size: f64) -> f64 {
    // All ranks must scale alike, and the last digit of `log2` depends on the processor.
    let exponent = |x: f64| (x.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1)) as i32 - (f64::MAX_EXP - 1);
    let limit = -exponent(least_normal::<T>());
    if size == 0.0 || size.is_nan() {
        return 1.0;
    }
    2f64.powi(-exponent(size * std::f64::consts::SQRT_2).clamp(-limit, limit))
}

/// Returns bits that are equal for equal elements, so that ranks can compare an argument.
pub(crate) fn fingerprint<T: Scalar>(x: T) -> (u64, u64) {
    // Adding zero turns -0 into 0.
    ((x.parts().0 + 0.0).to_bits(), (x.parts().1 + 0.0).to_bits())
}

/// The number of real components of an element: 2 if it is complex, and else 1.
pub const fn components<T: Scalar>() -> usize {
    if T::IS_COMPLEX { 2 } else { 1 }
}

/// Returns element `index` of a fixed pseudorandom sequence between 0 and 1.
pub(crate) fn scattered(index: usize) -> f64 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    f64::from(((mixed ^ (mixed >> 29)).wrapping_mul(0xd134_2543_de82_ef95) >> 40) as u32) / f64::from(1 << 24)
}
