//! The table of routines. A new routine needs an entry here, and a function that runs and checks it.

mod cholesky;
mod condition;
mod eig;
mod elementwise;
mod level3;
mod lu;
mod mixed;
mod qr;
mod svd;

use clap::builder::PossibleValue;
use slate::Complex;

use crate::case::Parameter::{self, *};
use crate::form::Structure::{General, Hermitian, Symmetric, Triangular};
use crate::options::{Trans, Type};
use crate::result::Result;
use crate::trial::{Measured, Trial};
use elementwise::Sum;

pub type Test = fn(&Trial<'_>) -> Result<Measured>;

#[derive(Clone, Copy)]
pub struct Routine {
    pub name: &'static str,
    aliases: &'static [&'static str],
    /// The options and sizes that the routine takes, in the order of their columns.
    pub parameters: &'static [Parameter],
    /// The headings of the routine's error columns.
    pub errors: &'static [&'static str],
    /// The names of the stages that the routine may go through.
    pub stages: &'static [&'static str],
    tests: Tests,
}

/// A test for each [`Type`].
#[derive(Clone, Copy)]
struct Tests {
    s: Test,
    d: Test,
    c: Test,
    z: Test,
}

/// Defines a routine with one error column and no stages. The test function gets the trial, then the listed arguments.
macro_rules! routine {
    ($name:literal $(| $alias:literal)*, $parameters:expr, $module:ident::$test:ident($($argument:expr),*)) => {
        Routine {
            name: $name,
            aliases: &[$($alias),*],
            parameters: &$parameters,
            errors: &["error"],
            stages: &[],
            tests: Tests {
                s: |trial| $module::$test::<f32>(trial, $($argument),*),
                d: |trial| $module::$test::<f64>(trial, $($argument),*),
                c: |trial| $module::$test::<Complex<f32>>(trial, $($argument),*),
                z: |trial| $module::$test::<Complex<f64>>(trial, $($argument),*),
            },
        }
    };
}

/// Defines a mixed-precision routine, which exists only for the double-precision types.
macro_rules! mixed {
    ($name:literal, $parameters:expr, $module:ident::$test:ident) => {
        Routine {
            name: $name,
            aliases: &[],
            parameters: &$parameters,
            errors: &["error", "change"],
            stages: &["factor", "refine"],
            tests: Tests {
                s: mixed::refuse,
                d: $module::$test::<f64>,
                c: mixed::refuse,
                z: $module::$test::<Complex<f64>>,
            },
        }
    };
}

/// Lists the stages of a routine that calls the eigensolver: its own earlier stages, the eigensolver's, and its own
/// later ones.
macro_rules! around_heev {
    ([$($before:literal),*], [$($after:literal),*]) => {
        &[$($before,)* "hetrd", "he2hb", "hb2st", "stedc", "stebz", "unmtr", "unmtr_hb2st", "unmtr_he2hb", "multipole", $($after),*]
    };
}

const HEEV_STAGES: &[&str] = around_heev!([], []);
const HEGV_STAGES: &[&str] = around_heev!(["potrf", "hegst"], ["trsm"]);
const GESVD_STAGES: &[&str] = around_heev!(["geqrf", "polar"], ["left", "basis", "unmqr"]);

