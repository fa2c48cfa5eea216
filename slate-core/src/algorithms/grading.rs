//! Detects graded matrices, whose rows or columns grow or shrink in magnitude from one end to the other.
//!
//! A Householder reflector mixes all rows that are not yet reduced, and leaves the rounding errors of the largest row
//! in every one of them. So a reduction preserves the small eigenvalues or singular values of a graded matrix only if
//! it starts at the large end.

/// Sizes within this factor of each other count as equal. The rows of a random matrix stay within it.
const ALIKE: f64 = 4.0;

/// The largest factor by which a size may go against the trend, in a sequence that still counts as graded.
const NOISE: f64 = 100.0;

/// An end of a matrix's diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum End {
    First,
    Last,
}

/// A summary of a sequence of row or column sizes. Zero sizes are ignored, since they lose no accuracy in any order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grading {
    pub largest: f64,
    /// The greatest ratio of a size to an earlier one.
    rise: f64,
    /// The greatest ratio of a size to a later one.
    fall: f64,
}

impl Grading {
    /// Summarizes `sizes`. NaN counts as infinite.
    pub fn of(sizes: &[f64]) -> Self {
        let mut grading = Self { largest: 0.0, rise: 1.0, fall: 1.0 };
        let mut least = f64::INFINITY;
        for size in sizes.iter().map(|size| size.min(f64::INFINITY)).filter(|&size| size > 0.0) {
            least = least.min(size);
            grading.largest = grading.largest.max(size);
            grading.rise = grading.rise.max(size / least);
            grading.fall = grading.fall.max(grading.largest / size);
        }
        grading
    }

    /// Returns the ratio of the largest size to the smallest.
    pub fn spread(&self) -> f64 {
        self.rise.max(self.fall)
    }

    /// Returns the end at which a reduction should start.
    ///
    /// The first end is preferred if it loses no accuracy, because it needs no reversal of the matrix. The next choice
    /// is an end from which the sizes clearly decrease. Otherwise the result is `usual`, so that the accuracy is no
    /// worse than callers are used to.
    pub fn start(&self, usual: End) -> End {
        let is_clear_trend = |with: f64, against: f64| against <= NOISE.min(with.sqrt());
        if self.rise <= ALIKE || is_clear_trend(self.fall, self.rise) {
            End::First
        } else if is_clear_trend(self.rise, self.fall) {
            End::Last
        } else {
            usual
        }
    }

    /// Returns the smallest magnitude that still matters in a Hermitian matrix whose rows have these sizes, or infinity
    /// if the matrix is not graded.
    ///
    /// Row i of `D M D` has the size `dᵢ max d`, and the eigenvalues go down to `min d²`.
    pub fn floor(&self) -> f64 {
        if self.spread() <= ALIKE { f64::INFINITY } else { self.largest / self.spread() / self.spread() }
    }
}

#[cfg(test)]
mod tests {
    use super::End::{First, Last};
    use super::*;

    #[test]
    fn a_reduction_starts_at_the_large_end_if_there_is_one() {
        let starts = |sizes: &[f64]| [First, Last].map(|usual| Grading::of(sizes).start(usual));
        assert_eq!(starts(&[1.0, 0.0, 2.0, 3.0]), [First, First]);
        assert_eq!(starts(&[1e8, 1e3, 1e4, 1.0, 0.0]), [First, First]);
        assert_eq!(starts(&[0.0, 1.0, 1e4, 1e3, 1e8]), [Last, Last]);
        assert_eq!(starts(&[1e20, 1.0, 1e4, 1e8]), [First, Last]);
        assert_eq!(starts(&[]), [First, First]);
    }
}
