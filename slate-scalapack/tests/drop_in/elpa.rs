//! Programs that call ELPA. Each checks its own results.

use slate_testkit::standin::{library, machine};
use slate_testkit::{Outcome, mpirun};

use crate::drop_in;
use crate::loading::{SCRATCH, shell};

/// Builds `elpa.c` for an element type, and returns the path of the program, which is named after the running test.
fn in_c(element: &str, real: &str) -> String {
    let program = format!("{SCRATCH}/{}", std::thread::current().name().unwrap());
    let source = r#""$ROOT/slate-scalapack/tests/programs/elpa.c" $(pkg-config --cflags --libs elpa) -lm"#;
    shell(&format!("${{MPICC:-mpicc}} -O1 '-DT={element}' -DR={real} -o '{program}' {source}")).exits(0);
    program
}

fn run(program: &str, ranks: usize, arguments: &str, disabled: &str) -> Outcome {
    let variables = [
        ("LD_PRELOAD", &*drop_in()),
        ("SLATE_SCALAPACK_VERBOSE", "1"),
        ("SLATE_SCALAPACK_DISABLE", disabled),
        ("SLATE_SCALAPACK_MIN_SIZE", "0"),
        ("OMP_NUM_THREADS", "1"),
    ];
    Outcome::of(mpirun(ranks).envs(variables).current_dir(SCRATCH).arg(program).args(arguments.split_whitespace()))
        .exits(0)
        .says(1, "all is right")
}

#[test]
fn all_routines_are_served_in_every_precision() {
    for (element, real) in
        [("float", "float"), ("double", "double"), ("float complex", "float"), ("double complex", "double")]
    {
        let program = in_c(element, real);
        for (ranks, arguments, grids) in [(4, "2 45 columns", 2), (3, "3 10 communicators", 1), (2, "1 0 plain", 1)] {
            run(&program, ranks, arguments, "")
                .says(grids, "slate: elpa_eigenvectors served n=45 ")
                .says(grids, "slate: elpa_eigenvalues served n=45 ")
                .says(2 * grids, "slate: elpa_generalized_eigenvectors served n=45 ")
                .says(grids, "slate: elpa_generalized_eigenvalues served n=45 ")
                .says(0, " forwarded: ")
                .says(0, "ELPA");
        }
        run(&program, 4, "2 20 others", "").says(4 + 2 * usize::from(element != real), " served n=45 ");
    }
}

/// The program's checks hold for ELPA itself, so they describe its conventions.
#[test]
fn elpa_gives_what_the_program_expects() {
    let program = in_c("double complex", "double");
    run(&program, 4, "2 20 others", "all").says(0, " served n=");
    run(&program, 4, "2 45 products", "all");
    run(&program, 2, "2 45 settings", "all");
}

#[test]
fn a_decomposed_b_passes_between_elpa_and_the_drop_in() {
    let program = in_c("double complex", "double");
    run(&program, 4, "2 45 plain", "elpa_generalized_eigenvalues").says(2, "elpa_generalized_eigenvectors served");
    run(&program, 4, "2 45 plain", "elpa_generalized_eigenvectors").says(1, "elpa_generalized_eigenvalues served");
}

#[test]
fn what_is_not_understood_is_left_to_elpa_with_the_way_to_scalapack() {
    let program = in_c("double", "double");
    run(&program, 2, "1 45 banded", "")
        .says(1, "elpa_eigenvectors forwarded: unsupported (a banded matrix)")
        .says(1, "warning: elpa_eigenvectors is left to ELPA")
        .says(1, "ELPA is in the process, and no eigenproblem was served")
        .says(3, "PREFERRED_DIAG_LIBRARY ScaLAPACK");
    Outcome::of(
        mpirun(2)
            .envs([("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_DISABLE", "all")])
            .args([&program, "1", "45", "plain"]),
    )
    .exits(0)
    .says(1, "slate: ")
    .says(1, "warning: ELPA is in the process, and no eigenproblem was served");
    let outcome = run(&program, 2, "1 45 tuned", "").says(1, "slate: elpa_eigenvectors served");
    assert!(outcome.text.contains("elpa_eigenvectors forwarded: unsupported (autotuning)"), "{}", outcome.text);
}

#[test]
fn calls_after_an_abandoned_autotuning_are_served() {
    run(&in_c("double", "double"), 2, "1 45 abandoned", "")
        .says(3, "elpa_eigenvectors served")
        .says(1, "elpa_eigenvectors forwarded: unsupported");
}

#[test]
fn bad_matrices_give_every_rank_an_error() {
    let program = in_c("double", "double");
    run(&program, 4, "2 45 indefinite", "")
        .says(1, "B's leading minor of order 8 is not positive definite (ELPA_ERROR)");
    run(&program, 4, "2 45 nan", "").says(1, "A holds NaN or Inf (ELPA_ERROR)");
}

/// Builds a Fortran program with the system's ELPA, and returns its path.
fn in_fortran(name: &str, more: &str) -> String {
    let flags = r#"-I"$(pkg-config --variable=includedir elpa)/elpa/modules" $(pkg-config --cflags --libs elpa)"#;
    let source = format!(r#""$ROOT/slate-scalapack/tests/programs/{name}.f90""#);
    shell(&format!("${{MPIFC:-mpifort}} {source} -o {name}_caller {flags} {more}")).exits(0);
    format!("{SCRATCH}/{name}_caller")
}

#[test]
fn fortran_callers_are_served() {
    let program = in_fortran("elpa", "");
    run(&program, 2, "", "")
        .says(1, "elpa_eigenvectors served n=24 grid=1x2 nb=4")
        .says(2, "elpa_generalized_eigenvectors served")
        .says(8, " served n=24 ");
    // ELPA itself passes the other checks, but Debian's build returns an error for the values in single precision.
    let others = "elpa_eigenvectors,elpa_generalized_eigenvectors,elpa_cholesky,elpa_invert_triangular,\
                  elpa_hermitian_multiply,elpa_solve_tridiagonal";
    run(&program, 2, "", others).says(7, "forwarded: disabled").says(0, "ScaLAPACK instead");
}

#[test]
fn device_pointers_are_served_although_elpa_has_no_gpu() {
    let program = in_fortran("elpa_on_gpu", &format!("'{}'", library()));
    let variables = machine("hip", &[("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "1")]);
    Outcome::of(mpirun(1).envs(variables).arg(program)).exits(0).says(1, "target=hip").says(1, "all is right");
}
