//! bdsqr: the QR iteration on a real upper bidiagonal matrix (Demmel and Kahan, SIAM J. Sci. Stat. Comput. 11, 1990).
//!
//! A sweep with no shift subtracts nothing, and so changes each singular value by a few roundings of its own size. A shift is taken
//! only in a block that is so well conditioned that it does no harm. The vectors are accurate to rounding over the relative gaps.

use std::ops::Range;

use crate::device::Rotation;
use crate::scalar::hypot;

/// An element off the diagonal is dropped if that changes no value by more than this many roundings of its own size.
const NEGLIGIBLE: f64 = 10.0;

/// The rotations of one factor that are allowed, over the square of the order. One or two are usual.
const PATIENCE: usize = 30;

pub(super) struct Bdsqr {
    d: Vec<f64>,
    e: Vec<f64>,
    /// What each row and column of the matrix stands for.
    lines: Vec<Line>,
    /// The rows from here on are finished.
    end: usize,
    /// Where the block starts that was last turned the right way round.
    oriented_from: usize,
    tolerance: f64,
    steps_left: usize,
    /// The rotations of the columns of U and of V that have not been taken yet.
    rotations: [Vec<Rotation>; 2],
}

/// A sweep must run from a block's large end, and all sweeps run downwards. So a block may be reversed and transposed.
#[derive(Clone, Copy)]
struct Line {
    /// Its column in U and in V.
    column: usize,
    /// Whether the rows of its block belong to V, and the columns to U.
    is_transposed: bool,
}

/// `(c, s, r)` with `c f + s g = r` and `c g - s f = 0`.
fn givens(f: f64, g: f64) -> (f64, f64, f64) {
    // The quotients of subnormal numbers by their rounded length would not make a rotation.
    let larger = f.abs().max(g.abs());
    if larger == 0.0 {
        return (1.0, 0.0, 0.0);
    }
    let [f, g] = [f / larger, g / larger];
    let length = (f * f + g * g).sqrt();
    (f / length, g / length, length * larger)
}

impl Bdsqr {
    /// For the diagonal `d` and the superdiagonal `e`, whose largest element is near 1, and for results of precision `epsilon`.
    pub fn new(d: Vec<f64>, e: Vec<f64>, epsilon: f64) -> Self {
        let n = d.len();
        Self {
            d,
            e,
            lines: (0..n).map(|column| Line { column, is_transposed: false }).collect(),
            end: n,
            oriented_from: n,
            tolerance: NEGLIGIBLE * epsilon,
            steps_left: PATIENCE * n * n,
            rotations: Default::default(),
        }
    }

    /// The next rotations of U and of V: at least `count` of each until the iteration ends, and then none.
    pub fn next_rotations(&mut self, count: usize) -> [Vec<Rotation>; 2] {
        while self.end > 1 && self.steps_left > 0 && self.rotations[0].len() < count {
            self.advance();
        }
        std::mem::take(&mut self.rotations)
    }

    /// The singular value of each column, with a sign, or `None` if the iteration has not converged.
    pub fn signed_values(&self) -> Option<Vec<f64>> {
        let mut values = vec![0.0; self.d.len()];
        self.lines.iter().zip(&self.d).for_each(|(line, &value)| values[line.column] = value);
        (self.end <= 1).then_some(values)
    }

    /// Splits the last unfinished block, or else sweeps it once.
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

    /// An estimate of a block's least singular value. If an element is negligible, it becomes zero instead.
    fn least_value_unless_split(&mut self, first: usize, last: usize) -> Option<f64> {
        if self.e[last - 1].abs() <= self.tolerance * self.d[last].abs() {
            self.e[last - 1] = 0.0;
            return None;
        }
        // The reciprocal of the 1-norm of a column of the inverse.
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

    /// The lesser singular value of the 2 x 2 block that ends in row `last`.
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
        // Each rotation folds the bulge into the element beside it.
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

    /// Notes the rotations of the rows, and of the columns, `i` and `i + 1`.
    fn record(&mut self, i: usize, of_rows: (f64, f64), of_columns: (f64, f64)) {
        let Line { column: x, is_transposed } = self.lines[i];
        let y = self.lines[i + 1].column;
        let of_u_and_v = if is_transposed { [of_columns, of_rows] } else { [of_rows, of_columns] };
        for (rotations, (c, s)) in self.rotations.iter_mut().zip(of_u_and_v) {
            rotations.push(Rotation { x, y, c, s });
        }
    }
}
