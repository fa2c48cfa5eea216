//! Checks and times the routines of the `slate` crate.

mod case;
mod check;
mod cli;
mod doctor;
mod inputs;
mod matrices;
mod plan;
mod reference;
mod reflectors;
mod routines;
mod solve;
mod table;
mod trial;

use std::process::ExitCode;

use clap::Parser;
use slate::mpi::traits::Communicator;

use case::Case;
use cli::{Cli, Command};
use reference::ScaLapack;
use table::Table;
use trial::Trial;

/// Any failure. All ranks meet the same.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    // A plan is made on a login node, where MPI may refuse to start.
    let needs_mpi = std::env::args_os().nth(1).is_none_or(|command| command != "plan");
    let mpi = needs_mpi.then(|| mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once"));
    let is_first = mpi.as_ref().is_none_or(|(universe, _)| universe.world().rank() == 0);
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(complaint) => {
            if is_first {
                let _ = complaint.print();
            }
            return ExitCode::from(complaint.exit_code() as u8);
        }
    };
    let status = match &cli.command {
        Some(Command::Doctor(arguments)) => doctor::run(arguments),
        Some(Command::Plan(arguments)) => plan::run(arguments),
        Some(Command::Solve(arguments)) => solve::run(arguments),
        None => run(&cli, is_first).map(|failures| u8::from(failures > 0)),
    };
    match status {
        Ok(status) => ExitCode::from(status),
        Err(cause) => {
            if is_first {
                eprintln!("error: {cause}");
            }
            ExitCode::from(2)
        }
    }
}

/// Runs all cases, and returns how many failed.
fn run(cli: &Cli, is_first: bool) -> Result<usize> {
    if cli.trace {
        slate_core::trace::request("slate-trace.json");
    }
    let scalapack = cli.reference.then(|| ScaLapack::load(cli.ref_library.as_deref())).transpose()?;
    let default_grid = slate::Grid::world()?.shape();
    let mut table = Table::new(is_first);
    let mut failures = 0;
    let mut total = 0;
    for &routine in &cli.routines {
        table.start();
        for case in Case::all(cli, routine, default_grid) {
            let test = routine.tests[case.precision as usize];
            let outcome = Trial::new(cli, case, scalapack.as_ref()).and_then(|trial| test(&trial));
            failures += usize::from(!table.add(cli, &case, &outcome));
            total += 1;
        }
    }
    table.say(&if failures == 0 {
        format!("\nAll {total} passed.")
    } else {
        format!("\n{failures} of {total} FAILED.")
    });
    Ok(failures)
}
