//! Tests that the costs per rank fall as ranks are added. The tests use counters, never timings. Small block sizes make
//! a small matrix behave like a large one. `cargo test --test scale -- --nocapture` prints the figures.

mod heap;
mod huge;
mod runs;

use runs::{CASES, Costs, FEW_VECTORS, RANKS, Run, TUNING, runs, square};
use slate_core::PlannedHost;
use slate_core::device::{Cauchy, Sizing};

/// The allowed relative difference between a forecast and the counted value.
const ACCURACY: f64 = 0.15;

/// The factor by which the busiest rank may exceed an even share of the work.
const IMBALANCE: f64 = 1.5;

/// The largest number of ranks for the tests of memory and load balance. On more ranks, each has eight columns or
/// fewer. Some ranks then take no part in a stage, and the O(n) terms dominate their memory.
const MOST_WITH_LARGE_PARTS: f64 = 16.0;

fn most(values: impl Iterator<Item = f64>) -> f64 {
    values.max_by(f64::total_cmp).expect("there is a rank")
}

/// Returns each run on a square grid, paired with the run of the same case on the fewest ranks.
fn pairs() -> impl Iterator<Item = (&'static Run, &'static Run)> {
    CASES
        .into_iter()
        .flat_map(|case| RANKS.map(|ranks| (Run::of(case, square(ranks)), Run::of(case, square(RANKS[0])))))
}

/// Prints the text of every finding, and then asserts that all of them hold.
fn all_hold(findings: impl IntoIterator<Item = (bool, String)>) {
    let findings: Vec<_> = findings.into_iter().inspect(|(_, text)| println!("{text}")).collect();
    let failures: Vec<_> = findings.iter().filter(|(holds, _)| !holds).map(|(_, text)| text).collect();
    assert!(!findings.is_empty() && failures.is_empty(), "{failures:#?}");
}

fn is_forecast(what: String, forecast: f64, counted: f64) -> (bool, String) {
    ((forecast - counted).abs() <= ACCURACY * counted, format!("{what}: forecast {forecast:.0}, counted {counted:.0}"))
}

#[test]
fn the_busiest_ranks_flops_fall_with_the_ranks_in_every_stage() {
    all_hold(pairs().flat_map(|(run, base)| {
        // The multipole method works on whole SIMD vectors of rows, so a rank with fewer rows does no less work.
        let has_rows = run.case.vectors >= Cauchy::<f64>::ROWS * run.ranks() as usize;
        let counts = move |stage: &&str| !["scale", "stebz"].contains(stage) && (*stage != "multipole" || has_rows);
        run.stages().filter(counts).map(move |stage| {
            let even = base.costs(stage).map(|costs| costs.flops).sum::<f64>() / run.ranks();
            let ratio = most(run.costs(stage).map(|costs| costs.flops)) / even;
            (ratio <= IMBALANCE, format!("{run} {stage}: {ratio:.2} times an even share of the flops"))
        })
    }));
}

#[test]
fn the_busiest_ranks_memory_falls_with_the_ranks_apart_from_panels() {
    all_hold(pairs().filter(|(run, _)| run.ranks() <= MOST_WITH_LARGE_PARTS).flat_map(|(run, base)| {
        // Every rank needs eight bands of workspace for the bulge chase, the padding of Z to whole stripes, and the
        // message buffers.
        let columns = 8 * TUNING.band + PlannedHost { threads: 1, tuning: TUNING }.spare_columns();
        let panels = (run.case.n * columns * run.case.element_size() + 4 * TUNING.mailbox_bytes) as f64;
        // With eigenvectors, a rank also holds 24 doubles per row for each level of divide and conquer.
        let levels =
            if run.case.vectors > 0 { run.case.n.div_ceil(TUNING.leaf).next_power_of_two().ilog2() } else { 0 };
        let factors = (24 * 8 * run.case.n) as f64 * f64::from(levels);
        let workspace = |run: &Run, stage| most(run.costs(stage).map(|costs| costs.workspace));
        let stages = run.stages().map(move |stage| (stage, [run, base].map(|run| workspace(run, stage))));
        stages.chain([("the heap", [run.heap, base.heap])]).map(move |(stage, [bytes, before])| {
            let bound = before * base.ranks() / run.ranks() + panels + factors;
            (bytes <= bound, format!("{run} {stage}: {bytes} bytes, of at most {bound:.0}"))
        })
    }));
}

