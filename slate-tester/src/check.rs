//! Checks an equation between products of matrices on a random vector (Freivalds, 1977). It works element by element in
//! double precision, and calls no routine of the library's.

use std::rc::Rc;

use mpi::collective::SystemOperation;
use mpi::traits::Communicator;
use slate::{Diag, Matrix, Scalar, Uplo};

use crate::cli::Trans;
use crate::inputs::{Form, Input, NAN, Structure};
use crate::matrices::{Number, noise};
use crate::trial::{combined, widen};

/// It is shown elements, each with its row and column.
type Visitor<'a> = &'a mut dyn FnMut(usize, usize, Number);

/// A matrix, as the elements that each rank answers for. Zeros may be left out.
#[derive(Clone)]
pub struct Factor<'a> {
    pub shape: (usize, usize),
    each: Rc<dyn Fn(Visitor<'_>) + 'a>,
}

impl From<&Input> for Factor<'_> {
    fn from(input: &Input) -> Self {
        let (rows, cols) = input.shape;
        let input = input.clone();
        let world = slate::world();
        let own = (world.rank() as usize..cols).step_by(world.size() as usize);
        let each =
            move |visit: Visitor<'_>| own.clone().for_each(|j| (0..rows).for_each(|i| visit(i, j, input.at(i, j))));
        Self { shape: (rows, cols), each: Rc::new(each) }
    }
}

impl<'a> Factor<'a> {
    /// What a routine has left in `matrix`. It has NaN where the routine wrote what it must not.
    pub fn found<T: Scalar>(matrix: &'a Matrix<'_, T>, form: Form) -> Self {
        let each = move |visit: Visitor<'_>| {
            for_each_element(matrix, &mut |i, j, x| match form.structure {
                _ if !form.stores(i, j) => visit(i, j, if x.re.is_nan() { f64::from(i == j).into() } else { NAN }),
                Structure::Hermitian | Structure::Symmetric if i != j => {
                    visit(i, j, x);
                    visit(j, i, if form.structure == Structure::Hermitian { x.conj() } else { x });
                }
                _ => visit(i, j, x),
            })
        };
        Self { shape: matrix.shape(), each: Rc::new(each) }
    }

    /// The matrix of the given shape whose elements `change` makes of this one's. It may move them or leave them out.
    pub fn map(
        &self,
        shape: (usize, usize),
        change: impl Fn(usize, usize, Number) -> Option<(usize, usize, Number)> + 'a,
    ) -> Self {
        let old = self.clone();
        let each = move |visit: Visitor<'_>| {
            old.for_each(&mut |i, j, x| change(i, j, x).into_iter().for_each(|(i, j, x)| visit(i, j, x)))
        };
        Self { shape, each: Rc::new(each) }
    }

    pub fn under(&self, trans: Trans) -> Self {
        self.map(trans.turn(self.shape), move |i, j, x| {
            let (i, j) = trans.turn((i, j));
            Some((i, j, if trans == Trans::C { x.conj() } else { x }))
        })
    }

    /// Cut short, or extended with zeros.
    pub fn first_rows(&self, rows: usize) -> Self {
        self.map((rows, self.shape.1), move |i, j, x| (i < rows).then_some((i, j, x)))
    }

    /// One of two factors that share a matrix: the lower, m x k, or the upper, k x n, for k = min(m, n).
    pub fn trapezoid(&self, uplo: Uplo, diag: Diag) -> Self {
        let (m, n) = self.shape;
        let form = Form { structure: Structure::Triangular, uplo, diag };
        self.map(if uplo == Uplo::Lower { (m, m.min(n)) } else { (m.min(n), n) }, move |i, j, x| {
            if form.stores(i, j) { Some((i, j, x)) } else { (i == j).then_some((i, j, Number::ONE)) }
        })
    }

    pub fn for_each(&self, visit: Visitor<'_>) {
        (self.each)(visit);
    }

    /// Collective.
    pub fn frobenius(&self) -> f64 {
        let mut squares = 0.0;
        self.for_each(&mut |_, _, x| squares += x.norm_sqr());
        combined(&[squares], SystemOperation::sum())[0].sqrt()
    }

    /// The product with a vector that every rank has. Collective.
    pub fn times(&self, x: &[Number]) -> Vec<Number> {
        let mut terms = vec![Number::ZERO; self.shape.0];
        self.for_each(&mut |i, j, element| terms[i] += element * x[j]);
        combined(&terms, SystemOperation::sum())
    }
}

