//! Tests the kernels' trials. A kernel that is wrong on some GPU may cost speed there, but must never spoil a result.

use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::launch_self;
use slate_testkit::oracle::{self, noise};
use slate_testkit::standin::machine;

use crate::{dense, solve, tuned};

/// Solves an eigenproblem and a linear system, which together use every kernel that has a trial.
fn solve_and_factor() {
    let tuning = Tuning { band: 8, batch_sweeps: 8, slice_rows: 32, subgrid_columns: 1, ..Tuning::GPU };
    let ctx = tuned(&Grid::new(&world(), 1, world_size(), GridOrder::RowMajor).unwrap(), tuning, Stages::Two);
    let n = 90;
    solve::<f64>(&ctx, n, 8, Uplo::Lower);

    let [mut a, mut x] =
        [(n, n), (n, 2)].map(|shape| Matrix::from_fn(ctx.grid(), shape, |i, j| noise(1, i, j).re).unwrap());
    let identity = oracle::Dense::eye(n).slice(ndarray::s![.., ..2]).to_owned();
    gesv(&ctx, a.view_mut(), &mut Vec::new(), x.view_mut()).unwrap();
    oracle::assert_near("A⁻¹ A", &dense(&ctx, x.view()), &identity, 1e-10);
}

fn world_size() -> usize {
    Grid::world().unwrap().size()
}

#[test]
fn a_wrong_kernel_is_found_and_avoided_and_its_verdict_is_kept_until_its_file_is_deleted() {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/verdicts");
    let run = |ranks: usize, skipped: &str| {
        let variables = [("XDG_CACHE_HOME", folder), ("SLATE_EIG_CHASE", "devices"), ("STANDIN_SKIP", skipped)];
        launch_self(ranks, &machine("hip", &variables), solve_and_factor).finishes(ranks)
    };
    let forget = || {
        let files =
            std::fs::read_dir(format!("{folder}/slate")).into_iter().flatten().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension().is_some()).for_each(|file| std::fs::remove_file(file).unwrap());
    };
    // Each launched rank runs this test function again to reach its body. Only the launcher may delete the cached
    // results.
    let is_launcher = std::env::var("STANDIN_SKIP").is_err();
    for (ranks, kernel, warning) in [
        (1, "chase_round", "the bulge chase failed its test"),
        (2, "eliminate_column", "LU's panel failed its test"),
        (1, "interchange_rows", "LU's panel failed its test"),
        (1, "set_identities", "the back-transformation in dense blocks failed its test"),
        (1, "multiply_slices", "QR's panel in slices failed its test"),
    ] {
        is_launcher.then(forget);
        run(ranks, kernel).says(ranks, warning).says(ranks, " failed ");
        run(1, "none").says(1, warning).says(1, "to try it again");
    }
    forget();
    for (kernel, cause) in [("chase_round", "for the bulge chase"), ("eliminate_column", "for LU's panel")] {
        let variables = [
            ("XDG_CACHE_HOME", folder),
            ("SLATE_EIG_CHASE", "devices"),
            ("STANDIN_SKIP", kernel),
            ("SLATE_REQUIRE_GPU", "1"),
        ];
        launch_self(1, &machine("hip", &variables), solve_and_factor)
            .exits(1)
            .says(1, cause)
            .says(1, "forbids falling back");
        forget();
    }
    run(1, "none").says(0, "warning");
}
