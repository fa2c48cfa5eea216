//! Level-1 BLAS operations on the calling thread.

use super::columns;
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, equilibrating_factor, magnitude, real, reciprocal};

/// `xᴴ y`.
pub(crate) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    dispatch!(|simd| columns::dot(simd, x, y))
}

/// `y += alpha x`.
pub(crate) fn axpy<T: Scalar>(alpha: T, x: &[T], y: &mut [T]) {
    dispatch!(|simd| columns::axpy(simd, alpha, x, y));
}

/// The result of [`iamax`]: the index of the largest element, and its size `|re| + |im|`.
#[derive(Clone, Copy)]
pub(crate) struct Largest {
    pub index: usize,
    pub size: f64,
}

/// Divides `x` by `divisor`, even if the divisor is so small that its reciprocal would overflow.
pub(crate) fn divide<T: Scalar>(x: &mut [T], divisor: T) {
    let factor = real::<T>(equilibrating_factor::<T>(magnitude(divisor)));
    let inverse = reciprocal(divisor * factor);
    x.iter_mut().for_each(|x| *x = *x * factor * inverse);
}

/// Finds the first element with the largest `|re| + |im|`, or returns `None` if `x` is empty. NaN counts as larger than
/// every number.
pub(crate) fn iamax<T: Scalar>(x: &[T]) -> Option<Largest> {
    let key = |x: &T| (x.parts().0.abs() + x.parts().1.abs()).abs().to_bits() as i64;
    dispatch!(|_simd| {
        let most = x.iter().map(key).max()?;
        Some(Largest { index: x.iter().position(|x| key(x) == most)?, size: f64::from_bits(most as u64) })
    })
}