/// Shows `visit` each of this rank's elements.
pub fn for_each_element<T: Scalar>(matrix: &Matrix<'_, T>, visit: Visitor<'_>) {
    for (i, j) in (0..matrix.tiles().1).flat_map(|j| (0..matrix.tiles().0).map(move |i| (i, j))) {
        let (Some(tile), (rows, cols)) =
            matrix.tile(i, j).ok().zip(matrix.tile_ranges(i, j).ok()).expect("it has the tile")
        else {
            continue;
        };
        tile.t().indexed_iter().for_each(|((col, row), &x)| visit(rows.start + row, cols.start + col, widen(x)));
    }
}

/// A number times a product of matrices. An empty product is the identity.
pub type Term<'a> = (Number, &'a [&'a Factor<'a>]);

/// How far `left` is from the sum of the terms on the `right`, relative to the products of their factors' Frobenius
/// norms. Collective.
pub fn mismatch(left: Term<'_>, right: &[Term<'_>]) -> f64 {
    let x = probe(right[0].1.last().map_or(0, |factor| factor.shape.1));
    let apply = |(scalar, factors): Term<'_>| {
        factors.iter().rfold(x.clone(), |x, factor| factor.times(&x)).into_iter().map(move |y| scalar * y)
    };
    let first = apply(left).collect::<Vec<_>>();
    let others = right.iter().map(|&term| apply(term));
    let sum =
        others.fold(vec![Number::ZERO; first.len()], |sum, term| sum.iter().zip(term).map(|(x, y)| x + y).collect());
    let size = |&(scalar, factors): &Term<'_>| factors.iter().fold(scalar.norm(), |size, f| size * f.frobenius());
    relative(gap(&first, &sum), right.iter().map(size).sum())
}

/// The mismatch of `left` and a product of three. Two are nearly unitary, and the second's Frobenius norm would slacken
/// it by √n.
pub fn mismatch_of_three(left: &[&Factor<'_>], right: [&Factor<'_>; 3]) -> f64 {
    mismatch((Number::ONE, left), &[(Number::ONE, &right)]) * (right[0].shape.0 as f64).sqrt()
}

/// The backward error of a solution of `A X = B`. Collective.
pub fn solution_error(a: &Input, x: &Factor<'_>, b: &Factor<'_>) -> f64 {
    mismatch((Number::ONE, &[b]), &[(Number::ONE, &[&a.into(), x])])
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
    use slate::Grid;

    use super::*;

    #[test]
    fn a_wrong_element_a_nan_and_a_write_to_the_other_triangle_are_all_seen() {
        slate_testkit::on_ranks(&[2], || {
            let grid = Grid::world().unwrap();
            let one = Number::ONE;
            let form = Form { structure: Structure::Triangular, uplo: Uplo::Lower, diag: Diag::NonUnit };
            let identity_but = |at: (usize, usize), value: f64| {
                let usual = |i: usize, j: usize| if i < j { f64::NAN } else { f64::from(i == j) };
                let a =
                    Matrix::from_fn(&grid, (99, 99), |i, j| if (i, j) == at { value } else { usual(i, j) }).unwrap();
                mismatch((one, &[]), &[(one, &[&Factor::found(&a, form)])])
            };
            assert_eq!(identity_but((90, 70), 0.0), 0.0);
            assert!(identity_but((90, 70), 1e-12) > 10.0 * f64::EPSILON);
            assert!(identity_but((90, 70), f64::NAN).is_nan() && identity_but((70, 90), 0.0).is_nan());
        });
    }
}
