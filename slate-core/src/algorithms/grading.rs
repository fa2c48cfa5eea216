//! How the sizes of a matrix's rows, or of its columns, change along it.
//!
//! A reflector mixes the rows that are still to come, and leaves the rounding errors of the largest in all. So a reduction
//! keeps the small eigenvalues or singular values of a graded matrix only if it starts at the large end.

/// Sizes within this factor of each other count as alike. Those of a random matrix's rows are.
const ALIKE: f64 = 4.0;

/// The most that chance may add to a later size where the sizes fall.
const NOISE: f64 = 100.0;

/// An end of a matrix's diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum End {
    First,
    Last,
}

/// What the sizes show. Zeros do not count: no order loses anything of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grading {
    pub largest: f64,
    /// The greatest ratio of a size to an earlier one.
    rise: f64,
    /// The greatest ratio of a size to a later one.
    fall: f64,
}

impl Grading {
    /// NaN counts as infinite.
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

    /// The ratio of the largest size to the least.
    pub fn spread(&self) -> f64 {
        self.rise.max(self.fall)
    }

    /// Where a reduction should start: at the first end if that loses nothing, since it costs nothing; else at an end
    /// from which the sizes plainly fall; and else at the `usual` one, so as to be no worse than what callers know.
    pub fn start(&self, usual: End) -> End {
        let is_plain = |with: f64, against: f64| against <= NOISE.min(with.sqrt());
        if self.rise <= ALIKE || is_plain(self.fall, self.rise) {
            End::First
        } else if is_plain(self.rise, self.fall) {
            End::Last
        } else {
            usual
        }
    }

    /// The least size that still matters in a Hermitian matrix whose rows have these sizes. It is infinite if they are alike.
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
