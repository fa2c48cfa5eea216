//! Checks and times the routines of the `slate` crate.
//!
//! Each module imports only from modules that come earlier in this list:
//! 1. Basic types: `result`, `number`, `flops`, `world`, `options`, `form`, `matrices`, `case`.
//! 2. Operands and their checks: `factor`, `inputs`, `check`, `reflectors`.
//! 3. Running one case: `reference`, `trial`, `routines`.
//! 4. The subcommands: `doctor`, `plan`, `solve`.
//! 5. Running a command line: `cli`, `output`, `sweep`.

mod case;
mod check;
mod cli;
mod doctor;
mod factor;
mod flops;
mod form;
mod inputs;
mod matrices;
mod number;
mod options;
mod output;
mod plan;
mod reference;
mod reflectors;
mod result;
mod routines;
mod solve;
mod sweep;
mod trial;
mod world;

use std::process::ExitCode;

use clap::Parser;
use slate_core::comm::{Comm, Threading, finalize, start};

use cli::{Cli, Command};

fn main() -> ExitCode {
    // `plan` is typically run on a login node, where MPI may refuse to start.
    let needs_mpi = std::env::args_os().nth(1).is_none_or(|command| command != "plan");
    let started = needs_mpi.then(|| start(Threading::Funneled));
    let status = run(started);
    finalize();
    status
}

/// Parses and runs the command line. `started` is the result of starting MPI, or `None` if MPI is not needed. `--help`
/// works even if MPI failed to start.
fn run(started: Option<Result<(), String>>) -> ExitCode {
    let is_first = started != Some(Ok(())) || Comm::world().rank() == 0;
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(complaint) => {
            if is_first {
                let _ = complaint.print();
            }
            return ExitCode::from(complaint.exit_code() as u8);
        }
    };
    let command = || match &cli.command {
        Some(Command::Doctor(arguments)) => doctor::run(arguments),
        Some(Command::Plan(arguments)) => plan::run(arguments),
        Some(Command::Solve(arguments)) => solve::run(arguments),
        None => sweep::run(&cli),
    };
    match started.transpose().map_err(Into::into).and_then(|_| command()) {
        Ok(status) => ExitCode::from(status),
        Err(cause) => {
            if is_first {
                eprintln!("error: {cause}");
            }
            ExitCode::from(2)
        }
    }
}
