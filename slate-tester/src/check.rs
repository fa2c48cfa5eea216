//! Checks an equation between matrix products by applying both sides to a random vector (Freivalds, 1977). The check
//! works element by element in double precision, and calls none of the library's routines.

use crate::factor::Factor;
use crate::inputs::Input;
use crate::matrices::noise;
use crate::number::Number;

/// A scalar times a product of matrices.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    scalar: Number,
    factors: &'a [&'a Factor<'a>],
}

/// Returns the term that is the product of `factors`. An empty product is the identity.
pub fn product<'a>(factors: &'a [&'a Factor<'a>]) -> Term<'a> {
    scaled(Number::ONE, factors)
}

/// Returns the term that is `scalar` times the product of `factors`.
pub fn scaled<'a>(scalar: Number, factors: &'a [&'a Factor<'a>]) -> Term<'a> {
    Term { scalar, factors }
}

/// Estimates the norm of the difference between `left` and the sum of the terms in `right`. The result is relative to
/// the size of `right`: the sum, over its terms, of |scalar| times the product of the factors' Frobenius norms.
/// Collective.
pub fn mismatch(left: Term<'_>, right: &[Term<'_>]) -> f64 {
    let x = probe(right[0].factors.last().map_or(0, |factor| factor.shape.1));
    let apply = |Term { scalar, factors }: Term<'_>| {
        factors.iter().rfold(x.clone(), |x, factor| factor.times(&x)).into_iter().map(move |y| scalar * y)
    };
    let first = apply(left).collect::<Vec<_>>();
    let others = right.iter().map(|&term| apply(term));
    let sum =
        others.fold(vec![Number::ZERO; first.len()], |sum, term| sum.iter().zip(term).map(|(x, y)| x + y).collect());
    let size = |term: &Term<'_>| term.factors.iter().fold(term.scalar.norm(), |size, f| size * f.frobenius());
    relative(difference_norm(&first, &sum), right.iter().map(size).sum())
}

/// Returns the [`mismatch`] between the product `left` and a product of three factors, multiplied by √n. Two of the
/// three are nearly unitary, so the Frobenius norm of the second would otherwise loosen the test by √n. Collective.
pub fn mismatch_of_three(left: &[&Factor<'_>], right: [&Factor<'_>; 3]) -> f64 {
    mismatch(product(left), &[product(&right)]) * (right[0].shape.0 as f64).sqrt()
}

/// Returns the backward error of a solution of `A X = B`. Collective.
pub fn solution_error(a: &Input, x: &Factor<'_>, b: &Factor<'_>) -> f64 {
    mismatch(product(&[b]), &[product(&[&a.into(), x])])
}

/// Returns the random test vector x. Its elements have modulus 1, so `‖A x‖₂` is about the Frobenius norm of A.
pub fn probe(len: usize) -> Vec<Number> {
    (0..len).map(|j| Number::from_polar(1.0, 3.0 * noise(3, j, 0).re)).collect()
}

/// Returns `‖x - y‖₂`.
pub fn difference_norm(x: &[Number], y: &[Number]) -> f64 {
    x.iter().zip(y).map(|(x, y)| (x - y).norm_sqr()).sum::<f64>().sqrt()
}

/// Returns `error / scale`, or 0 if the error is 0, even when the scale is 0.
pub fn relative(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / scale }
}

/// Returns the maximum of nonnegative values, or NaN if any of them is NaN.
pub fn greatest(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().fold(0.0, |most, size| if size > most || size.is_nan() { size } else { most })
}

#[cfg(test)]
mod tests {
    use slate::{Diag, Grid, Matrix, Uplo};

    use super::*;
    use crate::form::{Form, Structure};

    #[test]
    fn a_wrong_element_a_nan_and_a_write_to_the_other_triangle_are_all_seen() {
        slate_testkit::on_ranks(&[2], || {
            let grid = Grid::world().unwrap();
            let form = Form { structure: Structure::Triangular, uplo: Uplo::Lower, diag: Diag::NonUnit };
            let identity_but = |at: (usize, usize), value: f64| {
                let usual = |i: usize, j: usize| if i < j { f64::NAN } else { f64::from(i == j) };
                let a =
                    Matrix::from_fn(&grid, (99, 99), |i, j| if (i, j) == at { value } else { usual(i, j) }).unwrap();
                mismatch(product(&[]), &[product(&[&Factor::found(&a, form)])])
            };
            assert_eq!(identity_but((90, 70), 0.0), 0.0);
            assert!(identity_but((90, 70), 1e-12) > 10.0 * f64::EPSILON);
            assert!(identity_but((90, 70), f64::NAN).is_nan() && identity_but((70, 90), 0.0).is_nan());
        });
    }
}
