//! A routine's operands as formulas, from which both the stored matrices and the checks are made.

use std::rc::Rc;

use slate::{Diag, Uplo};

use crate::case::Case;
use crate::check::Factor;
use crate::cli::Type;
use crate::matrices::{Number, noise};

pub const NAN: Number = Number::new(f64::NAN, f64::NAN);

#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    General,
    Hermitian,
    Symmetric,
    Triangular,
}

/// Which elements are stored, and what they stand for.
#[derive(Clone, Copy)]
pub struct Form {
    pub structure: Structure,
    pub uplo: Uplo,
    pub diag: Diag,
}

impl Form {
    /// Whether a routine may read or write this element.
    pub fn stores(self, i: usize, j: usize) -> bool {
        match self.structure {
            Structure::General => true,
            structure if i == j => structure != Structure::Triangular || self.diag == Diag::NonUnit,
            _ => (i > j) == (self.uplo == Uplo::Lower),
        }
    }
}

/// Every rank has all of it, already rounded to the case's type.
#[derive(Clone)]
pub struct Input {
    pub shape: (usize, usize),
    pub form: Form,
    precision: Type,
    element: Rc<dyn Fn(usize, usize) -> Number>,
}

impl Type {
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C | Self::Z)
    }

    pub fn epsilon(self) -> f64 {
        if matches!(self, Self::S | Self::C) { f32::EPSILON.into() } else { f64::EPSILON }
    }

    pub fn round(self, x: Number) -> Number {
        let round = |part: f64| if matches!(self, Self::S | Self::C) { f64::from(part as f32) } else { part };
        Number::new(round(x.re), if self.is_complex() { round(x.im) } else { 0.0 })
    }
}

impl Case {
    /// A general matrix of the case's family.
    pub fn input(&self, seed: u64, shape: (usize, usize)) -> Input {
        let (precision, order) = (self.precision, self.sizes.into_iter().max().unwrap_or(0));
        let element = self.matrix.elements(order, seed, precision.is_complex(), precision.epsilon());
        let form = Form { structure: Structure::General, uplo: self.uplo.into(), diag: self.diag.into() };
        Input { shape, form, precision, element: Rc::new(move |i, j| precision.round(element(i, j))) }
    }

    /// One of order n, with the case's triangle and diagonal.
    pub fn square(&self, seed: u64, structure: Structure) -> Input {
        self.input(seed, (self.sizes[1], self.sizes[1])).seen_as(structure)
    }

    /// alpha and beta.
    pub fn scalars(&self) -> [Number; 2] {
        [Number::new(1.5, 0.5), Number::new(-0.75, 0.25)].map(|x| self.precision.round(x))
    }
}

impl Input {
    /// An element of the matrix that it stands for.
    pub fn at(&self, i: usize, j: usize) -> Number {
        (self.element)(i, j)
    }

    /// An element as a routine gets it: NaN, if it must not be read.
    pub fn stored(&self, i: usize, j: usize) -> Number {
        if self.form.stores(i, j) { self.at(i, j) } else { NAN }
    }

    /// The triangle of this matrix, or the matrix that its lower triangle stands for.
    pub fn seen_as(&self, structure: Structure) -> Self {
        let (old, form) = (self.clone(), Form { structure, ..self.form });
        let element = move |i: usize, j: usize| match structure {
            Structure::Hermitian if i == j => old.at(i, j).re.into(),
            Structure::Hermitian if i < j => old.at(j, i).conj(),
            Structure::Symmetric if i < j => old.at(j, i),
            Structure::Triangular if !form.stores(i, j) => f64::from(i == j).into(),
            _ => old.at(i, j),
        };
        Self { form, element: Rc::new(element), ..*self }
    }

    /// `D (I + A / 2‖A‖) D`, for a random diagonal D near I. Whatever the family, it and its triangles are well
    /// conditioned, and it is positive definite if it is Hermitian. Collective.
    pub fn tamed(&self) -> Self {
        let (old, size) = (self.clone(), Factor::from(self).frobenius().max(f64::MIN_POSITIVE));
        let d: Vec<f64> = (0..self.shape.0).map(|i| 1.0 + 0.25 * noise(4, i, 0).re).collect();
        let element = move |i: usize, j: usize| {
            old.precision.round((old.at(i, j).unscale(2.0 * size) + f64::from(i == j)) * d[i] * d[j])
        };
        Self { element: Rc::new(element), ..*self }.seen_as(self.form.structure)
    }
}
