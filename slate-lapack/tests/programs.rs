//! Runs a program that was written for plain LAPACK under the drop-in. The program checks its own results.

use std::process::Command;

use slate_testkit::standin::machine;
use slate_testkit::{Outcome, compile_c_library};

/// Three threads call each of seven drivers twice, and two more calls have a bad B.
const VALID_CALLS: usize = 3 * 7 * 2 + 2;

fn drop_in() -> String {
    std::env::current_exe().unwrap().with_file_name("libslate_lapack_api.so").display().to_string()
}

fn build(prefix: &str, element: &str, real: &str) -> String {
    let program = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), std::thread::current().name().unwrap());
    let types = [format!("-DPREFIX={prefix}"), format!("-DT={element}"), format!("-DR={real}")];
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/drivers.c");
    let libraries = ["-pthread", "-l:liblapack.so.3", "-lm"];
    Outcome::of(Command::new("cc").args(["-std=c11", "-O1", source, "-o", &program]).args(types).args(libraries))
        .exits(0);
    program
}

fn run(program: &str, arguments: &str, variables: &[(&str, &str)]) -> Outcome {
    let usual = [("LD_PRELOAD", &*drop_in()), ("SLATE_LAPACK_VERBOSE", "1"), ("SLATE_LAPACK_MIN_SIZE", "0")];
    let mut command = Command::new(program);
    Outcome::of(command.args(arguments.split(' ')).envs(usual).envs(variables.to_vec()))
        .exits(0)
        .says(1, "all is right")
}

#[test]
fn every_driver_is_right_in_every_precision_while_other_threads_call_too() {
    for (prefix, element, real) in [
        ("ssy", "float", "float"),
        ("dsy", "double", "double"),
        ("che", "float complex", "float"),
        ("zhe", "double complex", "double"),
    ] {
        run(&build(prefix, element, real), "90", &[])
            .says(VALID_CALLS, " served n=90 target=host")
            .says(2, "forwarded: invalid");
    }
}

#[test]
fn small_calls_go_to_lapack_and_so_do_the_calls_within_them() {
    let outcome = run(&build("dsy", "double", "double"), "30 forwarded", &[("SLATE_LAPACK_MIN_SIZE", "")]);
    outcome.says(VALID_CALLS - 1, "forwarded: small (under SLATE_LAPACK_MIN_SIZE)").says(0, " served ");
}

#[test]
fn a_gpu_serves_the_calls_if_it_is_asked_for() {
    let variables = machine("hip", &[("SLATE_LAPACK_TARGET", "Devices")]);
    let variables = Vec::from_iter(variables.iter().map(|(name, value)| (&**name, &**value)));
    run(&build("dsy", "double", "double"), "30", &variables).says(VALID_CALLS, "target=hip");
}

#[test]
fn no_mpi_is_called_in_an_mpi_job_and_a_lapack_with_wide_integers_keeps_its_calls() {
    let program = build("dsy", "double", "double");
    let traps =
        "#include <stdlib.h>\nvoid MPI_Initialized(void) { abort(); }\nvoid MPI_Get_library_version(void) { abort(); }";
    let preloaded = format!("{} {}", drop_in(), compile_c_library("libmpi_traps.so", traps, &[]));
    let in_job = [("LD_PRELOAD", &*preloaded), ("OMPI_COMM_WORLD_SIZE", "4"), ("OMPI_COMM_WORLD_RANK", "1")];
    run(&program, "30", &in_job).says(VALID_CALLS, " served ");

    let version = "void ilaver_(long *major, long *minor, long *patch) { *major = 3, *minor = 11, *patch = 0; }";
    let preloaded = format!("{} {}", drop_in(), compile_c_library("libwide_version.so", version, &[]));
    run(&program, "30 forwarded", &[("LD_PRELOAD", &preloaded)]).says(0, " served ");
}
