//! The form in which the checks read a matrix: a stream of this rank's elements, in double precision.

use std::rc::Rc;

use slate::{Diag, Matrix, Scalar, Uplo};
use slate_core::comm::Reduction;

use crate::form::{Form, Structure};
use crate::number::{NAN, Number, widen};
use crate::options::Trans;
use crate::world::{all_reduce, all_reduce_one};

/// A callback that receives the row, column and value of each element.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, usize, Number);

/// One matrix of a product. Each rank enumerates its own share of the elements, and may omit zeros.
#[derive(Clone)]
pub struct Factor<'a> {
    pub shape: (usize, usize),
    each: Rc<dyn Fn(Visitor<'_>) + 'a>,
}

impl<'a> Factor<'a> {
    /// Makes a factor from `each`, which must call its visitor for each of this rank's elements.
    pub fn new(shape: (usize, usize), each: impl Fn(Visitor<'_>) + 'a) -> Self {
        Self { shape, each: Rc::new(each) }
    }

    /// Reads a routine's output from `matrix`, which is stored as `form` describes. Unstored elements must still be
    /// NaN. If the routine overwrote one, the factor has NaN there, so the check fails.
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

    /// Returns a matrix of the given shape, made by applying `change` to each element. `change` may move an element, or
    /// drop it by returning `None`.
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

    /// Returns op(A): this matrix, its transpose or its conjugate transpose.
    pub fn op(&self, trans: Trans) -> Self {
        self.map(trans.op_dims(self.shape), move |i, j, x| {
            let (i, j) = trans.op_dims((i, j));
            Some((i, j, if trans == Trans::C { x.conj() } else { x }))
        })
    }

    /// Returns the first `rows` rows, padded with zero rows if the matrix has fewer.
    pub fn first_rows(&self, rows: usize) -> Self {
        self.map((rows, self.shape.1), move |i, j, x| (i < rows).then_some((i, j, x)))
    }

    /// Extracts one of two factors that share an array, as after LU or QR. With k = min(m, n), the lower factor is m x
    /// k, and the upper factor is k x n.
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

    /// Returns the Frobenius norm. Collective.
    pub fn frobenius(&self) -> f64 {
        let mut squares = 0.0;
        self.for_each(&mut |_, _, x| squares += x.norm_sqr());
        all_reduce_one(squares, Reduction::Sum).sqrt()
    }

    /// Multiplies the matrix by a vector that is replicated on every rank. Collective.
    pub fn times(&self, x: &[Number]) -> Vec<Number> {
        let mut terms = vec![Number::ZERO; self.shape.0];
        self.for_each(&mut |i, j, element| terms[i] += element * x[j]);
        all_reduce(&terms, Reduction::Sum)
    }
}

/// Calls `visit` for each of this rank's elements, with its global row and column.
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
