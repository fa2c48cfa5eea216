//! What is reported of a case, in any format.

use crate::case::{Case, Knob};
use crate::cli::Cli;
use crate::options::name;
use crate::result::Result;
use crate::routines::Routine;
use crate::trial::Measured;

#[derive(Clone, PartialEq)]
pub enum Value {
    /// The routine's name, or an option's.
    Word(String),
    Size(usize),
    /// These are `None` where they were not measured.
    Error(Option<f64>),
    Seconds(Option<f64>),
    /// Those of one stage.
    Stage(Option<f64>),
    Rate(Option<f64>),
}

#[derive(Clone, PartialEq)]
pub struct Cell {
    pub heading: &'static str,
    pub value: Value,
}

/// A row's cells. Their headings depend on the routine and the command line alone.
pub fn cells(cli: &Cli, routine: &Routine, case: &Case, measured: Option<&Measured>) -> Vec<Cell> {
    let columns = case_columns(routine, case).into_iter().chain(result_columns(cli, routine, measured));
    columns.map(|(heading, value)| Cell { heading, value }).collect()
}

/// How a case has ended. It begins with FAILED unless it is free of failure.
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

/// What was run.
fn case_columns(routine: &Routine, case: &Case) -> Vec<Column> {
    let (p, q) = case.grid;
    let mut columns = vec![
        ("routine", Value::Word(case.routine.into())),
        ("type", word(&case.precision)),
        ("origin", word(&case.origin)),
        ("target", word(&case.target)),
        ("matrix", word(&case.matrix)),
    ];
    columns.extend(routine.knobs.iter().filter_map(|&knob| knob_column(case, knob)));
    columns.extend([("nb", Value::Size(case.nb)), ("grid", Value::Word(format!("{p}x{q}")))]);
    columns
}

/// An option with no default has a column only if it is given.
fn knob_column(case: &Case, knob: Knob) -> Option<Column> {
    Some(match knob {
        Knob::Itype => ("itype", word(&case.itype)),
        Knob::Jobz => ("jobz", word(&case.jobz)),
        Knob::Norm => ("norm", word(&case.norm)),
        Knob::Side => ("side", word(&case.side)),
        Knob::Uplo => ("uplo", word(&case.uplo)),
        Knob::Diag => ("diag", word(&case.diag)),
        Knob::TransA => ("transA", word(&case.trans_a)),
        Knob::TransB => ("transB", word(&case.trans_b)),
        Knob::Range => ("range", Value::Word(case.subset.text(case.n)?)),
        Knob::Stages => ("stages", word(&case.stages?)),
        Knob::M => ("m", Value::Size(case.m)),
        Knob::N => ("n", Value::Size(case.n)),
        Knob::K => ("k", Value::Size(case.k)),
        Knob::Nrhs => ("nrhs", Value::Size(case.nrhs)),
    })
}

/// The errors, times and rates.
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
