//! stebz: eigenvalues by bisection on Sturm counts (Barth, Martin and Wilkinson, Numer. Math. 9, 1967).
//!
//! A computed count is exact for a matrix whose elements are each perturbed by a few rounding errors. Bisection
//! therefore continues to the last digit of each eigenvalue, however small it is, down to 10⁻²⁹⁰ times the norm.

use std::array::from_fn;
use std::ops::Range;

use super::{Tridiagonal, tabulate};
use crate::context::Context;
use crate::scalar::order::sort_ascending;
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, epsilon};

/// The number of eigenvalues that are bisected at once. They fill enough SIMD vectors to hide the latency of a
/// division.
const BATCH: usize = 24;

/// A pivot is at least this far from zero, so that no quotient overflows.
const LEAST_PIVOT: f64 = 1e-290;

/// A bracket narrower than this is halved at the midpoint of its ends' bit patterns, which finds the exponent as fast
/// as the digits.
const NARROW: f64 = 1e-3;

/// Eigenvalues above this fraction of the norm are not refined. An error of one rounding of the norm costs them at most
/// one digit.
const LARGE: f64 = 0.125;

/// The expected bound on the error of a guess, in units of epsilon times the norm.
const GUESS_ROUNDINGS: f64 = 8.0;

/// Returns the eigenvalues with the `wanted` indices, in ascending order and to the precision of `T`. Collective.
pub(in crate::algorithms) fn bisect<T: Scalar>(ctx: &Context, t: &Tridiagonal, wanted: Range<usize>) -> Vec<f64> {
    Search::new::<T>(t).run(ctx, wanted, &[])
}

/// Refines the small eigenvalues in `values` to the relative accuracy of `T`. On entry, `values` holds the ascending
/// eigenvalues from index `first` on, with errors that are small relative to the norm. Collective.
pub(super) fn refine<T: Scalar>(ctx: &Context, t: &Tridiagonal, first: usize, values: &mut [f64]) {
    let search = Search::new::<T>(t);
    let large = LARGE * search.bound / search.factor;
    let small = values.partition_point(|&value| value <= -large)..values.partition_point(|&value| value < large);
    if !small.is_empty() {
        let refined = search.run(ctx, first + small.start..first + small.end, &values[small.clone()]);
        values[small].copy_from_slice(&refined);
        // Only eigenvalues that are equal to within rounding can have changed order.
        sort_ascending(values);
    }
}

struct Search {
    /// The matrix times `factor`.
    t: Tridiagonal,
    factor: f64,
    /// A strict upper bound on the magnitude of the eigenvalues of `t`.
    bound: f64,
    epsilon: f64,
}

impl Search {
    fn new<T: Scalar>(t: &Tridiagonal) -> Self {
        let (t, factor) = t.equilibrated();
        let gershgorin = (0..t.diagonal.len()).map(|i| t.row_sum(i)).fold(LEAST_PIVOT, f64::max);
        Self { t, factor, bound: gershgorin * (1.0 + 8.0 * f64::EPSILON), epsilon: epsilon::<T>() }
    }

    /// Returns the eigenvalues with the `wanted` indices. `guesses` is empty, or has a guess for each. Collective.
    fn run(&self, ctx: &Context, wanted: Range<usize>, guesses: &[f64]) -> Vec<f64> {
        let steps = if guesses.is_empty() { 3 - self.epsilon.log2() as i32 } else { 12 };
        let divisions = self.t.diagonal.len() * BATCH * steps as usize;
        let batches = tabulate(ctx, wanted.len().div_ceil(BATCH), divisions, |batch| {
            // The last batch is padded by repeating the last index.
            let places: [usize; BATCH] = from_fn(|k| (batch * BATCH + k).min(wanted.len() - 1));
            let guesses = (!guesses.is_empty()).then(|| places.map(|place| guesses[place] * self.factor));
            self.find(places.map(|place| wanted.start + place), guesses)
        });
        batches.as_flattened()[..wanted.len()].iter().map(|value| value / self.factor).collect()
    }

