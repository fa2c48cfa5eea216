//! The table of results. A row appears as soon as its case has run.

use std::io::Write;

use crate::Result;
use crate::case::Case;
use crate::cli::Cli;
use crate::routines::Routine;
use crate::trial::Measured;

/// A column's heading, its least width, and its text in one row.
pub type Cell = (&'static str, usize, String);

pub struct Table {
    prints: bool,
    needs_heading: bool,
}

impl Table {
    pub fn new(prints: bool) -> Self {
        Self { prints, needs_heading: true }
    }

    /// Starts the rows of another routine.
    pub fn start(&mut self) {
        if !std::mem::replace(&mut self.needs_heading, true) {
            self.say("");
        }
    }

    pub fn say(&self, line: &str) {
        if self.prints {
            // A closed pipe must not leave the other ranks waiting.
            let _ = writeln!(std::io::stdout(), "{line}");
        }
    }

    /// Prints a row, and says whether its case is free of failure.
    pub fn add(&mut self, cli: &Cli, case: &Case, outcome: &Result<Measured>) -> bool {
        let is_within =
            |measured: &Measured| measured.errors.iter().all(|&error| error <= cli.tol * case.precision.epsilon());
        let status = match outcome {
            Err(cause) => format!("FAILED: {cause}"),
            Ok(measured) if !is_within(measured) => "FAILED".into(),
            Ok(measured) => {
                [if cli.check { "pass" } else { "no check" }, if measured.fell_back { ", on the host" } else { "" }]
                    .concat()
            }
        };
        let cells = [case.cells(), outputs(cli, case.routine, outcome.as_ref().ok())].concat();
        let line = |text: fn(&Cell) -> &str| {
            cells.iter().map(|cell| format!("{:>1$}  ", text(cell), cell.1.max(cell.0.len()))).collect::<String>()
        };
        if std::mem::take(&mut self.needs_heading) {
            self.say(&(line(|cell| cell.0) + "status"));
        }
        self.say(&(line(|cell| &cell.2) + &status));
        outcome.as_ref().is_ok_and(is_within)
    }
}

fn outputs(cli: &Cli, Routine { errors, stages, .. }: Routine, measured: Option<&Measured>) -> Vec<Cell> {
    let cell = |heading: &'static str, text: Option<String>| (heading, 9, text.unwrap_or_else(|| "-".into()));
    let time =
        |heading: &'static str, seconds: Option<f64>| cell(heading, seconds.map(|seconds| format!("{seconds:.4}")));
    let rate = |heading: &'static str, seconds: Option<f64>| {
        cell(heading, measured.zip(seconds).map(|(m, seconds)| format!("{:.1}", m.flops / seconds / 1e9)))
    };

    let error = |(index, &heading): (usize, &&'static str)| {
        cell(heading, measured.and_then(|m| m.errors.get(index)).map(|error| format!("{error:.2e}")))
    };
    let mut cells: Vec<Cell> = errors.iter().enumerate().map(error).collect();
    let ours = measured.map(|m| m.seconds);
    let theirs = measured.and_then(|m| m.reference_seconds);
    cells.extend([time("seconds", ours), rate("GFLOP/s", ours)]);
    if cli.timer_level > 1 {
        let of = |stage: &str| measured?.stages.iter().find(|(name, _)| *name == stage).map(|&(_, seconds)| seconds);
        cells.extend(stages.iter().map(|&stage| time(stage, of(stage))));
    }
    if cli.reference {
        cells.extend([time("ref_seconds", theirs), rate("ref_GFLOP/s", theirs)]);
    }
    if cli.ref_vendor {
        let seconds = measured.and_then(|m| m.vendor_seconds);
        cells.extend([time("vendor_seconds", seconds), rate("vendor_GFLOP/s", seconds)]);
    }
    cells
}
