//! Tests `slate-tester doctor` on synthetic topologies, which `--from` reads, and on real jobs with the stand-in GPU
//! libraries.

use std::process::Command;

use serde_json::{Value, json};
use slate_testkit::standin::{VENDORS, library, machine, machine_without};
use slate_testkit::{Outcome, mpirun};

const TESTER: &str = env!("CARGO_BIN_EXE_slate-tester");

/// Returns the report of a synthetic cluster. Each node has 64 cores and 8 GPUs, split evenly over two NUMA nodes.
/// `place` maps a rank's index within its node to its first core, number of cores, number of threads, and GPU.
fn cluster(nodes: usize, ranks_each: usize, place: impl Fn(usize) -> (usize, usize, usize, Option<usize>)) -> Value {
    let rank = |rank: usize| {
        let node = rank / ranks_each;
        let (first, cores, threads, gpu) = place(rank % ranks_each);
        let last = first + cores - 1;
        let usable = |gpu: usize| {
            json!({"usable": {
                "id": gpu.to_string(), "visible": ["0", "1", "2", "3", "4", "5", "6", "7"], "model": "Synthetic",
                "bus": format!("0000:{gpu}1:00.0"), "numa": gpu / 4, "is_near": (first / 32..=last / 32).contains(&(gpu / 4)),
                "driver": "CUDA 13.0", "libraries": ["libcuda.so.1"],
            }})
        };
        json!({
            "rank": rank, "host": format!("n{node:03}"), "node": node * ranks_each, "threads": threads,
            "cores": format!("{first}-{last}"), "physical_cores": cores, "cores_of_node": 64,
            "numa": if first / 32 == last / 32 { (first / 32).to_string() } else { "0-1".into() },
            "mpi": "Some MPI", "thread_level": "MPI_THREAD_FUNNELED", "blas": "libopenblas.so.0", "simd": "AVX2",
            "gpu": gpu.map_or(json!({"absent": "no usable GPU"}), usable),
        })
    };
    let ranks = Vec::from_iter((0..nodes * ranks_each).map(rank));
    json!({"ranks": ranks, "gpu_aware_mpi": {"is_asked_for": false, "verdict": "untried"}, "links": []})
}

fn well_placed(nodes: usize) -> Value {
    cluster(nodes, 8, |i| (8 * i, 8, 8, Some(i)))
}

/// Saves `topology` as a report, and runs `doctor --from` on it with `more` arguments.
fn judge(topology: &Value, more: &[&str]) -> Outcome {
    let file = format!("{}/{}.json", env!("CARGO_TARGET_TMPDIR"), std::thread::current().name().unwrap());
    std::fs::write(&file, topology.to_string()).unwrap();
    Outcome::of(mpirun(1).args([TESTER, "doctor", "--from", &file]).args(more))
}

/// Parses the JSON report at the start of the output. The launcher's own messages may follow it.
fn parse(outcome: &Outcome) -> Value {
    let first = serde_json::Deserializer::from_str(&outcome.text).into_iter().next();
    first.and_then(Result::ok).unwrap_or_else(|| panic!("no JSON in:\n{}", outcome.text))
}

#[test]
fn a_thousand_well_placed_ranks_have_a_short_report_and_no_finding() {
    let outcome = judge(&well_placed(125), &[]).exits(0).says(1, "1000 ranks on 125 nodes");
    let outcome = outcome.says(1, "and 124 nodes like n000").says(1, "0 faults, 0 warnings.");
    assert!(outcome.text.lines().count() < 25, "{}", outcome.text);
    judge(&well_placed(125), &["--all"]).exits(0).says(8, " n124 ");
}

#[test]
fn the_report_stays_short_when_a_thousand_ranks_all_differ() {
    let mut topology = cluster(16, 64, |i| (0, 64, 1, Some(i % 8)));
    for (i, rank) in topology["ranks"].as_array_mut().unwrap().iter_mut().enumerate() {
        (rank["threads"], rank["blas"]) = (json!(i + 1), json!(format!("libblas{i}.so")));
        if i % 2 == 1 && i >= 64 {
            rank["gpu"] = json!({"unusable": format!("cause {i}")});
        }
    }
    let outcome = judge(&topology, &[]).exits(1).says(1, "unusable-gpu (480 ranks: 65,67,69,71,...)");
    let report = outcome.text.split(" faults, ").next().unwrap();
    assert!(report.lines().count() < 70 && report.lines().all(|line| line.len() < 200), "{report}");
}

