//! Builds the programs that the drop-in's tests run with the system's ELPA, but with our installation. Each checks its
//! own results.

use std::process::Command;
use std::sync::LazyLock;

use slate_testkit::standin::{library, machine};
use slate_testkit::{Outcome, mpirun};

const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/our-elpa");

fn shell(script: &str) -> Outcome {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let variables = [
        ("ROOT", root.to_owned()),
        ("PROGRAMS", format!("{root}/slate-scalapack/tests/programs")),
        ("BUILT", std::env::current_exe().unwrap().parent().unwrap().display().to_string()),
        ("PKG_CONFIG_PATH", format!("{SCRATCH}/lib/pkgconfig")),
    ];
    std::fs::create_dir_all(SCRATCH).unwrap();
    Outcome::of(Command::new("sh").args(["-ec", script]).envs(variables).current_dir(SCRATCH))
}

/// Runs the compiler `command` with the installation's flags, and returns the path of the program.
fn build(name: &str, command: &str) -> String {
    static INSTALLED: LazyLock<Outcome> =
        LazyLock::new(|| shell(r#""$ROOT/slate-elpa/install" "$BUILT" . "${MPIFC:-mpifort}""#).exits(0));
    LazyLock::force(&INSTALLED);
    shell(&format!("{command} -o {name} $(pkg-config --cflags --libs elpa) -lm")).exits(0);
    format!("{SCRATCH}/{name}")
}

/// The programs themselves need BLACS, to give the real ELPA a context.
fn in_c(name: &str, element: &str, real: &str, more: &str) -> String {
    let source = r#""$PROGRAMS/elpa.c" $("$ROOT/scripts/scalapack-libs")"#;
    build(name, &format!("${{MPICC:-mpicc}} -O1 -Wall -Werror '-DT={element}' -DR={real} {source} {more}"))
}

fn run(program: &str, ranks: usize, arguments: &str, variables: &[(String, String)]) -> Outcome {
    let mut launcher = mpirun(ranks);
    launcher.envs([("SLATE_SCALAPACK_VERBOSE", "1"), ("OMP_NUM_THREADS", "1")]).envs(variables.to_vec());
    Outcome::of(launcher.current_dir(SCRATCH).arg(program).args(arguments.split_whitespace()))
}

fn passes(program: &str, ranks: usize, arguments: &str) -> Outcome {
    run(program, ranks, arguments, &[]).exits(0).says(1, "all is right")
}

#[test]
fn all_routines_are_right_in_every_precision() {
    for (element, real, ranks, arguments) in [
        ("float", "float", 2, "1 0 plain"),
        ("double", "double", 4, "2 45 columns"),
        ("float complex", "float", 3, "3 10 communicators"),
        ("double complex", "double", 1, "1 45 plain"),
    ] {
        let program = in_c("each_precision", element, real, "");
        passes(&program, ranks, arguments).says(0, "ELPA");
        passes(&program, 3, "1 20 others").says(1, "elpa_hermitian_multiply served");
    }
    // A triangle of this product takes two ranges of columns.
    passes(&in_c("large", "float complex", "float", "-DORDER=270"), 2, "2 0 products").says(9, " served n=270 ");
}

#[test]
fn settings_are_kept_autotuning_ends_at_once_and_what_we_lack_is_an_error() {
    let program = in_c("settings", "double", "double", "");
    passes(&program, 2, "2 45 settings");
    passes(&program, 2, "2 45 files");
    passes(&program, 1, "1 45 alone");
    passes(&program, 2, "1 45 tuned").says(1, "elpa_eigenvectors served");
    passes(&program, 4, "2 45 indefinite").says(1, "order 8 is not positive definite (ELPA_ERROR)");
    run(&program, 2, "1 45 banded", &[])
        .exits(1)
        .says(2, "bandwidth = 8 is not supported")
        .says(1, "elpa_eigenvectors: the call is unsupported (a banded matrix)");
}

#[test]
fn arrays_may_lie_on_the_gpu() {
    let standin = format!("'{}'", library());
    let program = in_c("c_on_gpu", "double complex", "double", &format!("-DON_GPU {standin}"));
    run(&program, 4, "2 20 gpu", &machine("hip", &[])).exits(0).says(4, "target=hip").says(1, "all is right");
    run(&program, 4, "2 20 gpu", &machine("hip", &[("SLATE_SCALAPACK_TARGET", "Host")]))
        .exits(1)
        .says(1, "a device pointer that is not on this rank's GPU");
    let program = build("fortran_on_gpu", &format!(r#"${{MPIFC:-mpifort}} "$PROGRAMS/elpa_on_gpu.f90" {standin}"#));
    run(&program, 1, "", &machine("hip", &[])).exits(0).says(1, "target=hip").says(1, "all is right");
}

#[test]
fn fortran_uses_a_module_in_standard_fortran() {
    let program = build("in_fortran", r#"${MPIFC:-mpifort} "$PROGRAMS/elpa.f90" $("$ROOT/scripts/scalapack-libs")"#);
    passes(&program, 2, "").says(8, " served n=24 ");
    shell("mkdir -p strict; gfortran -std=f2008 -Wall -Wextra -Werror -fsyntax-only -Jstrict share/elpa.f90").exits(0);
}

#[test]
fn cpp_chooses_the_precision_by_overloading_and_a_bad_grid_is_refused() {
    let program =
        build("in_cpp", r#"${MPICC:-mpicc} -Wall -Werror -DOMPI_SKIP_MPICXX "$ROOT/examples/elpa.cc" -lstdc++"#);
    run(&program, 3, "", &[]).exits(0).says(1, "lowest eigenvalue: 2.4429e-04");

    // Every rank claims the same place.
    let edit = r#"sed 's/"process_col", rank/"process_col", 0/' "$ROOT/examples/elpa.cc" > misplaced.cc"#;
    let program = build("misplaced", &format!("{edit}; ${{MPICC:-mpicc}} -DOMPI_SKIP_MPICXX misplaced.cc -lstdc++"));
    run(&program, 3, "", &[]).exits(1).says(1, "on a full grid (ELPA_ERROR_SETUP)");
}
