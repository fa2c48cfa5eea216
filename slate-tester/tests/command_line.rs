//! The tester, as its users run it.

use std::process::Command;

use slate_testkit::standin::{VENDORS, machine};
use slate_testkit::{Outcome, mpirun};

const TESTER: &str = env!("CARGO_BIN_EXE_slate-tester");

fn run(ranks: usize, arguments: &str) -> Outcome {
    Outcome::of(mpirun(ranks).arg(TESTER).args(arguments.split(' ')))
}

#[test]
fn lists_and_ranges_multiply_out_into_one_aligned_table() {
    let outcome =
        run(4, "--type d,z --dim 30:90:30 --nb 8,64 --grid 2x2,1x4 --origin h,s --target t --jobz v --ref y heev");
    let outcome = outcome.exits(0).says(48, "  pass\n").says(1, "ref_seconds").says(1, "All 48 passed.");
    let status_at = |line: &str| line.rfind("  pass").or(line.rfind("  status"));
    let columns: Vec<_> = outcome.text.lines().filter_map(status_at).collect();
    assert!(columns.len() == 49 && columns.iter().all(|&at| at == columns[0]), "{}", outcome.text);
}

#[test]
fn every_family_passes_in_every_type_with_and_without_vectors() {
    let families = "random,clustered,graded,rank-one,Wilkinson,glued-wilkinson,diagonal";
    let arguments =
        format!("--type s,d,c,z --dim 0,1,130 --nb 16 --jobz n,v --uplo u --timer-level 2 --matrix {families} heev");
    run(2, &arguments).exits(0).says(168, "  pass\n").says(1, "unmtr_hb2st");
}

#[test]
fn gemm_passes_with_every_transposition() {
    run(3, "--type s,z --dim 70x30x110 --nb 16 --transA n,t,c --transB n,t,c --repeat 2 --ref y gemm")
        .exits(0)
        .says(36, "  pass\n");
}

#[test]
fn the_elementwise_routines_pass_with_every_transposition() {
    run(4, "--type d,c --dim 0,70x33 --nb 16 --transA n,t,c norm add copy scale").exits(0).says(48, "  pass\n");
}

#[test]
fn it_runs_with_no_launcher() {
    Outcome::of(Command::new(TESTER).args(["--dim", "40", "--check", "n", "gemm", "heev"]))
        .exits(0)
        .says(2, "no check");
}

#[test]
fn a_case_that_fails_or_cannot_run_fails_the_exit_status() {
    run(2, "--dim 50 --tol 0 heev").exits(1).says(1, "  FAILED\n");
    run(2, "--dim 50 --grid 2x2,2x1 gemm").exits(1).says(1, "FAILED: Grid::new: a 2x2 grid").says(1, "1 of 2 FAILED.");
}

#[test]
fn a_bad_command_line_or_a_missing_reference_is_explained_once() {
    run(2, "--dim 9:1:1 heev").exits(2).says(1, "FIRST:LAST:STEP");
    run(2, "--ref y --ref-library no-such-file heev").exits(2).says(1, "needs ScaLAPACK");
}

fn run_on(vendor: &str, ranks: usize, arguments: &str) -> Outcome {
    Outcome::of(mpirun(ranks).envs(machine(vendor, &[])).arg(TESTER).args(arguments.split(' ')))
}

#[test]
fn every_origin_works_with_every_target() {
    for vendor in VENDORS {
        let arguments = "--type s,z --dim 150 --nb 32 --origin h,s,d --target h,t,d --ref-vendor y gemm heev norm add";
        run_on(vendor, 4, arguments).exits(0).says(72, "  pass\n");
    }
}

#[test]
fn a_long_thin_product_on_eight_devices_passes() {
    run_on("cuda", 8, "--type s --dim 4341x217x2170 --nb 256 --grid 1x8 --origin d --target d gemm")
        .exits(0)
        .says(1, "  pass\n");
}

#[test]
fn devices_that_are_not_there_fail_the_case_and_are_named() {
    run(2, "--dim 50 --target t,d gemm")
        .exits(1)
        .says(1, "  pass\n")
        .says(1, "FAILED: the target Devices: no usable GPU");
}
