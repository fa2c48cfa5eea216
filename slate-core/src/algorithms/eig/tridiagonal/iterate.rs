//! Eigenvectors for known eigenvalues, by inverse iteration (Peters and Wilkinson, 1971), on one thread.

use super::Tridiagonal;
use crate::host::vectors::{axpy, dot};
use crate::scalar::scattered;

/// A cluster's shifts lie this many rounding errors above its values, so that equal values are amplified alike.
const OFFSET: f64 = 8.0;

/// Unit vectors for a `cluster` of ascending values, orthogonal to each other, or `None` if one of them has more than
/// rounding errors in its residual. `t` is equilibrated. The same `seed` gives the same vectors.
pub(super) fn vectors(t: &Tridiagonal, cluster: &[f64], seed: usize) -> Option<Vec<Vec<f64>>> {
    let (n, mut found) = (t.diagonal.len(), Vec::<Vec<f64>>::new());
    let (offset, iterations) = if cluster.len() > 1 { (OFFSET * f64::EPSILON, 3) } else { (0.0, 2) };
    for &value in cluster {
        let factors = Factors::new(t, value + offset);
        let mut x: Vec<f64> = (0..n).map(|i| scattered((seed + found.len()) * n + i) - 0.5).collect();
        for _ in 0..iterations {
            factors.solve(&mut x);
            found.iter().for_each(|other| axpy(-dot(other, &x), other, &mut x));
            let scale = 1.0 / dot(&x, &x).sqrt();
            x.iter_mut().for_each(|x| *x *= scale);
        }
        let is_good =
            (dot(&x, &x) - 1.0).abs() < 1e-9 && residual(t, value, &x) <= ((n as f64).sqrt() + 2.0) * f64::EPSILON;
        found.push(is_good.then_some(x)?);
    }
    Some(found)
}

/// The length of `(t - value) x`.
fn residual(t: &Tridiagonal, value: f64, x: &[f64]) -> f64 {
    let mut y: Vec<f64> = t.diagonal.iter().zip(x).map(|(d, x)| (d - value) * x).collect();
    y.iter_mut().zip(&t.off_diagonal).zip(&x[1..]).for_each(|((y, e), x)| *y += e * x);
    y[1..].iter_mut().zip(&t.off_diagonal).zip(x).for_each(|((y, e), x)| *y += e * x);
    dot(&y, &y).sqrt()
}

/// A step of Gaussian elimination with partial pivoting, on a row and the next.
#[derive(Clone, Copy)]
struct Step {
    swaps: bool,
    multiplier: f64,
    /// The pivot's reciprocal, and the two elements to its right over the pivot.
    inverse: f64,
    right: [f64; 2],
}

struct Factors(Vec<Step>);

impl Factors {
    /// Those of `t - shift`. A pivot that is lost in rounding errors is taken to be one of them.
    fn new(t: &Tridiagonal, shift: f64) -> Self {
        let (e, least) = (|i: usize| t.off_diagonal.get(i).copied().unwrap_or(0.0), 0.25 * f64::EPSILON);
        let mut row = [t.diagonal[0] - shift, e(0), 0.0];
        let step = |i: usize| {
            let next = [e(i), t.diagonal.get(i + 1).map_or(0.0, |d| d - shift), e(i + 1)];
            let swaps = next[0].abs() > row[0].abs();
            let [pivots, other] = if swaps { [next, row] } else { [row, next] };
            let inverse = 1.0 / pivots[0].abs().max(least).copysign(pivots[0]);
            let multiplier = other[0] * inverse;
            row = [other[1] - multiplier * pivots[1], other[2] - multiplier * pivots[2], 0.0];
            Step { swaps, multiplier, inverse, right: [pivots[1] * inverse, pivots[2] * inverse] }
        };
        Self((0..t.diagonal.len()).map(step).collect())
    }

    fn solve(&self, x: &mut [f64]) {
        let mut carried = x[0];
        for (i, step) in self.0.iter().enumerate() {
            let next = x.get(i + 1).copied().unwrap_or(0.0);
            let [first, second] = if step.swaps { [next, carried] } else { [carried, next] };
            (x[i], carried) = (first * step.inverse, second - step.multiplier * first);
        }
        let mut below = [0.0; 2];
        for (x, step) in x.iter_mut().zip(&self.0).rev() {
            *x = *x - step.right[1] * below[1] - step.right[0] * below[0];
            below = [*x, below[0]];
        }
    }
}
