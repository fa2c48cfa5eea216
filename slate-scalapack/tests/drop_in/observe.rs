use slate_testkit::Outcome;
use slate_testkit::standin::{library, machine};

use crate::client::{ALIGNED, Blacs};
use crate::gemm::multiply;
use crate::heevd::Problem;
use crate::{drop_in, preloaded};

/// Runs a product and an eigenproblem, each on its own grid.
fn two_calls() {
    multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [40, 50, 60], *b"NN", [ALIGNED; 3]);
    Problem::<f64>::random("pdsyevd_", &Blacs::new(2, 1), *b"VL", 60, [ALIGNED; 2]).passes();
}

#[test]
fn served_and_forwarded_calls_on_all_grids_are_in_one_timeline() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/drop-in.json");
    preloaded(2, &[("SLATE_TRACE", path), ("SLATE_SCALAPACK_MIN_SIZE", "55")], two_calls)
        .finishes(2)
        .says(0, "warning");
    let trace: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let routines = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["cat"] == "routine" || event["cat"] == "forwarded");
    let mut calls: Vec<_> =
        routines.map(|call| (call["pid"].as_u64().unwrap(), call["name"].as_str().unwrap())).collect();
    calls.sort_unstable();
    assert_eq!(calls, [(0, "heev"), (0, "pdgemm"), (1, "heev"), (1, "pdgemm")]);
}

/// Parses `field` from a stage's line of the verbose output. Returns one number, or the mean, minimum and maximum.
fn numbers(outcome: &Outcome, stage: &str, field: &str) -> Vec<f64> {
    let start = format!("slate:     {stage:12} seconds=");
    let line = outcome.text.lines().find(|line| line.starts_with(&start)).expect(&outcome.text);
    let words = line.split_once(&format!(" {field}=")).unwrap().1.split(' ').take_while(|word| !word.contains('='));
    words.flat_map(|word| word.trim_matches(['(', ')']).split("..")).map(|number| number.parse().unwrap()).collect()
}

#[test]
fn level_two_splits_each_stage_and_a_routine_with_none_is_one() {
    let outcome = preloaded(2, &[("SLATE_SCALAPACK_VERBOSE", "2")], two_calls).finishes(2).says(1, "     other ");
    for stage in ["gemm", "stedc", "other"] {
        for part in ["compute", "mpi"] {
            let [mean, least, most] = numbers(&outcome, stage, part)[..] else { panic!("{}", outcome.text) };
            assert!(0.0 <= least && least <= mean && mean <= most, "{}", outcome.text);
        }
        assert_eq!(["copies", "direct", "staged"].map(|field| numbers(&outcome, stage, field)[0]), [0.0; 3]);
    }
    assert!(numbers(&outcome, "gemm", "sent")[0] >= (8 * 40 * 50) as f64);
}

#[test]
fn level_two_says_which_path_a_gpus_bytes_took() {
    let preload = format!("{}:{}", library(), drop_in());
    for (aware, taken, other) in [("0", "staged", "direct"), ("1", "direct", "staged")] {
        let more = [
            ("SLATE_SCALAPACK_VERBOSE", "2"),
            ("SLATE_GPU_AWARE_MPI", aware),
            ("SLATE_SCALAPACK_TARGET", "Devices"),
            ("LD_PRELOAD", &preload),
        ];
        let variables = machine("cuda", &more);
        let variables: Vec<(&str, &str)> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        let outcome = preloaded(2, &variables, two_calls).finishes(2).says(2, "target=cuda");
        let [sent, taken, other, copies] =
            ["sent", taken, other, "copies"].map(|field| numbers(&outcome, "gemm", field)[0]);
        assert!(sent >= taken && taken >= (8 * 40 * 50) as f64 && other == 0.0 && copies > 0.0, "{}", outcome.text);
    }
}

#[test]
fn a_log_shows_the_progress_of_long_calls_at_level_one() {
    let run = |verbose, seconds| {
        preloaded(2, &[("SLATE_SCALAPACK_VERBOSE", verbose), ("SLATE_PROGRESS_SECONDS", seconds)], two_calls)
            .finishes(2)
    };
    run("1", "3600").says(0, "progress");
    run("0", "0").says(0, "slate:");
    let outcome = run("1", "0").says(1, "slate: progress: gemm 0%\n").says(0, "\r");
    let is_expected = |line: &str| line.starts_with("slate: progress: heev stedc ") && line.ends_with(" left");
    assert!(outcome.text.lines().any(is_expected), "{}", outcome.text);
}
