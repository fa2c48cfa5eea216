use std::process::Command;

use slate_testkit::{Outcome, compile_c_library, mpirun};

use crate::drop_in;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

pub fn shell(script: &str) -> Outcome {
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

/// Builds and runs a C program without a launcher. `library` is the source of a library that imitates ScaLAPACK and
/// MPI.
fn over_stand_in(name: &str, library: &str, main: &str) -> Outcome {
    let library = compile_c_library(&format!("lib{name}.so"), library, &[]);
    shell(&format!("echo 'void pdpotrf_(); int main() {{ {main} }}' | cc -x c - -x none '{library}' -o {name}"))
        .exits(0);
    Outcome::of(
        Command::new(format!("{SCRATCH}/{name}")).envs([("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "1")]),
    )
}

#[test]
fn an_mpi_of_another_interface_is_named_once_and_gets_every_call() {
    let library = "int PMPI_Initialized(int *flag) { *flag = 1; return 0; }
        void blacs_gridinfo_(int *context, int *p, int *q, int *row, int *col) { *p = *q = 1; *row = *col = 0; }
        void pdpotrf_(char *uplo, int *n, double *a, int *ia, int *ja, int *desc, int *info) { ++*info; }";
    let main = r#"int n = 1, info = 5, desc[] = {1, 0, 1, 1, 1, 1, 0, 0, 1}; double a;
        for (int i = 0; i < 2; i++) pdpotrf_("L", &n, &a, &n, &n, desc, &info); return info;"#;
    over_stand_in("strange", library, main)
        .exits(7)
        .says(1, "libstrange.so has neither Open MPI's interface nor MPICH's")
        .says(2, "pdpotrf forwarded: unsupported (the MPI)");
}

#[test]
fn a_program_with_64_bit_integers_is_told_so_and_blacs_gets_no_narrow_ones() {
    let library = "void blacs_gridinfo_(void) { __builtin_trap(); }
        void pdpotrf_(char *uplo, long *n, double *a, long *ia, long *ja, long *desc, long *info) { ++*info; }";
    let main = r#"long n = 1, info = 5, desc[] = {1, 0, 1, 1, 1, 1, 0, 0, 1}; double a;
        for (; desc[1] >= -1; desc[1]--) pdpotrf_("L", &n, &a, &n, &n, desc, &info); return info;"#;
    over_stand_in("wide", library, main)
        .exits(7)
        .says(1, "warning: the program's ScaLAPACK has 64-bit integers")
        .says(2, "pdpotrf forwarded: unsupported (64-bit integers)");
}

#[test]
fn a_program_that_an_interpreter_loads_privately_with_its_mpi_is_served() {
    let module = r#"${MPIFC:-mpifort} -shared -fPIC "$ROOT/examples/scalapack_demo.f90" -o libprivate.so $("$ROOT/scripts/scalapack-libs")"#;
    let interpreter = r#"#include <dlfcn.h>
        int main(int argc, char **argv) { return ((int (*)(int, char **))dlsym(dlopen("./libprivate.so", RTLD_NOW), "main"))(argc, argv); }"#;
    shell(&format!("{module} && echo '{interpreter}' | cc -x c - -o interpreter -ldl")).exits(0);
    let variables = [("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "1")];
    Outcome::of(mpirun(2).envs(variables).current_dir(SCRATCH).args(["./interpreter", "100"]))
        .exits(0)
        .says(1, "pdsyevd served n=100");
}

/// The program contains BLACS but no other part of ScaLAPACK, as after a static link.
#[test]
fn with_nothing_to_forward_to_bad_arguments_get_scalapacks_info() {
    let blacs = "#include <mpi.h>
        void blacs_get_(int *context, int *what, int *value) { *value = *what == 10 ? MPI_Comm_c2f(MPI_COMM_WORLD) : 0; }
        void blacs_gridinit_(void) { MPI_Init(0, 0); }
        void blacs_exit_(void) { MPI_Finalize(); }
        void blacs_gridinfo_(int *context, int *p, int *q, int *row, int *col) {
            *p = *q = *row = *col = -1;
            if (*context == 0) *p = 2, *q = 1, *col = 0, MPI_Comm_rank(MPI_COMM_WORLD, row);
        }";
    let fortran = r#"${MPIFC:-mpifort} "$ROOT/slate-scalapack/tests/programs/bad_arguments.f90""#;
    shell(&format!(
        r#"{fortran} -o bad_plain $("$ROOT/scripts/scalapack-libs") && echo '{blacs}' | ${{MPICC:-mpicc}} -c -x c - -o blacs.o &&
        {fortran} blacs.o -rdynamic '{}' -o bad_static"#,
        drop_in()
    ))
    .exits(0);
    let run = |program: &str| {
        Outcome::of(
            mpirun(2)
                .env("LD_PRELOAD", if program == "bad_static" { drop_in() } else { String::new() })
                .arg(format!("{SCRATCH}/{program}")),
        )
        .exits(0)
    };
    let plain = run("bad_plain");
    let infos = plain.text.lines().find(|line| line.starts_with("INFO: -1 -2 ")).expect(&plain.text);
    run("bad_static")
        .says(2, &format!("{infos}\n"))
        .says(1, "pdpotrf: the call is invalid (UPLO): parameter number 1 had an illegal value");
}

#[test]
fn no_mpi_is_linked_and_nothing_but_the_names_of_scalapack_and_elpa_is_exported() {
    Outcome::of(Command::new("readelf").args(["-d", &drop_in()])).exits(0).says(0, "libmpi");
    let symbols = Outcome::of(Command::new("nm").args(["-D", "--defined-only", &drop_in()])).exits(0).text;
    let names: Vec<String> =
        symbols.lines().filter_map(|line| line.rsplit(' ').next()).map(str::to_lowercase).collect();
    let is_theirs = |name: &String| {
        (name.starts_with('p') && name.len() <= 9) || name.ends_with("gemr2d") || name.contains("elpa_")
    };
    assert!(names.len() >= 32 && names.iter().all(is_theirs), "{names:?}");
}
