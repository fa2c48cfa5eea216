//! Expands the command line's lists into all combinations of cases, and runs them.

use slate_core::comm::{Comm, squarest};

use crate::case::{Case, Parameter};
use crate::cli::Cli;
use crate::matrices::Family;
use crate::options::{Diag, Itype, Jobz, Norm, Origin, Side, Sizes, Target, Trans, Type, Uplo};
use crate::output::{Output, row};
use crate::reference::ScaLapack;
use crate::result::Result;
use crate::routines::Routine;
use crate::trial::{Settings, Trial};

/// Prints the results, and returns the exit status. Collective over all ranks.
pub fn run(cli: &Cli) -> Result<u8> {
    if cli.trace {
        slate_core::context::request_trace("slate-trace.json");
    }
    let scalapack = cli.reference.then(|| ScaLapack::load(cli.ref_library.as_deref())).transpose()?;
    let settings = Settings {
        check: cli.check,
        probes: cli.probe,
        tol: cli.tol,
        times_vendor: cli.ref_vendor,
        scalapack: scalapack.as_ref(),
    };
    let default_grid = squarest(Comm::world().size());
    let cases = Vec::from_iter(cli.routines.iter().map(|routine| (routine, cases(cli, routine, default_grid))));
    let blank = |(routine, cases): &(&Routine, Vec<Case>)| {
        Vec::from_iter(cases.iter().map(|case| row::cells(cli, routine, case, None)))
    };
    let blanks = Vec::from_iter(cases.iter().map(blank));
    let mut output = Output::new(cli.format, blanks.iter().flatten().flatten());
    let mut failures = 0;
    for ((routine, cases), rows) in cases.iter().zip(&blanks) {
        output.start(rows);
        for case in cases {
            let test = routine.test(case.precision);
            let outcome = Trial::new(*case, settings).and_then(|trial| test(&trial));
            let status = row::status(cli, case, &outcome);
            output.add(&row::cells(cli, routine, case, outcome.as_ref().ok()), &status);
            failures += usize::from(status.starts_with("FAILED"));
        }
    }
    let total: usize = blanks.iter().map(Vec::len).sum();
    output.finish(&match failures {
        0 if cli.check => format!("All {total} passed."),
        0 => format!("All {total} ran, and none was checked."),
        _ => format!("{failures} of {total} FAILED."),
    });
    Ok(u8::from(failures > 0))
}

/// Returns a case for every combination of the options that `routine` takes. The table's last option varies fastest.
fn cases(cli: &Cli, routine: &Routine, default_grid: (usize, usize)) -> Vec<Case> {
    let mut cases = vec![Case {
        routine: routine.name,
        precision: Type::D,
        origin: Origin::Host,
        target: Target::Task,
        matrix: Family::Random,
        itype: Itype::One,
        jobz: Jobz::V,
        norm: Norm::One,
        side: Side::Left,
        uplo: Uplo::Lower,
        diag: Diag::Nonunit,
        trans_a: Trans::N,
        trans_b: Trans::N,
        stages: None,
        subset: cli.subset,
        m: 0,
        n: 0,
        k: 0,
        nrhs: 0,
        nb: 0,
        grid: default_grid,
    }];
    vary(&mut cases, &cli.types, |case, precision| Case { precision, ..case });
    vary(&mut cases, &cli.origin, |case, origin| Case { origin, ..case });
    vary(&mut cases, &cli.target, |case, target| Case { target, ..case });
    vary(&mut cases, &cli.matrix, |case, matrix| Case { matrix, ..case });
    for parameter in routine.parameters {
        match parameter {
            Parameter::Itype => vary(&mut cases, &cli.itype, |case, itype| Case { itype, ..case }),
            Parameter::Jobz => vary(&mut cases, &cli.jobz, |case, jobz| Case { jobz, ..case }),
            Parameter::Norm => vary(&mut cases, &cli.norm, |case, norm| Case { norm, ..case }),
            Parameter::Side => vary(&mut cases, &cli.side, |case, side| Case { side, ..case }),
            Parameter::Uplo => vary(&mut cases, &cli.uplo, |case, uplo| Case { uplo, ..case }),
            Parameter::Diag => vary(&mut cases, &cli.diag, |case, diag| Case { diag, ..case }),
            Parameter::TransA => vary(&mut cases, &cli.trans_a, |case, trans_a| Case { trans_a, ..case }),
            Parameter::TransB => vary(&mut cases, &cli.trans_b, |case, trans_b| Case { trans_b, ..case }),
            Parameter::Stages => vary(&mut cases, &cli.stages, |case, stages| Case { stages: Some(stages), ..case }),
            // Every routine has an n, and the three sizes advance together.
            Parameter::N => vary(&mut cases, &cli.dim.concat(), |case, Sizes { m, n, k }| Case { m, n, k, ..case }),
            Parameter::Nrhs => vary(&mut cases, &cli.nrhs.concat(), |case, nrhs| Case { nrhs, ..case }),
            Parameter::Range | Parameter::M | Parameter::K => {}
        }
    }
    vary(&mut cases, &cli.nb.concat(), |case, nb| Case { nb, ..case });
    vary(&mut cases, &cli.grid, |case, grid| Case { grid, ..case });
    cases.into_iter().flat_map(|case| std::iter::repeat_n(case, cli.repeat.into())).collect()
}

/// Replaces each case with one for each of the `values`. An empty list leaves the default.
fn vary<V: Copy>(cases: &mut Vec<Case>, values: &[V], with: fn(Case, V) -> Case) {
    if !values.is_empty() {
        *cases = cases.iter().flat_map(|&case| values.iter().map(move |&value| with(case, value))).collect();
    }
}
