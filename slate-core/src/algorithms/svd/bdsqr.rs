//! bdsqr: the QR iteration on a real upper bidiagonal matrix (Demmel and Kahan, SIAM J. Sci. Stat. Comput. 11, 1990).
//!
//! A zero-shift sweep does no subtraction, so it changes each singular value by only a few ε relative to that value. A
//! shift is used only in a block that is so well conditioned that the shift costs no accuracy. The error of a vector is
//! about ε divided by its relative gap.

use std::ops::Range;

use crate::device::Rotation;
use crate::scalar::hypot;

/// An off-diagonal element is set to zero if that changes no singular value by more than this many ε, relative to the
/// value.
const NEGLIGIBLE: f64 = 10.0;

/// The iteration gives up after this many times n² rotations of each factor. It usually needs n² to 2n².
const MAX_ROTATIONS_OVER_N2: usize = 30;

/// The state of the QR iteration. It records the rotations of U and V for the caller to apply.
pub(super) struct Bdsqr {
    d: Vec<f64>,
    e: Vec<f64>,
    /// For each index of the bidiagonal matrix, the corresponding column of U and V.
    lines: Vec<Line>,
    /// The rows from this index on have converged.
    end: usize,
    /// The first index of the latest block that was oriented to have its large end first.
    oriented_from: usize,
    tolerance: f64,
    steps_left: usize,
    /// The rotations of the columns of U and of V that the caller has not yet fetched.
    rotations: [Vec<Rotation>; 2],
}

/// Maps an index of the bidiagonal matrix to U and V. A sweep must start at a block's large end, and all sweeps run
/// downwards, so a block may have been reversed and transposed.
#[derive(Clone, Copy)]
struct Line {
    /// The column of U and of V for this index.
    column: usize,
    /// Whether the block is transposed, so that its row rotations apply to V, and its column rotations to U.
    is_transposed: bool,
}

/// Returns the Givens rotation `(c, s, r)` with `c f + s g = r` and `c g - s f = 0`.
fn givens(f: f64, g: f64) -> (f64, f64, f64) {
    // Scale first. Subnormal numbers divided by their rounded length would not give `c² + s² = 1`.
    let larger = f.abs().max(g.abs());
    if larger == 0.0 {
        return (1.0, 0.0, 0.0);
    }
    let [f, g] = [f / larger, g / larger];
    let length = (f * f + g * g).sqrt();
    (f / length, g / length, length * larger)
}

impl Bdsqr {
    /// Starts the iteration for the diagonal `d` and the superdiagonal `e`, whose largest element must be near 1.
    /// `epsilon` is the precision wanted of the results.
    pub fn new(d: Vec<f64>, e: Vec<f64>, epsilon: f64) -> Self {
        let n = d.len();
        Self {
            d,
            e,
            lines: (0..n).map(|column| Line { column, is_transposed: false }).collect(),
            end: n,
            oriented_from: n,
            tolerance: NEGLIGIBLE * epsilon,
            steps_left: MAX_ROTATIONS_OVER_N2 * n * n,
            rotations: Default::default(),
        }
    }

    /// Continues the iteration, and returns the next rotations of U and of V. Each batch has at least `count`
    /// rotations, except the last. After the iteration has ended, the batches are empty.
    pub fn next_rotations(&mut self, count: usize) -> [Vec<Rotation>; 2] {
        while self.end > 1 && self.steps_left > 0 && self.rotations[0].len() < count {
            self.advance();
        }
        std::mem::take(&mut self.rotations)
    }

    /// Returns the signed singular value for each column of U and V, or `None` if the iteration has not converged.
    pub fn signed_values(&self) -> Option<Vec<f64>> {
        let mut values = vec![0.0; self.d.len()];
        self.lines.iter().zip(&self.d).for_each(|(line, &value)| values[line.column] = value);
        (self.end <= 1).then_some(values)
    }