#[test]
fn sixty_four_unpinned_ranks_on_eight_gpus_share_cores_and_crowd_the_gpus() {
    judge(&cluster(1, 64, |i| (0, 64, 1, Some(i % 8))), &[])
        .exits(1)
        .says(
            1,
            "FAULT crowded-gpu (64 ranks: 0-63)\n  n000 has 8 ranks on one GPU\n  Fix: start one rank for each GPU",
        )
        .says(1, "warning shared-cores (64 ranks: 0-63)\n  rank 0 on n000 shares its 64 cores with 63 other ranks")
        .says(1, "--cpu-bind=cores")
        .says(1, "1 fault, 1 warning.");
}

#[test]
fn shared_cores_are_a_fault_once_the_threads_outnumber_them() {
    judge(&cluster(2, 6, |i| (i / 3 * 32, 30, 10, None)), &[]).exits(0).says(1, "0 faults, 1 warning.");
    judge(&cluster(2, 4, |i| (i.min(2) * 16, 16, 16, None)), &[])
        .exits(1)
        .says(1, "FAULT shared-cores (4 ranks: 2-3,6-7)")
        .says(1, "at 2.00 threads a core")
        .says(1, "1 fault, 0 warnings.");
}

#[test]
fn one_core_for_a_rank_is_found_unless_that_fills_the_node() {
    judge(&cluster(1, 2, |i| (i, 1, 16, None)), &[]).exits(1).says(1, "has 16 threads confined to 1 core\n");
    judge(&cluster(1, 2, |i| (i, 1, 1, None)), &[]).exits(0).says(1, "the job uses 2 of the node's 64");
    judge(&cluster(1, 64, |i| (i, 1, 1, None)), &[]).exits(0).says(1, "0 faults, 0 warnings.");
}

#[test]
fn far_and_idle_gpus_are_warned_of() {
    judge(&cluster(1, 8, |i| (4 * i, 4, 4, Some(i))), &[])
        .exits(0)
        .says(1, "far-gpu (4 ranks: 4-7)\n  rank 4 on n000 runs on NUMA node 0, far from its GPU 0000:41:00.0 at NUMA node 1")
        .says(1, "0 faults, 1 warning.");
    judge(&cluster(1, 2, |i| (32 * i, 32, 32, Some(4 * i))), &[]).exits(0).says(1, "6 of its 8 visible GPUs idle");
}

#[test]
fn a_node_without_gpus_among_others_is_a_fault() {
    let mut topology = well_placed(3);
    (8..16).for_each(|rank| topology["ranks"][rank]["gpu"] = json!({"absent": "no GPU is visible"}));
    judge(&topology, &[]).exits(1).says(1, "FAULT missing-gpu (8 ranks: 8-15)").says(1, "1 fault, 0 warnings.");
}

#[test]
fn a_file_that_is_no_report_is_explained_once() {
    judge(&json!({"ranks": 3}), &[]).exits(2).says(1, "give --from the output of --json");
    Outcome::of(mpirun(2).args([TESTER, "doctor", "--from", "no-such-file"]))
        .exits(2)
        .says(1, "cannot read no-such-file");
}

#[test]
fn it_runs_with_no_launcher_and_names_the_software() {
    let variables = [("SLATE_BLAS", "embedded"), ("CUDA_VISIBLE_DEVICES", ""), ("ROCR_VISIBLE_DEVICES", "")];
    let mut command = Command::new(TESTER);
    command.arg("doctor").envs(variables).env("SLATE_NUM_THREADS", "1").env_remove("SLATE_GPU_AWARE_MPI");
    Outcome::of(&mut command)
        .exits(0)
        .says(1, "1 rank on 1 node")
        .says(1, "MPI_THREAD_")
        .says(1, "embedded (our own gemm)");
}

/// The report of a real job. `findings` omits those about cores, which depend on the machine that runs the test.
struct Job {
    report: Value,
    /// The findings, each formatted as "severity kind: what; fix".
    findings: Vec<String>,
}

impl Job {
    fn run(ranks: usize, variables: Vec<(String, String)>) -> Self {
        let outcome = Outcome::of(&mut launch(ranks, variables, &["--json"]));
        let report = parse(&outcome);
        let all = report["findings"].as_array().unwrap();
        let has_fault = all.iter().any(|finding| finding["severity"] == "fault");
        outcome.exits(has_fault.into()).says(0, "slate:").says(0, "stand-in:");
        let line = |finding: &Value| {
            let [severity, kind, what, fix] =
                ["severity", "kind", "what", "fix"].map(|key| finding[key].as_str().unwrap());
            (!["shared-cores", "confined-threads"].contains(&kind)).then(|| format!("{severity} {kind}: {what}; {fix}"))
        };
        Self { findings: all.iter().filter_map(line).collect(), report }
    }

