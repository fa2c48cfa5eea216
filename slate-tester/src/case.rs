//! One case: a routine, with a value for each option and size.

use crate::matrices::Family;
use crate::options::{Diag, Itype, Jobz, Norm, Origin, Side, Stages, Subset, Target, Trans, Type, Uplo};

/// One row of the table.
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
    /// m, n and k.
    pub sizes: [usize; 3],
    pub nrhs: usize,
    pub nb: usize,
    pub grid: (usize, usize),
}

/// An option or a size that only some routines have.
#[derive(Clone, Copy)]
pub enum Knob {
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
