//! Checks and times the routines of the `slate` crate.

mod cli;
mod doctor;
mod elementwise;
mod gemm;
mod heev;
mod matrices;
mod plan;
mod reference;
mod solve;
mod table;
mod trial;

use std::process::ExitCode;

use clap::Parser;
use slate::mpi::traits::Communicator;
use slate::{Complex, Scalar};

use cli::{Cli, Command, Routine, Type};
use reference::ScaLapack;
use table::Table;
use trial::{Measured, Trial};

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
    let scalapack = cli.reference.then(|| ScaLapack::load(cli.ref_library.as_deref())).transpose()?;
    let default_grid = slate::Grid::world()?.shape();
    let (mut table, mut failures, mut total) = (Table::new(is_first), 0, 0);
    for &routine in &cli.routines {
        table.start();
        for case in cli.cases(routine, default_grid) {
            let outcome = Trial::new(cli, case, scalapack.as_ref()).and_then(|trial| measure(&trial));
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

fn measure(trial: &Trial<'_>) -> Result<Measured> {
    fn typed<T: Scalar>(trial: &Trial<'_>) -> Result<Measured> {
        match trial.case.routine {
            Routine::Gemm => gemm::run::<T>(trial),
            Routine::Norm => elementwise::norm::<T>(trial),
            Routine::Add | Routine::Copy | Routine::Scale => elementwise::add::<T>(trial),
            Routine::Heev => heev::run::<T>(trial),
        }
    }
    match trial.case.precision {
        Type::S => typed::<f32>(trial),
        Type::D => typed::<f64>(trial),
        Type::C => typed::<Complex<f32>>(trial),
        Type::Z => typed::<Complex<f64>>(trial),
    }
}
