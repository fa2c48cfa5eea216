//! Elementary reflectors, in LAPACK's convention.

use pulp::Simd;

use super::columns::dot;
use crate::scalar::{Scalar, epsilon, equilibrating_factor, least_normal, magnitude, real};

/// Finds `H = I - tau v vᴴ` with `Hᴴ x = beta e₁` and a real `beta`. Overwrites `x` with `v`, whose
/// first element is 1, and returns (`tau`, `beta`).
#[inline(always)]
pub(super) fn reflect<T: Scalar, S: Simd>(simd: S, x: &mut [T]) -> (T, T) {
    let mut below = dot(simd, &x[1..], &x[1..]).parts().0;
    let mut factor = 1.0;
    let rough = below + magnitude(x[0]).powi(2);
    if !(least_normal::<T>() / epsilon::<T>().powi(2)..1.0 / least_normal::<T>()).contains(&rough) {
        // The squares have left the range in which they are accurate.
        factor = equilibrating_factor::<T>(x.iter().map(|&x| magnitude(x)).fold(0.0, f64::max));
        x.iter_mut().for_each(|x| *x *= real(factor));
        below = dot(simd, &x[1..], &x[1..]).parts().0;
    }

    let (re, im) = x[0].parts();
    x[0] = T::one();
    if below == 0.0 && im == 0.0 {
        x[1..].fill(T::zero());
        return (T::zero(), real(re / factor));
    }
    let beta = -(re * re + im * im + below).sqrt().copysign(re);
    // 1 / (x₀ - beta) = -1 / (beta tau), and 1 <= |tau| <= 2 keeps this quotient in range.
    let tau_re = 1.0 - re / beta;
    let tau_im = -im / beta;
    let divisor = -beta * (tau_re * tau_re + tau_im * tau_im);
    let inverse = T::from_parts(tau_re / divisor, -tau_im / divisor);
    for x in &mut x[1..] {
        *x *= inverse;
    }
    (T::from_parts(tau_re, tau_im), real(beta / factor))
}
