//! A routine's operands, defined by formulas. Both the stored matrices and the checks are computed from the formulas.

use std::rc::Rc;

use slate::{Diag, Uplo};
use slate_core::comm::Comm;

use crate::case::Case;
use crate::factor::{Factor, Visitor};
use crate::form::{Form, Structure};
use crate::matrices::noise;
use crate::number::{NAN, Number};
use crate::options::{Trans, Type};

/// An input matrix as a function of (i, j). Any rank can evaluate any element, already rounded to the case's type.
#[derive(Clone)]
pub struct Input {
    pub shape: (usize, usize),
    pub form: Form,
    precision: Type,
    element: Rc<dyn Fn(usize, usize) -> Number>,
}

impl Case {
    /// Returns a general matrix of the case's family.
    pub fn input(&self, seed: u64, shape: (usize, usize)) -> Input {
        let precision = self.precision;
        let element = self.matrix.elements(self.largest_size(), seed, precision);
        let form = Form { structure: Structure::General, uplo: self.uplo.into(), diag: self.diag.into() };
        Input { shape, form, precision, element: Rc::new(move |i, j| precision.round(element(i, j))) }
    }

    /// Returns an n x n matrix of the given structure, with the case's `uplo` and `diag`.
    pub fn square(&self, seed: u64, structure: Structure) -> Input {
        self.input(seed, (self.n, self.n)).seen_as(structure)
    }
}

impl Input {
    /// Returns element (i, j) of the full matrix, whether or not that element is stored.
    pub fn at(&self, i: usize, j: usize) -> Number {
        (self.element)(i, j)
    }

    /// Returns element (i, j) as it is passed to a routine, with NaN for an element that the routine must not read.
    pub fn stored(&self, i: usize, j: usize) -> Number {
        if self.form.stores(i, j) { self.at(i, j) } else { NAN }
    }

    /// Imposes a structure. A triangular result keeps this matrix's `uplo` triangle. A Hermitian or symmetric result
    /// mirrors its lower triangle.
    pub fn seen_as(&self, structure: Structure) -> Self {
        let old = self.clone();
        let form = Form { structure, ..self.form };
        let element = move |i: usize, j: usize| match structure {
            Structure::Hermitian if i == j => old.at(i, j).re.into(),
            Structure::Hermitian if i < j => old.at(j, i).conj(),
            Structure::Symmetric if i < j => old.at(j, i),
            Structure::Triangular if !form.stores(i, j) => f64::from(i == j).into(),
            _ => old.at(i, j),
        };
        Self { form, element: Rc::new(element), ..*self }
    }

    pub fn triangle(&self, uplo: Uplo, diag: Diag) -> Self {
        Self { form: Form { uplo, diag, ..self.form }, ..self.clone() }.seen_as(Structure::Triangular)
    }

    /// Returns op(A): this matrix, its transpose or its conjugate transpose.
    pub fn op(&self, trans: Trans) -> Self {
        let old = self.clone();
        let element = move |i: usize, j: usize| {
            let (i, j) = trans.op_dims((i, j));
            if trans == Trans::C { old.at(i, j).conj() } else { old.at(i, j) }
        };
        let uplo = if (self.form.uplo == Uplo::Lower) == (trans == Trans::N) { Uplo::Lower } else { Uplo::Upper };
        Self { shape: trans.op_dims(self.shape), form: Form { uplo, ..self.form }, element: Rc::new(element), ..*self }
    }

    /// Returns this matrix with its rows in a random order.
    pub fn shuffled(&self) -> Self {
        let old = self.clone();
        let order = order_after(&random_pivots(self.shape.0), self.shape.0);
        Self { element: Rc::new(move |i, j| old.at(order[i], j)), ..*self }
    }

    /// Returns `D A D⁻¹`, where D scales up the middle row so that the 1-norm and the infinity norm differ. The scale
    /// is a power of two, so there is no rounding.
    pub fn skewed(&self) -> Self {
        let old = self.clone();
        let middle = self.shape.0 / 2;
        let d = move |i: usize| if i == middle { 1024.0 } else { 1.0 };
        Self { element: Rc::new(move |i, j| old.at(i, j) * (d(i) / d(j))), ..*self }
    }

    /// Returns `D (I + A / 2‖A‖) D`, for a random diagonal D near I. For every family, the result and its triangles are
    /// well conditioned. A Hermitian result is also positive definite. Collective.
    pub fn well_conditioned(&self) -> Self {
        let old = self.clone();
        let size = Factor::from(self).frobenius().max(f64::MIN_POSITIVE);
        let d: Vec<f64> = (0..self.shape.0.max(self.shape.1)).map(|i| 1.0 + 0.25 * noise(4, i, 0).re).collect();
        let element = move |i: usize, j: usize| {
            old.precision.round((old.at(i, j).unscale(2.0 * size) + f64::from(i == j)) * d[i] * d[j])
        };
        Self { element: Rc::new(element), ..*self }.seen_as(self.form.structure)
    }
}

impl From<&Input> for Factor<'_> {
    fn from(input: &Input) -> Self {
        let (rows, cols) = input.shape;
        let input = input.clone();
        let world = Comm::world();
        let own = (world.rank()..cols).step_by(world.size());
        let each =
            move |visit: Visitor<'_>| own.clone().for_each(|j| (0..rows).for_each(|i| visit(i, j, input.at(i, j))));
        Self::new((rows, cols), each)
    }
}

/// Returns random row interchanges for n rows, in the form that getrf returns them.
pub fn random_pivots(n: usize) -> Vec<usize> {
    (0..n).map(|i| (i + (noise(5, i, 0).re.abs() * (n - i) as f64) as usize).min(n - 1)).collect()
}

/// Converts row interchanges to a permutation: element i is the original index of the row that ends up at i.
pub fn order_after(pivots: &[usize], rows: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows).collect();
    pivots.iter().enumerate().for_each(|(i, &pivot)| order.swap(i, pivot));
    order
}