    /// Asserts that there is exactly one finding for each item of `expected`, and that it contains all of the item's
    /// phrases.
    #[track_caller]
    fn finds(self, expected: &[&[&str]]) -> Self {
        let has = |(finding, phrases): (&String, &&[&str])| phrases.iter().all(|phrase| finding.contains(phrase));
        assert!(
            self.findings.len() == expected.len() && self.findings.iter().zip(expected).all(has),
            "{:#?}",
            self.findings
        );
        self
    }

    /// Describes each link by its path, a "+" if it is between nodes, its number of pairs, and any pairs with corrupted
    /// data.
    fn links(&self) -> Vec<String> {
        let describe = |link: &Value| {
            assert!(["microseconds", "gigabytes_per_second"].iter().all(|key| link[key].as_f64().unwrap() > 0.0));
            let path = link["path"].as_str().unwrap();
            let reach = if link["is_between_nodes"] == true { "+" } else { "" };
            format!("{path}{reach} {} {}", link["pairs"], link["damaged"]).replace(" []", "")
        };
        self.report["links"].as_array().unwrap().iter().map(describe).collect()
    }
}

fn launch(ranks: usize, variables: Vec<(String, String)>, more: &[&str]) -> Command {
    let mut command = mpirun(ranks);
    // The variables go through `env`, so that they override the ones that the launcher sets.
    command.arg("env").args(variables.iter().map(|(name, value)| format!("{name}={value}")));
    command.args([TESTER, "doctor"]).args(more);
    command
}

/// Returns the environment for simulated nodes with two ranks and two GPUs each, and a GPU-aware MPI.
fn nodes_of_two(more: &[(&str, &str)]) -> Vec<(String, String)> {
    let usual = [("LD_PRELOAD", &*library()), ("STANDIN_NODE_SIZE", "2"), ("OMPI_COMM_WORLD_LOCAL_SIZE", "2")];
    machine("cuda", &[&usual, more].concat())
}

#[test]
fn every_path_is_measured_within_and_between_nodes_and_the_report_can_be_read_back() {
    let job = Job::run(4, nodes_of_two(&[])).finds(&[]);
    assert_eq!(job.links(), ["host 2", "host+ 2", "staged 2", "staged+ 2", "direct 2", "direct+ 2"]);
    let again = parse(&judge(&job.report, &["--json"]));
    assert!(["ranks", "findings", "gpu_aware_mpi"].iter().all(|key| again[key] == job.report[key]));
    let text = judge(&job.report, &[]).says(1, "4 ranks on 2 nodes").says(1, "driver: CUDA 13.0");
    text.says(2, "FFFF:01:00.0").says(6, "  intact\n").says(1, "messages go directly");
}

#[test]
fn every_rank_is_in_a_pair_when_their_number_is_odd() {
    let without_gpus = |more| nodes_of_two(&[("STANDIN_GPUS", "0"), more]);
    assert_eq!(Job::run(3, Vec::new()).finds(&[]).links(), ["host 2"]);
    assert_eq!(Job::run(3, without_gpus(("STANDIN_NODE_SIZE", "1"))).finds(&[]).links(), ["host+ 2"]);
    assert_eq!(Job::run(3, without_gpus(("STANDIN_NODE_SIZE", "2"))).finds(&[]).links(), ["host 1", "host+ 1"]);
}

