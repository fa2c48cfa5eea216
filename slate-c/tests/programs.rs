//! Builds and runs test programs in C and Fortran. Each program checks its own results.

use std::process::Command;

use slate_testkit::standin::{VENDORS, library, machine};
use slate_testkit::{Outcome, mpirun};

/// Runs the compiler `command` with the library's flags appended, and returns the path of the program.
fn build(name: &str, command: &str) -> String {
    let folder = std::env::current_exe().unwrap().parent().unwrap().display().to_string();
    let script = format!(r#"{command} -I"$ROOT/include" -o {name} -L'{folder}' -Wl,-rpath,'{folder}' -lslate_c -lm"#);
    let mut shell = Command::new("sh");
    Outcome::of(
        shell.args(["-c", &script]).env("ROOT", env!("CARGO_MANIFEST_DIR")).current_dir(env!("CARGO_TARGET_TMPDIR")),
    )
    .exits(0);
    format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"))
}

fn routines(name: &str, element: &str, more: &str) -> String {
    build(name, &format!(r#"${{MPICC:-mpicc}} -O1 -Wall -Werror '-DT={element}' "$ROOT/tests/routines.c" {more}"#))
}

#[test]
fn every_routine_is_right_in_every_precision() {
    for (element, ranks) in [("float", 1), ("double", 4), ("float complex", 3), ("double complex", 6)] {
        Outcome::of(mpirun(ranks).arg(routines("on_host", element, ""))).exits(0).says(ranks, "all is right");
    }
}

#[test]
fn arrays_may_lie_on_a_gpu_even_if_it_has_no_room_for_more() {
    let program = routines("on_gpus", "double complex", &format!("-DON_GPU '{}'", library()));
    for (vendor, mib) in VENDORS.into_iter().zip(["2048", "80"]) {
        let outcome = Outcome::of(mpirun(4).envs(machine(vendor, &[("STANDIN_MIB", mib)])).arg(&program));
        let outcome = outcome.exits(0).says(4, "all is right");
        assert_eq!(outcome.text.contains("runs on the host"), mib == "80", "{}", outcome.text);
    }
}

#[test]
fn fortran_has_the_same_types_and_optional_arguments() {
    let program = build("in_fortran", r#"${MPIFC:-mpifort} -O2 "$ROOT/include/slate.f90" "$ROOT/tests/routines.f90""#);
    Outcome::of(mpirun(4).arg(program)).exits(0).says(4, "all is right");
}
