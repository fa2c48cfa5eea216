//! Runs every kernel on real threads under ThreadSanitizer. These tests take minutes, so only `make gpu-check` runs
//! them.

use std::process::Command;

use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::standin::machine;
use slate_testkit::{Outcome, launch_self_under};

use crate::{UNCHECKED, integer, multiply, solve, tuned};

const RACE: &str = "WARNING: ThreadSanitizer: data race";

/// Block sizes with which small matrices reach every kernel, most of them with several thread blocks.
const TINY: Tuning = Tuning {
    panel: 32,
    block: 16,
    band: 8,
    delayed_panels: 2,
    rows_per_delayed_column: 0,
    tile: 8,
    slice_rows: 32,
    batch_sweeps: 8,
    leaf: 8,
    subtree: 8,
    multipole_leaf: 4,
    margin_to_form_q: 0,
    ..Tuning::GPU
};

fn sanitized(ranks: usize, more: &[(&str, &str)], body: impl FnOnce()) -> Outcome {
    let library = Command::new("c++").arg("-print-file-name=libtsan.so").output().unwrap().stdout;
    let preload = format!("LD_PRELOAD={}", String::from_utf8(library).unwrap().trim());
    // The sanitizer cannot see how the threads of code that is not compiled for it synchronize.
    let options = ("TSAN_OPTIONS", "ignore_noninstrumented_modules=1 halt_on_error=1 report_signal_unsafe=0");
    let variables = [options, ("STANDIN_THREADS", "1"), UNCHECKED];
    launch_self_under(&["env", &preload], ranks, &machine("cuda", &[&variables, more].concat()), body)
}

fn context(tuning: Tuning, stages: Stages) -> Context {
    tuned(&Grid::world().unwrap(), tuning, stages)
}

fn matrix<T: Scalar>(ctx: &Context, rows: usize, cols: usize) -> Matrix<'static, T> {
    let element = |i: usize, j: usize| integer::<T>(i, j) + T::from_parts(if i == j { 500.0 } else { 0.0 }, 0.0);
    Matrix::from_fn(ctx.grid(), Layout::new(rows, cols).blocks(8, 8), element).unwrap()
}

fn eigenproblems<T: Scalar>() {
    solve::<T>(&context(TINY, Stages::Two), 50, 8, Uplo::Lower);
    let ctx = context(Tuning { margin_to_form_q: 100, ..TINY }, Stages::One);
    // Equal eigenvalues make the merges rotate columns.
    let pairs = |i: usize, j: usize| T::from_parts(f64::from(i.abs_diff(j) == 1), 0.0);
    let [mut a, mut z] = [(); 2].map(|()| Matrix::from_fn(ctx.grid(), (20, 20), pairs).unwrap());
    heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap();
}

fn other_routines<T: Scalar>() {
    let ctx = context(TINY, Stages::Two);
    multiply::<T>(&ctx, [70, 3, 70], 8);
    let [mut a, mut b] = [(); 2].map(|()| matrix::<T>(&ctx, 70, 70));
    hadamard(&ctx, a.view(), b.view_mut()).unwrap();
    scale_rows(&ctx, &[T::one(); 70], b.view_mut()).unwrap();
    posv(&ctx, a.view_mut().hermitian(Uplo::Lower), b.view_mut()).unwrap();
    geqrf(&ctx, matrix::<T>(&ctx, 200, 12).view_mut()).unwrap();
    let ctx = context(Tuning { slice_rows: 0, ..TINY }, Stages::Two);
    geqrf(&ctx, matrix::<T>(&ctx, 150, 6).view_mut()).unwrap();
}

#[test]
#[ignore = "slow; make gpu-check runs it"]
fn no_kernel_has_a_race() {
    let outcomes = [1, 2].map(|ranks| {
        let outcome = sanitized(ranks, &[("SLATE_EIG_CHASE", "devices")], || {
            let ctx = context(Tuning { tsqr_rows: 8, tall_panel: 8, ..TINY }, Stages::Two);
            if ctx.grid().size() > 1 {
                // Two ranks add the copies of several pieces, and TSQR across ranks.
                solve::<f64>(&ctx, 40, 4, Uplo::Upper);
                geqrf(&ctx, matrix::<f64>(&ctx, 100, 8).view_mut()).unwrap();
                return;
            }
            eigenproblems::<f64>();
            eigenproblems::<Complex<f64>>();
            other_routines::<f64>();
            let [mut a, b, mut x] = [40, 2, 2].map(|cols| matrix::<f64>(&ctx, 40, cols));
            gesv_mixed(&ctx, a.view_mut(), &mut Vec::new(), b.view(), x.view_mut()).unwrap();
        });
        outcome.says(0, RACE).finishes(ranks).text
    });

    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/slate-gpu/src/kernels")).unwrap();
    let source: String = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let kernels = Vec::from_iter(source.split("__global__ void ").skip(1).filter_map(|rest| rest.split('(').next()));
    let has_run = |kernel: &str| outcomes.iter().any(|text| text.contains(&format!("running {kernel} on")));
    let missed = Vec::from_iter(kernels.iter().filter(|kernel| !has_run(kernel)));
    assert!(!kernels.is_empty() && missed.is_empty(), "these kernels did not run: {missed:?}");
}

#[test]
#[ignore = "slow; make gpu-check runs it"]
fn a_missing_barrier_is_reported_as_a_race() {
    let outcome = sanitized(1, &[("STANDIN_DROP_BARRIER", "substitute")], || {
        let ctx = context(TINY, Stages::Two);
        _ = potrf(&ctx, matrix::<f64>(&ctx, 20, 20).view_mut().hermitian(Uplo::Lower));
    });
    assert!(outcome.says(1, RACE).text.contains("substitute"));
}