#[test]
fn the_fullest_rank_needs_less_on_each_larger_grid() {
    let steps = CASES
        .into_iter()
        .flat_map(|case| RANKS.windows(2).map(move |pair| [0, 1].map(|i| Run::of(case, square(pair[i])))));
    all_hold(
        steps
            .map(|[before, run]| (run.heap < before.heap, format!("{run}: {} bytes, after {}", run.heap, before.heap))),
    );
}

#[test]
fn the_busiest_ranks_bytes_fall_with_the_side_of_the_grid() {
    all_hold(pairs().flat_map(|(run, _)| {
        let n = run.case.n as f64;
        let triangle = n * n / 2.0 * run.case.element_size() as f64;
        let side = run.ranks().sqrt();
        run.stages().map(move |stage| {
            // The bound on the bytes that a rank receives, in units of one process row's part of a triangle.
            let times = match stage {
                // Each panel is transferred seven times, and the square blocks of narrow panels add to that.
                "hetrd" => 8.0,
                "he2hb" => 10.0,
                // So few ranks prefer the layout with whole columns, in which each rank receives all reflectors.
                "unmtr_hb2st" => side + 1.0,
                // A rank receives V, and an all-reduce of twice its size.
                "unmtr" | "unmtr_he2hb" => 3.5,
                _ => 2.0,
            };
            let found = most(run.costs(stage).map(|costs| costs.received)) / (triangle / side);
            (found <= times, format!("{run} {stage}: {found:.1} parts of a triangle, of at most {times}"))
        })
    }));
}

#[test]
fn the_busiest_ranks_messages_are_a_few_for_each_column() {
    all_hold(pairs().flat_map(|(run, _)| {
        run.stages().map(move |stage| {
            // A collective counts as one message. A panel of he2hb gets narrower as the grid grows, and needs a
            // reduction from each process column.
            let bound = match stage {
                "hetrd" => 8.0,
                "he2hb" => 1.5 * run.ranks().sqrt(),
                _ => 2.0,
            };
            let found = most(run.costs(stage).map(|costs| costs.receives)) / run.case.n as f64;
            (found <= bound, format!("{run} {stage}: {found:.2} messages a column, of at most {bound}"))
        })
    }));
}

#[test]
fn no_stage_is_left_to_one_rank() {
    all_hold(runs().iter().filter(|run| run.ranks() <= MOST_WITH_LARGE_PARTS).flat_map(|run| {
        run.stages().map(move |stage| {
            // Copies and bisection count no flops, so the bytes that a rank sends measure its work in those stages.
            let work = |costs: &Costs| if ["scale", "stebz"].contains(&stage) { costs.sent } else { costs.flops };
            let is_shared = |cost: &dyn Fn(&Costs) -> f64| {
                let total: f64 = run.costs(stage).map(cost).sum();
                run.costs(stage).all(|costs| (0.1 * total / run.ranks()..=0.5 * total).contains(&cost(costs)))
            };
            let costs: [&dyn Fn(&Costs) -> f64; 5] =
                [&work, &|costs| costs.sent, &|costs| costs.received, &|costs| costs.sends, &|costs| costs.receives];
            let shared = costs.map(is_shared);
            (shared == [true; 5], format!("{run} {stage}: work, bytes and messages are shared: {shared:?}"))
        })
    }));
}

#[test]
fn a_plan_foretells_the_memory_that_is_allocated() {
    all_hold(runs().iter().map(|run| {
        let forecast = run.forecast();
        is_forecast(format!("{run} heap"), (forecast.matrices + forecast.workspace.total()) as f64, run.heap)
    }));
}

#[test]
fn a_plan_foretells_the_stages_with_their_traffic_and_workspace() {
    all_hold(runs().iter().flat_map(|run| {
        let forecast = run.forecast();
        assert!(run.stages().eq(forecast.estimates.iter().map(|estimate| estimate.stage)), "{run}");
        forecast.estimates.into_iter().flat_map(move |estimate| {
            let stage = estimate.stage;
            let workspace = most(run.costs(stage).map(|costs| costs.workspace));
            [
                is_forecast(format!("{run} {stage} traffic"), estimate.received, run.received(stage)),
                is_forecast(format!("{run} {stage} workspace"), forecast.workspace.of_stage(stage) as f64, workspace),
            ]
        })
    }));
}

#[test]
fn sliding_windows_receive_less_than_all_reflectors() {
    for grid in [(4, 4), (1, 16)] {
        let all = (FEW_VECTORS.n.pow(2) / 2 * FEW_VECTORS.element_size()) as f64;
        let received = Run::of(FEW_VECTORS, grid).received("unmtr_hb2st");
        all_hold([(received < 0.7 * all, format!("{grid:?}: unmtr_hb2st receives {received} of {all} bytes"))]);
    }
}