    /// Splits the last unconverged block if possible, and otherwise does one sweep on it.
    fn advance(&mut self) {
        let last = self.end - 1;
        let first = (0..last).rfind(|&i| self.e[i].abs() < f64::MIN_POSITIVE).map_or(0, |i| i + 1);
        if first == last {
            self.end = last;
            return;
        }
        if self.end <= self.oriented_from {
            self.oriented_from = first;
            if self.d[first].abs() < self.d[last].abs() {
                self.reverse(first..self.end);
            }
        }
        let Some(least) = self.least_value_unless_split(first, last) else { return };
        let largest = self.d[first..=last].iter().chain(&self.e[first..last]).fold(0.0, |most, x| x.abs().max(most));
        let shift = self.least_value_of_corner(last);
        let may_shift = self.d.len() as f64 * self.tolerance * least > f64::EPSILON * largest;
        if may_shift && (shift / self.d[first]).powi(2) > f64::EPSILON {
            self.sweep_with_shift(first, last, shift);
        } else {
            self.sweep_without_shift(first, last);
        }
        self.steps_left = self.steps_left.saturating_sub(last - first);
    }

    fn reverse(&mut self, block: Range<usize>) {
        self.d[block.clone()].reverse();
        self.e[block.start..block.end - 1].reverse();
        self.lines[block.clone()].reverse();
        self.lines[block].iter_mut().for_each(|line| line.is_transposed = !line.is_transposed);
    }

    /// Estimates the smallest singular value of the block `first..=last`. If an off-diagonal element is negligible,
    /// sets it to zero and returns `None` instead.
    fn least_value_unless_split(&mut self, first: usize, last: usize) -> Option<f64> {
        if self.e[last - 1].abs() <= self.tolerance * self.d[last].abs() {
            self.e[last - 1] = 0.0;
            return None;
        }
        // `bound` is the reciprocal of the 1-norm of a column of the inverse.
        let mut bound = self.d[first].abs();
        let mut least = bound;
        for i in first..last {
            if self.e[i].abs() <= self.tolerance * bound {
                self.e[i] = 0.0;
                return None;
            }
            bound = self.d[i + 1].abs() * (bound / (bound + self.e[i].abs()));
            least = least.min(bound);
        }
        Some(least)
    }

    /// Returns the smaller singular value of the 2 x 2 block that ends in row `last`.
    fn least_value_of_corner(&self, last: usize) -> f64 {
        let [f, g, h] = [self.d[last - 1], self.e[last - 1], self.d[last]].map(f64::abs);
        let greater = 0.5 * (hypot(f + h, g) + hypot(f - h, g));
        f / greater * h
    }

    fn sweep_without_shift(&mut self, first: usize, last: usize) {
        let mut right = (1.0, 0.0);
        let mut left = (1.0, 0.0);
        for i in first..last {
            let (c, s, r) = givens(self.d[i] * right.0, self.e[i]);
            right = (c, s);
            if i > first {
                self.e[i - 1] = left.1 * r;
            }
            let (c, s, r) = givens(left.0 * r, self.d[i + 1] * right.1);
            left = (c, s);
            self.d[i] = r;
            self.record(i, left, right);
        }
        let corner = self.d[last] * right.0;
        self.e[last - 1] = corner * left.1;
        self.d[last] = corner * left.0;
    }

    fn sweep_with_shift(&mut self, first: usize, last: usize, shift: f64) {
        // Each rotation annihilates `bulge` against the adjacent element `kept`.
        let mut kept = (self.d[first].abs() - shift) * (self.d[first].signum() + shift / self.d[first]);
        let mut bulge = self.e[first];
        for i in first..last {
            let (c, s, r) = givens(kept, bulge);
            let right = (c, s);
            if i > first {
                self.e[i - 1] = r;
            }
            let diagonal = c * self.d[i] + s * self.e[i];
            let above = c * self.e[i] - s * self.d[i];
            let next = c * self.d[i + 1];

            let (c, s, r) = givens(diagonal, s * self.d[i + 1]);
            self.d[i] = r;
            self.d[i + 1] = c * next - s * above;
            kept = c * above + s * next;
            if i + 1 < last {
                bulge = s * self.e[i + 1];
                self.e[i + 1] *= c;
            }
            self.record(i, (c, s), right);
        }
        self.e[last - 1] = kept;
    }

    /// Records the rotation of rows `i` and `i + 1`, and the rotation of columns `i` and `i + 1`.
    fn record(&mut self, i: usize, of_rows: (f64, f64), of_columns: (f64, f64)) {
        let Line { column: x, is_transposed } = self.lines[i];
        let y = self.lines[i + 1].column;
        let of_u_and_v = if is_transposed { [of_columns, of_rows] } else { [of_rows, of_columns] };
        for (rotations, (c, s)) in self.rotations.iter_mut().zip(of_u_and_v) {
            rotations.push(Rotation { x, y, c, s });
        }
    }
}
