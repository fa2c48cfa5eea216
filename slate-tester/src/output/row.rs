//! The columns that are reported for a case, in every output format.

use crate::case::{Case, Parameter};
use crate::cli::Cli;
use crate::options::name;
use crate::result::Result;
use crate::routines::Routine;
use crate::trial::Measured;

#[derive(Clone, PartialEq)]
pub enum Value {
    /// The name of the routine or of an option's value.
    Word(String),
    Size(usize),
    /// A relative error. In this and the following variants, `None` means that the value was not measured.
    Error(Option<f64>),
    Seconds(Option<f64>),
    /// The time of one stage, in seconds.
    Stage(Option<f64>),
    Rate(Option<f64>),
}

#[derive(Clone, PartialEq)]
pub struct Cell {
    pub heading: &'static str,
    pub value: Value,
}

/// Returns the cells of a case's row. The headings depend only on the routine and the command line.
pub fn cells(cli: &Cli, routine: &Routine, case: &Case, measured: Option<&Measured>) -> Vec<Cell> {
    let columns = case_columns(routine, case).into_iter().chain(result_columns(cli, routine, measured));
    columns.map(|(heading, value)| Cell { heading, value }).collect()
}

/// Returns the text of the status column. The text begins with FAILED if and only if the case failed.
pub fn status(cli: &Cli, case: &Case, outcome: &Result<Measured>) -> String {
    match outcome {
        Err(cause) => format!("FAILED: {cause}"),
        Ok(measured) if !measured.errors.iter().all(|&error| error <= cli.tol * case.precision.epsilon()) => {
            "FAILED".into()
        }
        Ok(measured) => {
            let verdict = if cli.check { "pass" } else { "no check" };
            let place = if measured.fell_back { ", on the host" } else { "" };
            format!("{verdict}{place}")
        }
    }
}

type Column = (&'static str, Value);

fn word(option: &impl clap::ValueEnum) -> Value {
    Value::Word(name(option))
}

/// Returns the columns that describe the case's parameters.
fn case_columns(routine: &Routine, case: &Case) -> Vec<Column> {
    let (p, q) = case.grid;
    let mut columns = vec![
        ("routine", Value::Word(case.routine.into())),
        ("type", word(&case.precision)),
        ("origin", word(&case.origin)),
        ("target", word(&case.target)),
        ("matrix", word(&case.matrix)),
    ];
    columns.extend(routine.parameters.iter().filter_map(|&parameter| parameter_column(case, parameter)));
    columns.extend([("nb", Value::Size(case.nb)), ("grid", Value::Word(format!("{p}x{q}")))]);
    columns
}

/// Returns the column for one parameter. An option without a default has a column only if the user gave it.
fn parameter_column(case: &Case, parameter: Parameter) -> Option<Column> {
    Some(match parameter {
        Parameter::Itype => ("itype", word(&case.itype)),
        Parameter::Jobz => ("jobz", word(&case.jobz)),
        Parameter::Norm => ("norm", word(&case.norm)),
        Parameter::Side => ("side", word(&case.side)),
        Parameter::Uplo => ("uplo", word(&case.uplo)),
        Parameter::Diag => ("diag", word(&case.diag)),
        Parameter::TransA => ("transA", word(&case.trans_a)),
        Parameter::TransB => ("transB", word(&case.trans_b)),
        Parameter::Range => ("range", Value::Word(case.subset.text(case.n)?)),
        Parameter::Stages => ("stages", word(&case.stages?)),
        Parameter::M => ("m", Value::Size(case.m)),
        Parameter::N => ("n", Value::Size(case.n)),
        Parameter::K => ("k", Value::Size(case.k)),
        Parameter::Nrhs => ("nrhs", Value::Size(case.nrhs)),
    })
}

/// Returns the columns with the errors, times and rates.
fn result_columns(cli: &Cli, routine: &Routine, measured: Option<&Measured>) -> Vec<Column> {
    let timed = |[time, rate]: [&'static str; 2], seconds: Option<f64>| {
        [
            (time, Value::Seconds(seconds)),
            (rate, Value::Rate(measured.zip(seconds).map(|(m, seconds)| m.flops / seconds / 1e9))),
        ]
    };
    let error = |index: usize| Value::Error(measured.and_then(|m| m.errors.get(index)).copied());
    let mut columns =
        Vec::from_iter(routine.errors.iter().enumerate().map(|(index, &heading)| (heading, error(index))));
    columns.extend(timed(["seconds", "GFLOP/s"], measured.map(|m| m.seconds)));
    if cli.timer_level > 1 {
        let of = |name: &str| measured?.stages.iter().find(|stage| stage.name == name).map(|stage| stage.seconds);
        columns.extend(routine.stages.iter().map(|&stage| (stage, Value::Stage(of(stage)))));
    }
    if cli.reference {
        columns.extend(timed(["ref_seconds", "ref_GFLOP/s"], measured.and_then(|m| m.reference_seconds)));
    }
    if cli.ref_vendor {
        columns.extend(timed(["vendor_seconds", "vendor_GFLOP/s"], measured.and_then(|m| m.vendor_seconds)));
    }
    columns
}
