//! `slate-tester doctor`: examines a job as its launcher has set it up, and says what is wrong and how to fix it.
//!
//! `survey` and `links` gather the `facts` on all ranks. `findings` and `report` use only the facts, so a saved report
//! can be analysed again on any machine.

mod facts;
mod findings;
mod links;
mod lists;
mod report;
mod survey;
mod watchdog;

use std::io::Write;
use std::path::{Path, PathBuf};

use slate_core::comm::{self, Comm, Reduction, guarded};
use slate_core::error::{ErrorKind, error};

use crate::result::Result;
use facts::Facts;
use findings::Severity;
use report::Listing;
use watchdog::Watchdog;

/// Reports on the job's libraries, cores, GPUs and network links. Run it with the same launcher command as the real
/// job.
///
/// The exit status is 0 if there is no fault, 1 if there is, and 2 if no report could be made.
#[derive(clap::Args)]
pub struct DoctorArguments {
    /// Prints the report as JSON, with every rank
    #[arg(long)]
    json: bool,
    /// Lists every rank, however many there are
    #[arg(long)]
    all: bool,
    /// Analyses a report that was saved with --json, instead of examining this job
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Ends the job if one step takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..), default_value_t = 120)]
    timeout: u32,
}

/// Prints the report on the first rank, and returns the same exit status on every rank. Collective over all ranks.
pub fn run(arguments: &DoctorArguments) -> Result<u8> {
    guarded("doctor", || {
        let watchdog = Watchdog::start(arguments.timeout);
        let all = Comm::split(&Comm::world(), 0, 0);
        let call = comm::Arguments::of("doctor").with("--from", &arguments.from);
        all.agree(&call, Ok(()))?;
        let facts = match &arguments.from {
            Some(file) => all.agree(&call, read(file))?,
            None => survey::examine(&all, &watchdog)?,
        };

        watchdog.begin("waiting for the report");
        let mut status = 0u8;
        if all.rank() == 0 {
            let findings = findings::of(&facts);
            status = findings.iter().any(|finding| finding.severity == Severity::Fault).into();
            let text = if arguments.json {
                report::json(&facts, &findings)
            } else {
                report::text(&facts, &findings, if arguments.all { Listing::All } else { Listing::Abridged })
            };
            // Write errors are ignored, so that a closed pipe does not stop this rank from sending the status to the
            // others.
            let _ = writeln!(std::io::stdout(), "{text}");
        }
        all.all_reduce(std::slice::from_mut(&mut status), Reduction::Max);
        Ok(status)
    })
}

fn read(file: &Path) -> slate::Result<Facts> {
    let parse = || -> Result<Facts> { Ok(serde_json::from_slice(&std::fs::read(file)?)?) };
    parse().map_err(|cause| {
        error(ErrorKind::Argument, format!("cannot read {}: {cause}; give --from the output of --json", file.display()))
    })
}
