//! Elementary reflectors, in LAPACK's convention.

use pulp::Simd;

use super::columns::dot;
use crate::scalar::{Scalar, epsilon, equilibrating_factor, least_normal, magnitude, real};

/// A reflector `H = I - tau v vᴴ` for which `Hᴴ x = beta e₁`. The first element of v is 1, and the others are `factor`
/// times the corresponding elements of x.
pub(crate) struct Householder<T> {
    pub tau: T,
    pub beta: f64,
    pub factor: T,
}

impl<T: Scalar> Householder<T> {
    /// Computes the reflector for a vector x whose first element is `re + i im`. `below` is the sum of the squared
    /// magnitudes of the other elements.
    #[inline(always)]
    pub fn new(re: f64, im: f64, below: f64) -> Self {
        if below == 0.0 && im == 0.0 {
            return Self { tau: T::zero(), beta: re, factor: T::zero() };
        }
        let beta = -(re * re + im * im + below).sqrt().copysign(re);
        // 1 / (x₀ - beta) = -1 / (beta tau), and 1 <= |tau| <= 2 keeps this quotient in range.
        let tau_re = 1.0 - re / beta;
        let tau_im = -im / beta;
        let divisor = -beta * (tau_re * tau_re + tau_im * tau_im);
        Self { tau: T::from_parts(tau_re, tau_im), beta, factor: T::from_parts(tau_re / divisor, -tau_im / divisor) }
    }

    /// Returns whether a sum of `squares` is far enough from underflow and overflow to be accurate. If it is not, x
    /// must be scaled first.
    #[inline(always)]
    pub fn can_use(squares: f64) -> bool {
        (least_normal::<T>() / epsilon::<T>().powi(2)..1.0 / least_normal::<T>()).contains(&squares)
    }
}

/// Overwrites `x` with the v of its [reflector](Householder), and returns (`tau`, `beta`).
#[inline(always)]
pub(super) fn reflect<T: Scalar, S: Simd>(simd: S, x: &mut [T]) -> (T, T) {
    let mut below = dot(simd, &x[1..], &x[1..]).parts().0;
    let mut scale = 1.0;
    if !Householder::<T>::can_use(below + magnitude(x[0]).powi(2)) {
        scale = equilibrating_factor::<T>(x.iter().map(|&x| magnitude(x)).fold(0.0, f64::max));
        x.iter_mut().for_each(|x| *x *= real(scale));
        below = dot(simd, &x[1..], &x[1..]).parts().0;
    }

    let (re, im) = x[0].parts();
    let Householder { tau, beta, factor } = Householder::new(re, im, below);
    x[0] = T::one();
    for x in &mut x[1..] {
        *x *= factor;
    }
    (tau, real(beta / scale))
}
