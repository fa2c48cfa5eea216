//! stebz: eigenvalues alone, by bisection on Sturm counts (Barth, Martin and Wilkinson, Numer. Math. 9, 1967).

use std::array::from_fn;
use std::ops::Range;

use super::{Tridiagonal, tabulate};
use crate::context::Context;
use crate::layout::Span;
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, epsilon};

/// Eigenvalues sought at once: enough vectors to hide the latency of a division.
const TOGETHER: usize = 16;

/// A pivot is at least this far from zero, so that no quotient overflows.
const LEAST_PIVOT: f64 = 1e-290;

/// The `wanted` eigenvalues, in ascending order, to the precision of `T`. Collective.
pub(in crate::algorithms::eig) fn bisect<T: Scalar>(ctx: &Context, t: &Tridiagonal, wanted: Range<usize>) -> Vec<f64> {
    let (t, factor) = t.equilibrated();
    let n = t.diagonal.len();
    let couplings = t.couplings();

    // Gershgorin's discs hold all eigenvalues.
    let radius =
        |i: usize| t.off_diagonal[i.saturating_sub(1)..(i + 1).min(n - 1)].iter().map(|e| e.abs()).sum::<f64>();
    let lowest = (0..n).map(|i| t.diagonal[i] - radius(i)).fold(f64::INFINITY, f64::min);
    let highest = (0..n).map(|i| t.diagonal[i] + radius(i)).fold(f64::NEG_INFINITY, f64::max);
    let halvings = 3 - epsilon::<T>().log2() as i32;

    let batches =
        tabulate(ctx, Span::All, wanted.len().div_ceil(TOGETHER), n * TOGETHER * halvings as usize, |batch| {
            let (mut low, mut high) = ([lowest; TOGETHER], [highest; TOGETHER]);
            for _ in 0..halvings {
                let middle: [f64; TOGETHER] = from_fn(|k| low[k].midpoint(high[k]));
                let counts = dispatch!(|_simd| count_below(&t.diagonal, &couplings, middle));
                for k in 0..TOGETHER {
                    let index = wanted.start + batch * TOGETHER + k;
                    *(if counts[k] > index as f64 { &mut high[k] } else { &mut low[k] }) = middle[k];
                }
            }
            from_fn::<f64, TOGETHER, _>(|k| low[k].midpoint(high[k]) / factor)
        });
    batches.as_flattened()[..wanted.len()].to_vec()
}

impl Tridiagonal {
    /// The indices of the eigenvalues in (`above`, `up_to`].
    pub fn indices_between(&self, above: f64, up_to: f64) -> Range<usize> {
        let (t, factor) = self.equilibrated();
        let counts = count_below(&t.diagonal, &t.couplings(), [above * factor, up_to * factor]);
        counts[0] as usize..counts[0].max(counts[1]) as usize
    }

    /// The square of the element before each one of the diagonal.
    fn couplings(&self) -> Vec<f64> {
        [0.0].iter().chain(&self.off_diagonal).map(|e| e * e).collect()
    }
}

/// How many eigenvalues lie at or below each shift: the negative pivots of the shifted matrix.
#[inline(always)]
fn count_below<const N: usize>(diagonal: &[f64], couplings: &[f64], shifts: [f64; N]) -> [f64; N] {
    let (mut pivots, mut counts) = ([1.0; N], [0.0; N]);
    for (d, coupling) in diagonal.iter().zip(couplings) {
        for k in 0..N {
            let pivot: f64 = (d - shifts[k]) - coupling / pivots[k];
            pivots[k] = if pivot.abs() < LEAST_PIVOT { -LEAST_PIVOT } else { pivot };
            counts[k] += if pivots[k] < 0.0 { 1.0 } else { 0.0 };
        }
    }
    counts
}
