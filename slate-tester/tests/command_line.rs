//! Runs the tester from the command line, as its users do.

use std::process::Command;

use slate_testkit::standin::{VENDORS, machine};
use slate_testkit::{Outcome, mpirun};

const TESTER: &str = env!("CARGO_BIN_EXE_slate-tester");

const FAMILIES: &str = "random,clustered,graded,rank-one,Wilkinson,glued-wilkinson,diagonal,graded-rising,smooth,hilbert,\
    vandermonde,padded,scaled-rows,scaled-columns";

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
    let arguments =
        format!("--type s,d,c,z --dim 0,1,130 --nb 16 --jobz n,v --uplo u --timer-level 2 --matrix {FAMILIES} heev");
    run(2, &arguments).exits(0).says(336, "  pass\n").says(1, "All 336 passed.");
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
fn the_level_3_blas_pass_with_every_option() {
    let options = "--type s,z --dim 70x30x45 --nb 16 --side l,r --uplo l,u --transA n,t,c --diag n,u --ref y";
    run(4, &format!("{options} hemm symm herk syrk her2k syr2k trmm trsm")).exits(0).says(160, "  pass\n");
}

#[test]
fn cholesky_and_its_kin_pass_with_every_option() {
    let options = "--type s,z --dim 70 --nrhs 1,40 --nb 16 --uplo l,u --diag n,u --itype 1,2,3 --ref y";
    run(4, &format!("{options} potrf potrs posv potri trtri hegst")).exits(0).says(44, "  pass\n");
}

#[test]
fn the_norms_of_structured_matrices_pass() {
    let options = "--type d,c --dim 70x33,33x70 --nb 16 --uplo l,u --transA n,c --diag n,u";
    run(4, &format!("{options} henorm synorm trnorm")).exits(0).says(64, "  pass\n");
}

const STRUCTURED: &str = "hemm symm herk syrk her2k syr2k trmm trsm potrf potrs posv potri trtri hegst hegv trnorm";

#[test]
fn structured_routines_pass_for_every_family_and_the_smallest_sizes() {
    run(2, &format!("--type d,c --dim 0,1,2,40 --nb 8 --matrix {FAMILIES} {STRUCTURED}"))
        .exits(0)
        .says(1792, "  pass\n");
}

const GENERAL: &str = "getrf getrs gesv getri geqrf gelqf unmqr gels gesvd gecon pocon trcon";

#[test]
fn lu_qr_and_their_kin_pass_with_every_option() {
    let options = "--side l,r --uplo l,u --transA n,t,c --diag n,u --jobz n,v --norm 1,i";
    run(4, &format!("--type s,z --dim 70x30x25,30x50x40 --nb 8 {options} --ref y {GENERAL}"))
        .exits(0)
        .says(124, "  pass\n");
}

#[test]
fn lu_qr_and_their_kin_pass_for_every_family_and_the_smallest_sizes() {
    run(2, &format!("--type d,c --dim 0x3,3x0,1,2,30x22 --nb 8 --matrix {FAMILIES} {GENERAL}"))
        .exits(0)
        .says(1680, "  pass\n");
}

#[test]
fn every_factorization_and_inverse_passes_for_every_family_and_raises_no_false_alarm() {
    let arguments = format!("--type s,z --dim 290 --matrix {FAMILIES} potrf potri trtri getrf getri geqrf gelqf gesvd");
    Outcome::of(mpirun(2).env("SLATE_VERIFY", "1").arg(TESTER).args(arguments.split(' ')))
        .exits(0)
        .says(224, "  pass\n");
}

#[test]
fn mixed_precision_passes_in_double_and_refuses_single() {
    run(2, "--type s,d,z --dim 1,70 --nb 16 --uplo l,u --ref y gesv_mixed posv_mixed")
        .exits(1)
        .says(12, "  pass\n")
        .says(6, "needs --type d or z");
}

#[test]
fn a_trace_is_written_on_request() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let file = folder.join("slate-trace.json");
    let _ = std::fs::remove_file(&file);
    Outcome::of(mpirun(2).current_dir(folder).args([TESTER, "--dim", "40", "--trace", "y", "gesv"])).exits(0);
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(trace.to_string().contains("\"getrf\""));
}

