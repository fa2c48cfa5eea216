//! The table of results. A row appears as soon as its case has run.

use std::io::Write;

use slate_core::comm::Comm;

use crate::case::{Case, Knob};
use crate::cli::Cli;
use crate::options::name;
use crate::result::Result;
use crate::routines::Routine;
use crate::trial::Measured;

/// Only the first rank prints it.
pub struct Table<'a> {
    cli: &'a Cli,
    prints: bool,
    needs_heading: bool,
}

impl<'a> Table<'a> {
    pub fn new(cli: &'a Cli) -> Self {
        Self { cli, prints: Comm::world().rank() == 0, needs_heading: true }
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
    pub fn add(&mut self, routine: &Routine, case: &Case, outcome: &Result<Measured>) -> bool {
        let cli = self.cli;
        let is_within =
            |measured: &Measured| measured.errors.iter().all(|&error| error <= cli.tol * case.precision.epsilon());
        let status = match outcome {
            Err(cause) => format!("FAILED: {cause}"),
            Ok(measured) if !is_within(measured) => "FAILED".into(),
            Ok(measured) => {
                let verdict = if cli.check { "pass" } else { "no check" };
                let place = if measured.fell_back { ", on the host" } else { "" };
                format!("{verdict}{place}")
            }
        };
        let mut cells = case_cells(routine, case);
        cells.extend(result_cells(cli, routine, outcome.as_ref().ok()));
        if std::mem::take(&mut self.needs_heading) {
            let headings: String = cells.iter().map(|cell| cell.pad(cell.heading)).collect();
            self.say(&(headings + "status"));
        }
        let row: String = cells.iter().map(|cell| cell.pad(&cell.text)).collect();
        self.say(&(row + &status));
        outcome.as_ref().is_ok_and(is_within)
    }
}

/// One column of one row.
struct Cell {
    heading: &'static str,
    least_width: usize,
    text: String,
}

impl Cell {
    fn new(heading: &'static str, least_width: usize, text: impl ToString) -> Self {
        Self { heading, least_width, text: text.to_string() }
    }

    /// `text` at the right of this column, and the gap before the next.
    fn pad(&self, text: &str) -> String {
        let width = self.least_width.max(self.heading.len());
        format!("{text:>width$}  ")
    }
}

/// The columns that say what was run.
fn case_cells(routine: &Routine, case: &Case) -> Vec<Cell> {
    let (p, q) = case.grid;
    let mut cells = vec![
        Cell::new("routine", 0, case.routine),
        Cell::new("type", 0, name(&case.precision)),
        Cell::new("origin", 9, name(&case.origin)),
        Cell::new("target", 7, name(&case.target)),
        Cell::new("matrix", 15, name(&case.matrix)),
    ];
    cells.extend(routine.knobs.iter().filter_map(|&knob| knob_cell(case, knob)));
    cells.extend([Cell::new("nb", 5, case.nb), Cell::new("grid", 7, format!("{p}x{q}"))]);
    cells
}

/// An option with no default has a column only if it is given.
fn knob_cell(case: &Case, knob: Knob) -> Option<Cell> {
    Some(match knob {
        Knob::Itype => Cell::new("itype", 0, name(&case.itype)),
        Knob::Jobz => Cell::new("jobz", 0, name(&case.jobz)),
        Knob::Norm => Cell::new("norm", 0, name(&case.norm)),
        Knob::Side => Cell::new("side", 5, name(&case.side)),
        Knob::Uplo => Cell::new("uplo", 5, name(&case.uplo)),
        Knob::Diag => Cell::new("diag", 7, name(&case.diag)),
        Knob::TransA => Cell::new("transA", 0, name(&case.trans_a)),
        Knob::TransB => Cell::new("transB", 0, name(&case.trans_b)),
        Knob::Range => Cell::new("range", 15, case.subset.text(case.n)?),
        Knob::Stages => Cell::new("stages", 0, name(&case.stages?)),
        Knob::M => Cell::new("m", 7, case.m),
        Knob::N => Cell::new("n", 7, case.n),
        Knob::K => Cell::new("k", 7, case.k),
        Knob::Nrhs => Cell::new("nrhs", 7, case.nrhs),
    })
}

/// The columns of errors, times and rates. What was not measured is a dash.
fn result_cells(cli: &Cli, routine: &Routine, measured: Option<&Measured>) -> Vec<Cell> {
    let cell = |heading: &'static str, text: Option<String>| Cell::new(heading, 9, text.as_deref().unwrap_or("-"));
    let time =
        |heading: &'static str, seconds: Option<f64>| cell(heading, seconds.map(|seconds| format!("{seconds:.4}")));
    let rate = |heading: &'static str, seconds: Option<f64>| {
        cell(heading, measured.zip(seconds).map(|(m, seconds)| format!("{:.1}", m.flops / seconds / 1e9)))
    };

    let error = |(index, &heading): (usize, &&'static str)| {
        cell(heading, measured.and_then(|m| m.errors.get(index)).map(|error| format!("{error:.2e}")))
    };
    let mut cells: Vec<Cell> = routine.errors.iter().enumerate().map(error).collect();
    let ours = measured.map(|m| m.seconds);
    let theirs = measured.and_then(|m| m.reference_seconds);
    cells.extend([time("seconds", ours), rate("GFLOP/s", ours)]);
    if cli.timer_level > 1 {
        let of = |name: &str| measured?.stages.iter().find(|stage| stage.name == name).map(|stage| stage.seconds);
        cells.extend(routine.stages.iter().map(|&stage| time(stage, of(stage))));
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