#[test]
fn an_mpi_that_is_not_gpu_aware_is_a_fault_only_if_that_was_asked_for() {
    for vendor in VENDORS {
        let job = Job::run(2, machine(vendor, &[])).finds(&[&["warning gpu-aware-mpi", "staged through the host"]]);
        assert_eq!(job.links(), ["host 1", "staged 1"]);
    }
    let asked = |vendor| machine(vendor, &[("SLATE_GPU_AWARE_MPI", "1")]);
    Job::run(2, asked("cuda")).finds(&[&["fault gpu-aware-mpi: GPU-aware MPI is asked for"]]);
    // This MPI has no query for AMD GPU support, so the doctor tries to send from GPU memory.
    let ended = Outcome::of(&mut launch(2, asked("hip"), &[])).exits(1);
    assert!(ended.text.contains("this MPI faults on their addresses; set SLATE_GPU_AWARE_MPI=0"), "{}", ended.text);
    Job::run(2, machine("cuda", &[("SLATE_GPU_AWARE_MPI", "0")])).finds(&[]);
    Job::run(2, machine("cuda", &[("SLATE_GPU_AWARE_MPI", "1"), ("STANDIN_GPUS", "0")]))
        .finds(&[&["no rank has a GPU"]]);
    Job::run(2, nodes_of_two(&[("SLATE_GPU_AWARE_MPI", "1"), ("STANDIN_REFUSE_IPC", "1"), ("STANDIN_RANK", "1")]))
        .finds(&[&["fault gpu-aware-mpi", "cuIpcOpenMemHandle", "--gpu-bind=none"]]);
}

#[test]
fn a_direct_path_that_is_slower_than_staging_is_a_warning_and_is_still_measured() {
    let job = Job::run(2, nodes_of_two(&[("STANDIN_SLOW_DIRECT", "25")])).finds(&[&[
        "warning gpu-aware-mpi",
        "the direct path slower",
        "SLATE_GPU_AWARE_MPI=1",
    ]]);
    assert_eq!(job.links(), ["host 1", "staged 1", "direct 1"]);
    judge(&job.report, &[]).says(1, "works, but is slower; messages are staged");
}

#[test]
fn damage_is_a_fault_that_names_its_path_and_ranks() {
    let job = Job::run(2, nodes_of_two(&[("STANDIN_CORRUPT", "1"), ("STANDIN_RANK", "1")]));
    assert_eq!(job.links(), ["host 1", "staged 1", "direct 1 [[1,0]]"]);
    job.finds(&[&["fault damaged-payload: direct", "SLATE_GPU_AWARE_MPI=0"], &["fault gpu-aware-mpi", "damaged"]]);

    let variables = [("STANDIN_CORRUPT_AFAR", "1"), ("STANDIN_RANK", "1"), ("SLATE_GPU_AWARE_MPI", "0")];
    let job = Job::run(4, nodes_of_two(&variables));
    assert_eq!(job.links(), ["host 2", "host+ 2 [[1,3]]", "staged 2", "staged+ 2 [[1,3]]"]);
    job.finds(&[&["fault damaged-payload: host messages between nodes", "from rank 1 on node0 to rank 3 on node1"]]);
}

#[test]
fn a_gpu_that_is_present_but_unusable_is_a_fault_and_stops_no_rank() {
    Job::run(2, machine_without("cuda", "cublasCreate_v2")).finds(&[&["fault unusable-gpu", "cublasCreate_v2"]]);
    for (name, cause) in [("STANDIN_BAD_DRIVER", "cuInit failed"), ("STANDIN_MIB", "cuMemAlloc")] {
        let job = Job::run(3, machine("cuda", &[(name, "1"), ("STANDIN_RANK", "1")]));
        assert_eq!(job.finds(&[&["fault unusable-gpu: rank 1", cause]]).links(), ["host 2"]);
    }
}

#[test]
fn the_gpus_that_ranks_really_take_are_judged() {
    let variables = machine("hip", &[("STANDIN_GPUS", "1"), ("SLATE_GPU_AWARE_MPI", "0")]);
    Job::run(5, variables).finds(&[&["fault crowded-gpu", "has 5 ranks on one GPU"]]);
}

#[test]
fn a_message_that_never_arrives_ends_the_job_and_is_named() {
    let variables = nodes_of_two(&[("STANDIN_GPUS", "0"), ("STANDIN_NODE_SIZE", "1"), ("STANDIN_LOSE_AFAR", "1")]);
    let outcome = Outcome::of(&mut launch(2, variables, &["--timeout", "5"])).exits(1);
    assert!(outcome.text.contains("has spent 5 s on host messages between nodes, with rank"), "{}", outcome.text);
}

#[test]
fn asking_for_a_gpu_where_there_is_none_is_a_fault() {
    for (name, value) in [("SLATE_SCALAPACK_TARGET", "Devices"), ("SLATE_REQUIRE_GPU", "1")] {
        Outcome::of(mpirun(1).env(name, value).args([TESTER, "doctor"]))
            .exits(1)
            .says(1, "FAULT missing-gpu")
            .says(1, &format!("{name}={value} is set, but rank 0 on "));
    }
}