    /// Bisects for the eigenvalues with these `indices`. A wrong guess costs time, but does not affect the accuracy.
    fn find(&self, indices: [usize; BATCH], guesses: Option<[f64; BATCH]>) -> [f64; BATCH] {
        let mut brackets = [Bracket { above: -self.bound, up_to: self.bound }; BATCH];
        let probe = |brackets: &mut [Bracket; BATCH], shifts: [f64; BATCH]| {
            let counts = dispatch!(|_simd| count_below(&self.t, shifts));
            (0..BATCH).for_each(|k| brackets[k].cut(shifts[k], counts[k] > indices[k] as f64));
        };
        if let Some(guesses) = guesses {
            let error = GUESS_ROUNDINGS * self.epsilon * self.bound;
            probe(&mut brackets, guesses.map(|guess| guess - error));
            probe(&mut brackets, guesses.map(|guess| guess + error));
        }
        // A bracket has converged once it holds at most this many doubles, which span a quarter of the wanted
        // precision's epsilon.
        let tight = ((0.25 * self.epsilon / f64::EPSILON) as u64).max(1);
        while brackets.iter().any(|bracket| bracket.doubles() > tight) {
            let middles =
                brackets.map(|bracket| if bracket.doubles() > tight { bracket.middle() } else { bracket.up_to });
            probe(&mut brackets, middles);
        }
        brackets.map(|Bracket { up_to, .. }| if up_to.abs() <= 2.0 * LEAST_PIVOT { 0.0 } else { up_to })
    }
}

/// The interval (`above`, `up_to`], which contains an eigenvalue.
#[derive(Clone, Copy)]
struct Bracket {
    above: f64,
    up_to: f64,
}

impl Bracket {
    /// Narrows the bracket, given whether the eigenvalue is at or below `shift`.
    fn cut(&mut self, shift: f64, is_below: bool) {
        if is_below { self.up_to = self.up_to.min(shift) } else { self.above = self.above.max(shift).min(self.up_to) }
    }

    /// Returns the number of `f64` values in the bracket.
    fn doubles(&self) -> u64 {
        ordinal(self.up_to).abs_diff(ordinal(self.above))
    }

    fn middle(&self) -> f64 {
        if self.up_to - self.above > NARROW {
            return self.above.midpoint(self.up_to);
        }
        let middle = ordinal(self.above).midpoint(ordinal(self.up_to));
        f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
    }
}

/// Returns the signed position of `x` in the ordered sequence of all doubles, where zero has position 0.
fn ordinal(x: f64) -> i64 {
    let size = x.abs().to_bits() as i64;
    if x < 0.0 { -size } else { size }
}

impl Tridiagonal {
    /// The indices of the eigenvalues in (`above`, `up_to`].
    pub fn indices_between(&self, above: f64, up_to: f64) -> Range<usize> {
        let (t, factor) = self.equilibrated();
        let counts = count_below(&t, [above * factor, up_to * factor]);
        counts[0] as usize..counts[0].max(counts[1]) as usize
    }
}

/// Returns the number of eigenvalues at or below each shift, which is the number of negative pivots of the shifted
/// matrix. No element is squared, which avoids underflow.
#[inline(always)]
fn count_below<const N: usize>(t: &Tridiagonal, shifts: [f64; N]) -> [f64; N] {
    let (mut pivots, mut counts) = ([1.0; N], [0.0; N]);
    for (i, d) in t.diagonal.iter().enumerate() {
        let e = if i == 0 { 0.0 } else { t.off_diagonal[i - 1] };
        for k in 0..N {
            let pivot: f64 = (d - shifts[k]) - e * (e / pivots[k]);
            pivots[k] = if pivot.abs() < LEAST_PIVOT { -LEAST_PIVOT } else { pivot };
            counts[k] += if pivots[k] < 0.0 { 1.0 } else { 0.0 };
        }
    }
    counts
}
