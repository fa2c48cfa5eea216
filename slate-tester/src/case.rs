//! A test case: a routine, with a value for each option and size.

use crate::matrices::Family;
use crate::number::Number;
use crate::options::{Diag, Itype, Jobz, Norm, Origin, Side, Stages, Subset, Target, Trans, Type, Uplo};

/// The parameters of one test run, which makes one row of the output table.
#[derive(Clone, Copy)]
pub struct Case {
    pub routine: &'static str,
    pub precision: Type,
    pub origin: Origin,
    pub target: Target,
    pub matrix: Family,
    pub itype: Itype,
    pub jobz: Jobz,
    pub norm: Norm,
    pub side: Side,
    pub uplo: Uplo,
    pub diag: Diag,
    pub trans_a: Trans,
    pub trans_b: Trans,
    pub stages: Option<Stages>,
    pub subset: Subset,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub nrhs: usize,
    pub nb: usize,
    /// The numbers of process rows and process columns, P and Q.
    pub grid: (usize, usize),
}

impl Case {
    pub fn largest_size(&self) -> usize {
        self.m.max(self.n).max(self.k)
    }

    /// Returns the BLAS scalar alpha, rounded to the case's type.
    pub fn alpha(&self) -> Number {
        self.precision.round(Number::new(1.5, 0.5))
    }

    /// Returns the BLAS scalar beta, rounded to the case's type.
    pub fn beta(&self) -> Number {
        self.precision.round(Number::new(-0.75, 0.25))
    }
}

/// An option or a size that only some routines have.
#[derive(Clone, Copy)]
pub enum Parameter {
    Itype,
    Jobz,
    Norm,
    Side,
    Uplo,
    Diag,
    TransA,
    TransB,
    Range,
    Stages,
    M,
    N,
    K,
    Nrhs,
}
