//! Runs `slate-tester plan` as its users do. `tests/scale` checks its figures against the counters of real runs.

use std::process::Command;

use slate_testkit::Outcome;

fn plan(arguments: &str) -> Outcome {
    plan_of("heev", arguments)
}

/// Runs `plan` with a setting under which MPI cannot start, which shows that `plan` does not need MPI.
fn plan_of(routine: &str, arguments: &str) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_slate-tester"));
    Outcome::of(command.env("OMPI_MCA_pml", "none").arg("plan").args(arguments.split(' ')).arg(routine))
}

fn row(outcome: &Outcome, label: &str) -> Vec<f64> {
    let cells = outcome.text.lines().find_map(|line| line.strip_prefix(label)).expect(&outcome.text);
    cells.split_whitespace().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn a_run_of_terabytes_is_planned_for_the_host_and_for_devices() {
    let even_share = 2.0 * 16.0 * 400_000f64.powi(2) / 800.0 / f64::from(1 << 30);
    for (target, gpus) in [("h", 0.0), ("d", 1.0)] {
        let outcome = plan(&format!("--type z --dim 400000 --grid 20x40 --target {target}"));
        let outcome = outcome.exits(0).says(1, "a model, not a measurement").says(1, "Method: ");
        let matrices = row(&outcome, "matrices");
        let all = row(&outcome, "memory");
        assert!((1.0..1.01).contains(&(matrices[0] / even_share)) && matrices[1] == gpus * matrices[0]);
        assert!(
            all[0] > matrices[0] && (all[1] > matrices[1]) == (gpus > 0.0) && all[0].max(all[1]) < 4.0 * even_share
        );
    }
}

#[test]
fn a_generalized_problem_has_a_third_matrix_and_three_more_stages() {
    let [standard, generalized] = ["heev", "hegv"].map(|routine| plan_of(routine, "--dim 12800 --grid 2x2").exits(0));
    assert!((row(&generalized, "matrices")[0] / row(&standard, "matrices")[0] - 1.5).abs() < 0.01);
    for (stage, cubes) in [("potrf", 1.0 / 3.0), ("hegst", 1.0), ("trsm", 1.0)] {
        assert!((row(&generalized, stage)[0] - cubes * 12.8f64.powi(3) / 4.0).abs() < 0.01, "{}", generalized.text);
    }
}

#[test]
fn the_programs_other_matrices_take_memory_on_the_host_only() {
    let [without, with] = [0, 2]
        .map(|count| row(&plan(&format!("--dim 64000 --grid 2x2 --target d --other-matrices {count}")), "matrices"));
    assert!((with[0] / without[0] - 2.0).abs() < 0.01 && with[1] == without[1], "{without:?} {with:?}");
    let frontier = "--type z --dim 400000 --machine frontier --nodes 36 --node-memory 256";
    plan(frontier).exits(0).says(1, "It fits 36 nodes");
    plan(&format!("{frontier} --other-matrices 2")).exits(0).says(1, "It does not fit 36 nodes");
}

#[test]
fn the_fewest_nodes_fit_and_one_fewer_does_not() {
    for machine in ["--machine frontier", "--machine Perlmutter --gpu-memory 80", "--node-memory 128 --threads 8"] {
        let plan = |nodes: &str| plan_of("hegv", &format!("--type z --dim 150000 {machine}{nodes}")).exits(0);
        let outcome = plan("").says(1, "It fits ");
        let advice = outcome.text.lines().last().unwrap();
        let fewest: usize =
            advice.strip_prefix("The fewest that it fits: ").unwrap().split(' ').next().unwrap().parse().unwrap();
        plan(&format!(" --nodes {fewest}")).says(1, &format!("It fits {fewest} nodes")).says(0, "fewest");
        plan(&format!(" --nodes {}", fewest - 1)).says(1, "It does not fit").says(1, advice);
    }
    plan("--dim 100000 --machine perlmutter --gpu-memory 0.01").exits(0).says(1, "does not fit 1536 nodes either");
}

#[test]
fn the_options_choose_the_stages() {
    plan("--dim 5000 --stages 1").exits(0).says(1, "one stage").says(1, "hetrd").says(0, "he2hb");
    plan("--dim 5000 --stages 2 --vectors 10").exits(0).says(1, "two stages").says(1, "unmtr_hb2st");
    plan("--dim 5000 --jobz n").exits(0).says(1, "stebz").says(0, "unmtr");
}

#[test]
fn with_a_few_gpus_the_chase_is_not_the_longest_stage() {
    for (grid, precision, n) in
        [("1x2", "d", 12_000), ("2x2", "z", 15_000), ("2x4", "d", 30_000), ("2x4", "z", 100_000)]
    {
        let outcome = plan(&format!("--type {precision} --dim {n} --grid {grid} --target d --stages 2")).exits(0);
        assert!(row(&outcome, "hb2st")[2] < row(&outcome, "he2hb")[2], "{}", outcome.text);
    }
}

#[test]
fn a_machine_that_is_twice_as_fast_takes_half_the_time() {
    let seconds = |speed: f64| {
        let rates = ["gflops", "memory-bandwidth", "network-bandwidth"].map(|rate| format!("--{rate} {speed}"));
        row(&plan(&format!("--dim 20000 --grid 4x4 {} --latency {}", rates.join(" "), 8.0 / speed)), "total")[2]
    };
    assert!((seconds(2.0) / seconds(4.0) - 2.0).abs() < 1e-3);
}

#[test]
fn extreme_shapes_are_planned() {
    for shape in ["1 --grid 1000x1000", "3 --grid 1x7", "9000 --grid 1000000x1", "9000 --grid 3x2 --nb 4000000000"] {
        plan(&format!("--dim {shape} --stages 2")).exits(0).says(0, "NaN").says(0, "inf");
    }
}

#[test]
fn bad_and_huge_input_is_explained() {
    for (arguments, reason) in [
        ("--dim 0", "an order from 1 to"),
        ("--dim 18446744073709551615", "an order from 1 to"),
        ("--dim 10 --grid 0x4", "has no ranks"),
        ("--dim 10 --grid 99999999999x99999999999", "at most 1000000 ranks"),
        ("--dim 10 --vectors 11", "does not have 11 eigenvectors"),
        ("--dim 10 --gpu-memory 40", "needs --target d"),
        ("--dim 10 --machine summit", "frontier, perlmutter"),
        ("--dim 10 --nb 0", "0 is not in"),
        ("--dim 10 --gflops nan", "expected a number"),
        ("--dim 10 --latency -1", "expected a number"),
    ] {
        plan(arguments).exits(2).says(1, reason);
    }
}
