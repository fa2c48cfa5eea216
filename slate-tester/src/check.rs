//! Checks an equation between products of matrices on a random vector (Freivalds, 1977). It works element by element in
//! double precision, and calls no routine of the library's.

use crate::factor::Factor;
use crate::inputs::Input;
use crate::matrices::noise;
use crate::number::Number;

/// A number times a product of matrices.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    scalar: Number,
    factors: &'a [&'a Factor<'a>],
}

/// The product of no factors is the identity.
pub fn product<'a>(factors: &'a [&'a Factor<'a>]) -> Term<'a> {
    scaled(Number::ONE, factors)
}

/// `scalar` times the product.
pub fn scaled<'a>(scalar: Number, factors: &'a [&'a Factor<'a>]) -> Term<'a> {
    Term { scalar, factors }
}

/// How far `left` is from the sum of the terms on the `right`, relative to the products of their factors' Frobenius
/// norms. Collective.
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
    relative(gap(&first, &sum), right.iter().map(size).sum())
}

/// The mismatch of `left` and a product of three. Two are nearly unitary, and the second's Frobenius norm would slacken
/// it by √n.
pub fn mismatch_of_three(left: &[&Factor<'_>], right: [&Factor<'_>; 3]) -> f64 {
    mismatch(product(left), &[product(&right)]) * (right[0].shape.0 as f64).sqrt()
}

/// The backward error of a solution of `A X = B`. Collective.
pub fn solution_error(a: &Input, x: &Factor<'_>, b: &Factor<'_>) -> f64 {
    mismatch(product(&[b]), &[product(&[&a.into(), x])])
}

/// The random vector. Its elements have modulus 1, so a product with it is about as long as the Frobenius norm.
pub fn probe(len: usize) -> Vec<Number> {
    (0..len).map(|j| Number::from_polar(1.0, 3.0 * noise(3, j, 0).re)).collect()
}

/// The 2-norm of the difference.
pub fn gap(x: &[Number], y: &[Number]) -> f64 {
    x.iter().zip(y).map(|(x, y)| (x - y).norm_sqr()).sum::<f64>().sqrt()
}

/// `error / scale`, where no error at all is fine at any scale.
pub fn relative(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / scale }
}

/// The greatest of some sizes, or NaN if one is.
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
