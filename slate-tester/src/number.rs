//! Double complex numbers, in which the inputs and checks of all four types are computed.

use slate::{Complex, Scalar};

pub type Number = Complex<f64>;

pub const NAN: Number = Number::new(f64::NAN, f64::NAN);

pub fn narrow<T: Scalar>(x: Number) -> T {
    T::from_parts(x.re, x.im)
}

pub fn widen<T: Scalar>(x: T) -> Number {
    let (re, im) = x.parts();
    Number::new(re, im)
}
