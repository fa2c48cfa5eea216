//! Level-2 work that an algorithm does itself, on the calling thread, between two messages.

use super::columns::{self, Columns, by_groups};
use super::householder;
use crate::layout::Block;
use crate::scalar::Scalar;
use crate::scalar::simd::dispatch;

/// `y -= a factors`.
///
/// # Safety
/// `a` is in host memory as it is stored, has the rows of `y`, and does not overlap it.
pub(crate) unsafe fn subtract_product<T: Scalar>(y: &mut [T], a: Block<T>, factors: &[T]) {
    // SAFETY: passed on to the caller.
    dispatch!(|simd| unsafe { columns::subtract(simd, y, a, 0..a.cols(), |j| factors[j]) });
}

/// `out = aᴴ x`.
///
/// # Safety
/// `a` is in host memory as it is stored, and has the rows of `x`.
pub(crate) unsafe fn adjoint_product<T: Scalar>(out: &mut [T], a: Block<T>, x: &[T]) {
    dispatch!(|simd| by_groups!(4, 0..a.cols(), |j, C| {
        // SAFETY: passed on to the caller.
        let dots = unsafe { Columns::<T, _, C>::new(simd, a.at(0, j), a.ld()) }.dots(x);
        out[j..j + C].copy_from_slice(&dots.map(T::conjugate));
    }));
}

/// `xᴴ y`.
pub(crate) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    dispatch!(|simd| columns::dot(simd, x, y))
}

/// `y += alpha x`.
pub(crate) fn axpy<T: Scalar>(alpha: T, x: &[T], y: &mut [T]) {
    dispatch!(|simd| columns::axpy(simd, alpha, x, y));
}

/// As [`householder::reflect`].
pub(crate) fn reflect<T: Scalar>(x: &mut [T]) -> (T, T) {
    dispatch!(|simd| householder::reflect(simd, x))
}

/// The first element with the greatest `|re| + |im|`, and that size. NaN is above all sizes.
pub(crate) fn largest<T: Scalar>(x: &[T]) -> Option<(usize, f64)> {
    let key = |x: &T| (x.parts().0.abs() + x.parts().1.abs()).abs().to_bits() as i64;
    dispatch!(|_simd| {
        let most = x.iter().map(key).max()?;
        Some((x.iter().position(|x| key(x) == most)?, f64::from_bits(most as u64)))
    })
}
