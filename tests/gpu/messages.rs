//! Tests when MPI is given device addresses. MPI faults on such addresses unless the stand-in is preloaded.

use slate::*;
use slate_core::loader::address_of;
use slate_testkit::standin::{library, machine};
use slate_testkit::{Outcome, launch_self};

use crate::multiply;

const STAGED: &str = "warning: messages between GPUs are staged through the host";

/// Runs [`launch`], and asserts that all four ranks finish.
fn run(vendor: &str, aware: bool, variables: &[(&str, &str)]) -> Outcome {
    launch(vendor, aware, variables).finishes(4)
}

/// Runs a product on four ranks, on two contexts in turn. Each rank prints whether its messages were direct or staged.
/// With `aware`, the stand-in is preloaded, which makes MPI GPU-aware.
fn launch(vendor: &str, aware: bool, variables: &[(&str, &str)]) -> Outcome {
    let preload = [("LD_PRELOAD", &*library())];
    launch_self(4, &machine(vendor, &[&preload[..usize::from(aware)], variables].concat()), || {
        let options = std::env::var("WISH").map_or(Options::new(), |wish| Options::new().gpu_aware_mpi(wish == "yes"));
        // Result verification would download vectors to the host.
        let options = options.verify(false);
        let [_, counts] = [(); 2].map(|()| {
            multiply::<f64>(&options.target(Target::Devices).context(&Grid::world().unwrap()).unwrap(), [90; 3], 16)
        });
        assert!((counts.bytes_direct == 0) != (counts.bytes_down == 0), "{counts:?}");
        println!("{}", if counts.bytes_direct > 0 { "<direct>" } else { "<staged>" });
    })
}

#[test]
fn an_mpi_that_passes_every_check_gets_the_devices_addresses() {
    run("cuda", true, &[]).says(4, "<direct>").says(0, "slate:");
    run("cuda", true, &[("SLATE_GPU_AWARE_MPI", "0"), ("WISH", "yes")]).says(4, "<direct>");
}

#[test]
fn staging_on_request_needs_no_message() {
    run("cuda", true, &[("SLATE_GPU_AWARE_MPI", "0")]).says(4, "<staged>").says(0, "slate:");
    run("cuda", true, &[("WISH", "no")]).says(4, "<staged>").says(0, "slate:");
    run("cuda", true, &[("SLATE_GPU_AWARE_MPI", "on")]).says(4, "<direct>").says(1, "valid values: 0, 1");
}

#[test]
fn a_direct_path_that_is_slow_on_one_rank_makes_all_stage_unless_it_is_forced() {
    let slow = |more: &[(&str, &str)]| {
        run("cuda", true, &[&[("STANDIN_SLOW_DIRECT", "25"), ("STANDIN_RANK", "2")], more].concat())
    };
    slow(&[]).says(4, "<staged>").says(1, STAGED).says(1, "finds the direct path slower");
    slow(&[("SLATE_GPU_AWARE_MPI", "1")]).says(4, "<direct>").says(0, "slate:");
    slow(&[("WISH", "yes")]).says(4, "<direct>").says(0, "slate:");
}

#[test]
fn an_mpi_that_says_no_is_not_forced() {
    run("cuda", false, &[("SLATE_GPU_AWARE_MPI", "1")])
        .says(4, "<staged>")
        .says(1, STAGED)
        .says(1, "MPI says that it does not");
}

#[test]
fn an_mpi_that_says_yes_and_then_faults_on_one_rank_ends_the_job_with_the_fix() {
    let boasting = [("STANDIN_BOAST", "1"), ("STANDIN_RANK", "3")];
    let outcome = launch("cuda", true, &boasting).exits(1).says(1, "slate: fatal: rank 3 on ");
    outcome.says(1, "faults on their addresses; set SLATE_GPU_AWARE_MPI=0").says(0, "<staged>");
    run("cuda", true, &[&boasting[..], &[("SLATE_GPU_AWARE_MPI", "0")]].concat()).says(4, "<staged>");
}

#[test]
fn repeated_solves_free_no_memory_that_mpi_has_used() {
    let variables = machine("cuda", &[("LD_PRELOAD", &library()), ("STANDIN_MIB", "200")]);
    let outcome = launch_self(2, &variables, || {
        let ctx = crate::on_devices().unwrap();
        [140, 200, 140]
            .into_iter()
            .for_each(|n| assert!(crate::solve::<f64>(&ctx, n, 32, Uplo::Lower).bytes_direct > 0));
    });
    outcome.finishes(2);
}

#[test]
fn one_rank_that_is_refused_ipc_makes_all_stage() {
    let outcome =
        run("cuda", true, &[("SLATE_GPU_AWARE_MPI", "1"), ("STANDIN_REFUSE_IPC", "1"), ("STANDIN_RANK", "2")]);
    outcome
        .says(4, "<staged>")
        .says(1, STAGED)
        .says(1, "cuIpcOpenMemHandle")
        .says(1, "--gpu-bind=none")
        .says(1, "rank 2");
}

#[test]
fn a_direct_path_that_damages_one_ranks_long_messages_makes_all_stage() {
    let outcome = run("cuda", true, &[("SLATE_GPU_AWARE_MPI", "1"), ("STANDIN_CORRUPT", "1"), ("STANDIN_RANK", "1")]);
    outcome.says(4, "<staged>").says(1, STAGED).says(1, "arrived damaged");
}

#[test]
fn forcing_skips_the_question_and_no_other_check() {
    let forced = ("SLATE_GPU_AWARE_MPI", "1");
    if ["MPIX_Query_rocm_support", "MPIX_Query_hip_support", "MPIX_GPU_query_support"]
        .iter()
        .any(|name| address_of(name).is_some())
    {
        run("hip", true, &[forced]).says(4, "<staged>").says(1, "MPI says that it does not");
        return;
    }
    run("hip", true, &[]).says(4, "<staged>").says(1, "cannot be asked");
    run("hip", true, &[forced]).says(4, "<direct>").says(0, "slate:");
    run("hip", true, &[forced, ("STANDIN_CORRUPT", "1")]).says(4, "<staged>").says(1, "arrived damaged");
    run("hip", true, &[forced, ("STANDIN_REFUSE_IPC", "1")]).says(4, "<staged>").says(1, "hipIpcOpenMemHandle");
    assert!(launch("hip", false, &[forced]).exits(1).text.contains("faults on their addresses"));
}
