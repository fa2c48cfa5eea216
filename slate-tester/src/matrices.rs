//! Test matrices, as functions of (i, j), so that they are the same on every grid.

use clap::ValueEnum;

use crate::number::Number;
use crate::options::Type;

#[derive(Clone, Copy, ValueEnum)]
pub enum Family {
    /// Uniform in [-1, 1]
    #[value(alias = "rand")]
    Random,
    /// Dense, with five clusters of eigenvalues, each a few rounding errors wide
    Clustered,
    /// Random, with elements that decrease by 16 orders of magnitude along the diagonal
    Graded,
    RankOne,
    /// Tridiagonal, with eigenvalues in close pairs
    Wilkinson,
    /// Many copies of Wilkinson's matrix of order 21, weakly coupled
    GluedWilkinson,
    /// Diagonal, with elements in descending order
    Diagonal,
    /// Random, with elements that increase by 16 orders of magnitude along the diagonal
    GradedRising,
    /// The kernel exp(-20 ((i - j) / n)²), which is numerically singular
    Smooth,
    Hilbert,
    /// Powers of n points from 0 to 1
    Vandermonde,
    /// Random, except that the last tenth is an uncoupled diagonal block with elements of 10¹⁵
    Padded,
    /// Random, with rows scaled randomly over 16 orders of magnitude
    ScaledRows,
    /// Random, with columns scaled randomly over 16 orders of magnitude
    ScaledColumns,
}

/// Returns a pseudorandom number with real and imaginary parts in [-1, 1]. The result depends only on the arguments.
pub fn noise(seed: u64, i: usize, j: usize) -> Number {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word ^ 0x9e37_79b9_7f4a_7c15) * 0xd134_2543_de82_ef95;
        (product >> 64) as u64 ^ product as u64
    };
    let state = mix(mix(mix(seed, 0), i as u64), j as u64);
    let part = |salt: u64| mix(mix(state, salt), 0) as i64 as f64 / 2f64.powi(63);
    Number::new(part(1), part(2))
}

impl Family {
    /// Returns the element function of a matrix of order `n`. The elements are not yet rounded to `precision`. The
    /// lower triangle defines the family's Hermitian matrix.
    pub fn elements(self, n: usize, seed: u64, precision: Type) -> impl Fn(usize, usize) -> Number {
        let is_complex = precision.is_complex();
        let epsilon = precision.epsilon();
        let random = move |i: usize, j: usize| if is_complex { noise(seed, i, j) } else { noise(seed, i, j).re.into() };
        let value = move |i: usize| (i % 5) as f64 - 2.0 + 10.0 * epsilon * noise(seed, i, 1).re;
        let length: f64 = (0..n).map(|i| random(i, 0).norm_sqr()).sum();
        let mean = (0..n).map(|i| random(i, 0).norm_sqr() * value(i)).sum::<f64>() / length;
        // Right-hand sides may have more columns than n.
        let share = move |i: usize| (i as f64 / n as f64).min(1.0);
        let scale = move |i: usize| 1e-16f64.powf(noise(seed, i, 2).re.abs());
        move |i, j| {
            let tridiagonal = |on: f64, beside: f64| Number::from([on, beside, 0.0][i.abs_diff(j).min(2)]);
            let outer = || random(i, 0) * random(j, 0).conj();
            match self {
                Self::Random => random(i, j),
                // H D H, where H is the Householder reflector of the first random column.
                Self::Clustered => {
                    tridiagonal(value(i), 0.0) + outer() / length * (4.0 * mean - 2.0 * (value(i) + value(j)))
                }
                Self::Graded => random(i, j) * 1e-8f64.powf((i + j) as f64 / n as f64),
                Self::RankOne => outer(),
                Self::Wilkinson => tridiagonal((i as f64 - (n as f64 - 1.0) / 2.0).abs(), 1.0),
                Self::GluedWilkinson => {
                    tridiagonal((i % 21).abs_diff(10) as f64, if i / 21 == j / 21 { 1.0 } else { epsilon.sqrt() })
                }
                Self::Diagonal => tridiagonal(n.saturating_sub(i) as f64, 0.0),
                Self::GradedRising => random(i, j) * 1e-8f64.powf(2.0 - share(i) - share(j)),
                Self::Smooth => (-20.0 * (share(i) - share(j)).powi(2)).exp().into(),
                Self::Hilbert => (1.0 / (1 + i + j) as f64).into(),
                Self::Vandermonde => share(i).powf(j as f64).into(),
                Self::Padded if i.max(j) >= n - n / 10 => tridiagonal(1e15, 0.0),
                Self::Padded => random(i, j),
                Self::ScaledRows => random(i, j) * scale(i),
                Self::ScaledColumns => random(i, j) * scale(j),
            }
        }
    }
}
