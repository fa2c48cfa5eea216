//! A matrix as a check sees it: a stream of this rank's elements, in double precision.

use std::rc::Rc;

use slate::{Diag, Matrix, Scalar, Uplo};
use slate_core::comm::Reduction;

use crate::form::{Form, Structure};
use crate::number::{NAN, Number, widen};
use crate::options::Trans;
use crate::world::{all_reduce, all_reduce_one};

/// It is shown elements, each with its row and column.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, usize, Number);

/// A matrix in a product, as the elements that each rank answers for. Zeros may be left out.
#[derive(Clone)]
pub struct Factor<'a> {
    pub shape: (usize, usize),
    each: Rc<dyn Fn(Visitor<'_>) + 'a>,
}

impl<'a> Factor<'a> {
    /// `each` shows a visitor this rank's elements.
    pub fn new(shape: (usize, usize), each: impl Fn(Visitor<'_>) + 'a) -> Self {
        Self { shape, each: Rc::new(each) }
    }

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
        Self::new(matrix.shape(), each)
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
        Self::new(shape, each)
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
        all_reduce_one(squares, Reduction::Sum).sqrt()
    }

    /// The product with a vector that every rank has. Collective.
    pub fn times(&self, x: &[Number]) -> Vec<Number> {
        let mut terms = vec![Number::ZERO; self.shape.0];
        self.for_each(&mut |i, j, element| terms[i] += element * x[j]);
        all_reduce(&terms, Reduction::Sum)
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
