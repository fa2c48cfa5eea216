use std::process::Command;

use slate_testkit::{Outcome, mpirun};

use crate::drop_in;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn shell(script: &str) -> Outcome {
    Outcome::of(Command::new("sh").args(["-c", script]).env("ROOT", ROOT).current_dir(SCRATCH))
}

/// Builds a Fortran example, and runs it under the drop-in.
fn example(name: &str, ranks: usize, threads: usize, arguments: &[&str]) -> Outcome {
    shell(&format!(r#"${{MPIFC:-mpifort}} "$ROOT/examples/{name}.f90" -o {name} $("$ROOT/scripts/scalapack-libs")"#))
        .exits(0);
    let variables =
        [("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "1"), ("OMP_NUM_THREADS", &threads.to_string())];
    Outcome::of(mpirun(ranks).envs(variables).arg(format!("{SCRATCH}/{name}")).args(arguments))
}

#[test]
fn the_fortran_example_is_served_with_threads_under_plain_mpi_init() {
    example("scalapack_demo", 3, 3, &["300"])
        .exits(0)
        .says(1, "slate: pdsyevd served n=300 grid=1x3 nb=64 target=host threads=3")
        .says(2, "pdgemm served")
        .says(1, "residual");
}

#[test]
fn parabands_pools_are_each_served_while_a_spare_rank_stays_out() {
    example("parabands", 9, 1, &["200", "70", "2"])
        .exits(0)
        .says(2, "70 bands of 200 on a 2x2 grid")
        .says(2, "slate: pzheevx served");
}

#[test]
fn loading_it_into_a_shell_does_nothing() {
    assert_eq!(
        Outcome::of(Command::new("sh").args(["-c", "echo here"]).env("LD_PRELOAD", drop_in())).exits(0).text,
        "here\n"
    );
}

#[test]
fn a_second_mpi_library_is_named_before_the_program_starts() {
    shell("echo 'void PMPI_Get_library_version(void) {}' | cc -shared -fPIC -x c - -o libothermpi.so").exits(0);
    let outcome = Outcome::of(
        Command::new("echo").arg("started").env("LD_PRELOAD", format!("{}:{SCRATCH}/libothermpi.so", drop_in())),
    );
    outcome.exits(1).says(1, "two MPI libraries").says(1, "libothermpi.so").says(1, "make MPICC=").says(0, "started");
}

#[test]
fn nothing_but_scalapacks_names_is_exported() {
    let symbols = Outcome::of(Command::new("nm").args(["-D", "--defined-only", &drop_in()])).exits(0).text;
    let names: Vec<String> =
        symbols.lines().filter_map(|line| line.rsplit(' ').next()).map(str::to_lowercase).collect();
    assert!(names.len() >= 32 && names.iter().all(|name| name.starts_with('p') && name.len() <= 9), "{names:?}");
}
