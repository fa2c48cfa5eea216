//! stebz: eigenvalues by bisection on Sturm counts (Barth, Martin and Wilkinson, Numer. Math. 9, 1967).
//!
//! A count is exact for a matrix whose elements are changed by a few roundings each. So bisection goes on to the last
//! digit of each value, however small: as far down as 10⁻²⁹⁰ times the norm.

use std::array::from_fn;
use std::ops::Range;

use super::{Tridiagonal, tabulate};
use crate::context::Context;
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, epsilon};

/// Eigenvalues sought at once: enough vectors to hide the latency of a division.
const TOGETHER: usize = 24;

/// A pivot is at least this far from zero, so that no quotient overflows.
const LEAST_PIVOT: f64 = 1e-290;

/// A bracket under this width is halved by its bit patterns, which finds an exponent as fast as the digits.
const NARROW: f64 = 1e-3;

/// A value over this share of the norm has all but a digit right if its error is a rounding of the norm.
const LARGE: f64 = 0.125;

/// A guess is likely to be off by fewer roundings of the norm than this.
const GUESS_ROUNDINGS: f64 = 8.0;

/// The `wanted` eigenvalues, in ascending order, to the precision of `T`. Collective.
pub(in crate::algorithms::eig) fn bisect<T: Scalar>(ctx: &Context, t: &Tridiagonal, wanted: Range<usize>) -> Vec<f64> {
    Search::new::<T>(t).run(ctx, wanted, &[])
}

/// Gives the small ones of some ascending `values`, which start at index `first` and are accurate in norm, the relative
/// accuracy of `T`. Collective.
pub(super) fn refine<T: Scalar>(ctx: &Context, t: &Tridiagonal, first: usize, values: &mut [f64]) {
    let search = Search::new::<T>(t);
    let large = LARGE * search.bound / search.factor;
    let small = values.partition_point(|&value| value <= -large)..values.partition_point(|&value| value < large);
    if !small.is_empty() {
        let refined = search.run(ctx, first + small.start..first + small.end, &values[small.clone()]);
        values[small].copy_from_slice(&refined);
        // Only values that are equal to rounding can have changed places.
        values.sort_by(f64::total_cmp);
    }
}

struct Search {
    /// The matrix times `factor`.
    t: Tridiagonal,
    factor: f64,
    /// No eigenvalue is as large as this in size.
    bound: f64,
    epsilon: f64,
}

impl Search {
    fn new<T: Scalar>(t: &Tridiagonal) -> Self {
        let (t, factor) = t.equilibrated();
        let gershgorin = (0..t.diagonal.len()).map(|i| t.row_sum(i)).fold(LEAST_PIVOT, f64::max);
        Self { t, factor, bound: gershgorin * (1.0 + 8.0 * f64::EPSILON), epsilon: epsilon::<T>() }
    }

    /// The `wanted` values. There is a guess for each, or for none. Collective.
    fn run(&self, ctx: &Context, wanted: Range<usize>, guesses: &[f64]) -> Vec<f64> {
        let steps = if guesses.is_empty() { 3 - self.epsilon.log2() as i32 } else { 12 };
        let divisions = self.t.diagonal.len() * TOGETHER * steps as usize;
        let batches = tabulate(ctx, wanted.len().div_ceil(TOGETHER), divisions, |batch| {
            // The last batch is filled up with the last value.
            let places: [usize; TOGETHER] = from_fn(|k| (batch * TOGETHER + k).min(wanted.len() - 1));
            let guesses = (!guesses.is_empty()).then(|| places.map(|place| guesses[place] * self.factor));
            self.find(places.map(|place| wanted.start + place), guesses)
        });
        batches.as_flattened()[..wanted.len()].iter().map(|value| value / self.factor).collect()
    }

    /// A wrong guess only costs time.
    fn find(&self, indices: [usize; TOGETHER], guesses: Option<[f64; TOGETHER]>) -> [f64; TOGETHER] {
        let mut brackets = [Bracket { above: -self.bound, up_to: self.bound }; TOGETHER];
        let probe = |brackets: &mut [Bracket; TOGETHER], shifts: [f64; TOGETHER]| {
            let counts = dispatch!(|_simd| count_below(&self.t, shifts));
            (0..TOGETHER).for_each(|k| brackets[k].cut(shifts[k], counts[k] > indices[k] as f64));
        };
        if let Some(guesses) = guesses {
            let error = GUESS_ROUNDINGS * self.epsilon * self.bound;
            probe(&mut brackets, guesses.map(|guess| guess - error));
            probe(&mut brackets, guesses.map(|guess| guess + error));
        }
        // The doubles that make a quarter of a rounding of the wanted precision.
        let tight = ((0.25 * self.epsilon / f64::EPSILON) as u64).max(1);
        while brackets.iter().any(|bracket| bracket.doubles() > tight) {
            let middles =
                brackets.map(|bracket| if bracket.doubles() > tight { bracket.middle() } else { bracket.up_to });
            probe(&mut brackets, middles);
        }
        brackets.map(|Bracket { up_to, .. }| if up_to.abs() <= 2.0 * LEAST_PIVOT { 0.0 } else { up_to })
    }
}

/// Where an eigenvalue is.
#[derive(Clone, Copy)]
struct Bracket {
    above: f64,
    up_to: f64,
}

impl Bracket {
    /// Takes note of whether the value is at or below `shift`.
    fn cut(&mut self, shift: f64, is_below: bool) {
        if is_below { self.up_to = self.up_to.min(shift) } else { self.above = self.above.max(shift).min(self.up_to) }
    }

    /// How many doubles it holds.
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

/// A double's place among them all, counted from zero.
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

/// How many eigenvalues lie at or below each shift: the negative pivots of the shifted matrix. No element is squared, so
/// none underflows.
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