#[test]
fn every_form_passes_with_either_method_and_any_part_of_the_spectrum() {
    let options = "--type s,z --dim 90 --nb 16 --itype 1,2,3 --jobz n,v --uplo u --stages 1,2 --format csv";
    for (subset, shown) in [("--il 5 --iu 30", ",5:30,"), ("--vl -1 --vu 2.5", "(-1.0,2.5]"), ("--vl 1e9", ",inf]")] {
        run(2, &format!("{options} {subset} heev hegv")).exits(0).says(32, ",pass\n").says(32, shown);
    }
    run(1, "--dim 20 --matrix diagonal --vl 3 --vu 7 heev").exits(0);
    run(1, "--dim 20 --iu 21 heev").exits(1).says(1, "not within 0..20");
    run(1, "--il 1 --vu 2 heev").exits(2).says(1, "cannot be used with");
}

#[test]
fn the_timers_show_the_stages_that_ran() {
    let outcome = run(2, "--dim 150 --stages 1,2 --timer-level 2 hegv").exits(0);
    let rows = Vec::from_iter(outcome.text.split("  pass\n"));
    let timed = |row: usize| {
        Vec::from_iter(rows[row].split_whitespace().filter_map(|item| Some(item.split_once('=')?.0))).join(" ")
    };
    assert_eq!(timed(1), "potrf hegst hetrd stedc unmtr multipole trsm");
    assert_eq!(timed(2), "potrf hegst he2hb hb2st stedc unmtr_hb2st unmtr_he2hb multipole trsm");
}

#[test]
fn the_table_fits_120_columns_whatever_is_asked_for() {
    let options = "--dim 40 --ref y --ref-vendor y --timer-level 2 --stages 2 --vl -1.5 --vu 2.5";
    for varied in ["--origin s", "--origin h,s --matrix random,glued-wilkinson --uplo l,u"] {
        let outcome = run(2, &format!("{options} {varied} hegv trsm gesvd")).exits(0);
        assert!(outcome.text.lines().all(|line| line.len() <= 120), "{}", outcome.text);
        assert!(["scalapack", "(-1.5,2.5]", "ref_seconds", "hb2st="].iter().all(|word| outcome.text.contains(word)));
    }
}

#[test]
fn csv_and_json_have_the_columns_of_all_routines() {
    let output = |format: &str| {
        mpirun(2)
            .arg(TESTER)
            .args(["--dim", "30", "--vu", "0", "--format", format, "gemm", "heev"])
            .output()
            .unwrap()
            .stdout
    };
    let json: Vec<serde_json::Value> = serde_json::from_slice(&output("json")).unwrap();
    assert!(
        json.len() == 2
            && json[0]["k"] == 30
            && json[1]["error"].as_f64().unwrap() < 1e-15
            && json[1]["status"] == "pass"
    );
    let csv = output("csv");
    let rows: Vec<_> =
        csv::ReaderBuilder::new().has_headers(false).from_reader(&*csv).into_records().map(Result::unwrap).collect();
    let column =
        |heading: &str| [1, 2].map(|row| &rows[row][rows[0].iter().position(|known| known == heading).unwrap()]);
    assert_eq!([column("k"), column("range"), column("status")], [["30", ""], ["", "(-inf,0.0]"], ["pass"; 2]]);
}

#[test]
fn scalapack_is_timed_for_generalized_problems_and_subsets() {
    for subset in ["--itype 1,3", "--il 3 --iu 9", "--vu 0.5"] {
        let arguments = format!("--type d,c --dim 60 --nb 8 --jobz n,v --ref y --format json {subset} heev hegv");
        run(4, &arguments).exits(0).says(0, "null").says(if subset.contains("itype") { 12 } else { 8 }, "ref_seconds");
    }
}

#[test]
fn it_runs_with_no_launcher() {
    Outcome::of(Command::new(TESTER).args(["--dim", "40", "--check", "n", "gemm", "heev"]))
        .exits(0)
        .says(2, "no check")
        .says(0, "passed")
        .says(1, "none was checked");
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
fn structured_routines_and_subsets_pass_from_every_origin_on_every_target() {
    for (vendor, options) in
        VENDORS.into_iter().zip(["--type z --uplo u --stages 1 --vu 0", "--type s --stages 2 --il 9"])
    {
        let arguments = format!("{options} --dim 100 --nb 32 --origin h,s,d --target h,d {STRUCTURED}");
        run_on(vendor, 2, &arguments).exits(0).says(96, "  pass\n");
    }
}

#[test]
fn lu_qr_and_their_kin_pass_from_every_origin_on_every_target() {
    let options = "--type z --dim 60x40 --nb 16 --origin h,s,d --target h,d";
    run_on("cuda", 2, &format!("{options} {GENERAL} gesv_mixed posv_mixed")).exits(0).says(84, "  pass\n");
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