const ALL: &[Routine] = &[
    routine!("gemm", [TransA, TransB, M, N, K], level3::gemm()),
    routine!("hemm", [Side, Uplo, M, N], level3::hemm(Hermitian)),
    routine!("symm", [Side, Uplo, M, N], level3::hemm(Symmetric)),
    routine!("herk", [Uplo, TransA, N, K], level3::herk(Hermitian)),
    routine!("syrk", [Uplo, TransA, N, K], level3::herk(Symmetric)),
    routine!("her2k", [Uplo, TransA, N, K], level3::her2k(Hermitian)),
    routine!("syr2k", [Uplo, TransA, N, K], level3::her2k(Symmetric)),
    routine!("trmm", [Side, Uplo, TransA, Diag, M, N], level3::trmm()),
    routine!("trsm", [Side, Uplo, TransA, Diag, M, N], level3::trsm()),
    routine!("potrf", [Uplo, N], cholesky::potrf()),
    routine!("potrs", [Uplo, N, Nrhs], cholesky::potrs()),
    routine!("posv", [Uplo, N, Nrhs], cholesky::posv()).errors(&["error", "factor"]).stages(&["potrf", "potrs"]),
    mixed!("posv_mixed", [Uplo, N, Nrhs], cholesky::posv_mixed),
    routine!("potri", [Uplo, N], cholesky::potri()),
    routine!("trtri", [Uplo, Diag, N], cholesky::trtri()),
    routine!("getrf", [M, N], lu::getrf()),
    routine!("getrs", [TransA, N, Nrhs], lu::getrs()),
    routine!("gesv", [N, Nrhs], lu::gesv()).errors(&["error", "factor"]).stages(&["getrf", "getrs"]),
    mixed!("gesv_mixed", [N, Nrhs], lu::gesv_mixed),
    routine!("getri", [N], lu::getri()),
    routine!("geqrf", [M, N], qr::geqrf(Trans::N)).errors(&["error", "orth"]),
    routine!("gelqf", [M, N], qr::geqrf(Trans::C)).errors(&["error", "orth"]),
    routine!("unmqr" | "ormqr", [Side, TransA, M, N, K], qr::unmqr()),
    routine!("gels", [TransA, M, N, Nrhs], qr::gels()).stages(&["geqrf", "unmqr", "trsm"]),
    routine!("gesvd" | "svd", [Jobz, M, N], svd::gesvd()).errors(&["error", "orth"]).stages(GESVD_STAGES),
    routine!("gecon", [Norm, N], condition::gecon()).errors(&["error", "inverse"]),
    routine!("pocon", [Uplo, N], condition::pocon()).errors(&["error", "inverse"]),
    routine!("trcon", [Norm, Uplo, Diag, N], condition::trcon()).errors(&["error", "inverse"]),
    routine!("hegst" | "sygst", [Itype, Uplo, N], cholesky::hegst()),
    routine!("heev" | "syev", [Jobz, Uplo, Range, Stages, N], eig::heev())
        .errors(&["error", "orth"])
        .stages(HEEV_STAGES),
    routine!("hegv" | "sygv", [Itype, Jobz, Uplo, Range, Stages, N], eig::hegv())
        .errors(&["error", "orth"])
        .stages(HEGV_STAGES),
    routine!("norm" | "genorm", [TransA, M, N], elementwise::norm(General)),
    routine!("henorm", [Uplo, TransA, N], elementwise::norm(Hermitian)),
    routine!("synorm", [Uplo, TransA, N], elementwise::norm(Symmetric)),
    routine!("trnorm", [Uplo, TransA, Diag, M, N], elementwise::norm(Triangular)),
    routine!("add", [TransA, M, N], elementwise::add(Sum::Add)),
    routine!("copy", [TransA, M, N], elementwise::add(Sum::Copy)),
    routine!("scale", [TransA, M, N], elementwise::add(Sum::Scale)),
];

impl Routine {
    pub fn test(&self, precision: Type) -> Test {
        match precision {
            Type::S => self.tests.s,
            Type::D => self.tests.d,
            Type::C => self.tests.c,
            Type::Z => self.tests.z,
        }
    }

    const fn errors(self, errors: &'static [&'static str]) -> Self {
        Self { errors, ..self }
    }

    const fn stages(self, stages: &'static [&'static str]) -> Self {
        Self { stages, ..self }
    }
}

impl clap::ValueEnum for Routine {
    fn value_variants<'a>() -> &'a [Self] {
        ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).aliases(self.aliases))
    }
}
