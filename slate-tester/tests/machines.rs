//! Tests the tester in the software environments of Cray and other machines. Small C libraries imitate their system
//! libraries.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use slate_testkit::standin::{library, machine};
use slate_testkit::{Outcome, compile_c_library, mpirun};

const TESTER: &str = env!("CARGO_BIN_EXE_slate-tester");

/// Runs `doctor`, and returns its facts about each rank.
fn ranks(launcher: &mut Command) -> Vec<Value> {
    let outcome = Outcome::of(launcher.args([TESTER, "doctor", "--json"]));
    let report: Option<Value> =
        serde_json::Deserializer::from_str(&outcome.text).into_iter().next().and_then(Result::ok);
    report.unwrap_or_else(|| panic!("no JSON in:\n{}", outcome.text))["ranks"].as_array().unwrap().clone()
}

/// Returns a launcher command for `ranks` ranks that preload `library`. The launcher itself does not preload it.
fn preloading(ranks: usize, library: &str) -> Command {
    let mut launcher = mpirun(ranks);
    launcher.args(["env", &format!("LD_PRELOAD={library}")]);
    launcher
}

#[test]
fn a_rank_keeps_its_cores_when_openmp_binds_its_thread_unasked() {
    let bind = "#include <sched.h>
        static cpu_set_t all, one;
        static void bind(void) { sched_getaffinity(0, sizeof all, &all); CPU_SET(sched_getcpu(), &one); sched_setaffinity(0, sizeof one, &one); }";
    let with_places = "__attribute__((constructor)) void start(void) { bind(); }
        int omp_get_num_places(void) { return CPU_SETSIZE; }
        int omp_get_place_num_procs(int place) { return CPU_ISSET(place, &all); }
        void omp_get_place_proc_ids(int place, int *ids) { if (CPU_ISSET(place, &all)) *ids = place; }";
    let later = "int PMPI_Init_thread(void *, void *, int, int *);
        int MPI_Init_thread(void *c, void *v, int level, int *got) { bind(); return PMPI_Init_thread(c, v, level, got); }";
    let cores = &ranks(&mut mpirun(1))[0]["cores"];
    let at_once = "__attribute__((constructor)) void start(void) { bind(); }";
    let private = format!(
        "#include <dlfcn.h>
        __attribute__((constructor)) void load(void) {{ dlopen({:?}, RTLD_NOW); }}",
        compile_c_library("libprivate_places.so", &format!("{bind}\n{with_places}"), &[])
    );
    for (file, source) in [
        ("libplaces.so", with_places),
        ("libinterpreter.so", &private),
        ("libcraymp.so.1", later),
        ("libcraymp.so.2", at_once),
    ] {
        let openmp = compile_c_library(file, &format!("{bind}\n{source}"), &[]);
        assert_eq!(&ranks(&mut preloading(1, &openmp))[0]["cores"], cores, "{file}");
    }
}

#[test]
fn threads_that_outnumber_the_cores_get_one_warning() {
    let run = |threads: &str| {
        Outcome::of(
            mpirun(2).env("SLATE_NUM_THREADS", threads).args(["taskset", "-c", "0", TESTER, "--dim", "20,30", "gemm"]),
        )
        .exits(0)
    };
    run("3").says(1, "warning: a rank has 3 threads, which outnumber its cores");
    run("1").says(0, "warning");
}

#[test]
fn ranks_take_their_programs_gpus_if_those_are_distinct() {
    for (vendor, choose) in [("cuda", "cuCtxSetCurrent(1L + device)"), ("hip", "hipSetDevice(device)")] {
        let taken = |device: &str| {
            let source = format!(
                r#"#include <stdlib.h>
                int cuCtxSetCurrent(long), hipSetDevice(int);
                __attribute__((constructor)) void start(void) {{
                    int rank = atoi(getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK")), device = {device};
                    {choose};
                }}"#
            );
            let program = compile_c_library("libchooser.so", &source, &["-x", "none", &library()]);
            let found = ranks(preloading(3, &program).envs(machine(vendor, &[])));
            Vec::from_iter(found.iter().map(|rank| rank["gpu"]["usable"]["bus"].as_str().unwrap()[5..7].to_owned()))
        };
        assert_eq!(taken("2 - rank"), ["02", "01", "00"], "{vendor}");
        assert_eq!(taken("2 - rank / 2"), ["00", "01", "02"], "{vendor}");
    }
}

#[test]
fn the_loaded_modules_hip_comes_before_a_newer_one_on_the_path() {
    let module = concat!(env!("CARGO_TARGET_TMPDIR"), "/rocm-6");
    std::fs::create_dir_all(format!("{module}/lib")).unwrap();
    for file in ["libamdhip64.so.6", "librocblas.so.4", "libhiprtc.so.6"] {
        let _ = std::os::unix::fs::symlink(library(), format!("{module}/lib/{file}"));
    }
    let found = ranks(mpirun(1).envs(machine("hip", &[("ROCM_PATH", module), ("STANDIN_ROCM", "6")])));
    assert_eq!(found[0]["gpu"]["usable"]["libraries"][0], format!("{module}/lib/libamdhip64.so.6"));
}

#[test]
fn crays_gpu_transport_is_loaded_before_mpi_starts() {
    let transport = compile_c_library("cray/gtl/lib/libmpi_gtl_hsa.so", "int mpix_gtl_init;", &[]);
    let mpi = "#include <dlfcn.h>
        #include <stdlib.h>
        int PMPI_Init_thread(void *, void *, int, int *);
        int MPI_Init_thread(void *c, void *v, int level, int *got) {
            if (!dlsym(RTLD_DEFAULT, \"mpix_gtl_init\")) abort();
            return PMPI_Init_thread(c, v, level, got);
        }";
    let mpi = compile_c_library("libneedsgtl.so", mpi, &["-ldl"]);
    let run = |root: &str| {
        let variables = [("MPICH_GPU_SUPPORT_ENABLED", "1"), ("CRAY_MPICH_ROOTDIR", root)];
        Outcome::of(preloading(1, &mpi).envs(variables).args([TESTER, "--dim", "20", "gemm"]))
    };
    run(transport.split("/gtl/").next().unwrap()).exits(0);
}

#[test]
fn under_a_prgenv_make_links_with_gcc_and_takes_rocms_libclang_and_ftns_libsci() {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/prgenv");
    std::fs::create_dir_all(format!("{folder}/llvm/lib")).unwrap();
    let cargo = r#"env; echo "flags: <$(scripts/scalapack-libs)>""#;
    for (file, script) in [("cargo", cargo), ("ftn", "true"), ("llvm/lib/libclang.so", "")] {
        let file = format!("{folder}/{file}");
        std::fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(file, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    let mut make = Command::new("make");
    make.env_clear().envs([("PATH", &*path), ("PE_ENV", "CRAY"), ("ROCM_PATH", folder)]);
    Outcome::of(make.args(["-C", concat!(env!("CARGO_MANIFEST_DIR"), "/..")]))
        .exits(0)
        .says(1, "_UNKNOWN_LINUX_GNU_LINKER=gcc\n")
        .says(1, &format!("LIBCLANG_PATH={folder}/llvm/lib/\n"))
        .says(1, "MPIFC=ftn\n")
        .says(1, "flags: <>");
}

/// C source of a BLAS whose dgemm aborts unless its thread count is 1. The macros `GET` and `SET` name the functions
/// that get and set the calling thread's count.
const BLAS: &str = "#include <stdio.h>
    #include <stdlib.h>
    static __thread long threads = 4;
    long GET(void) { return threads; }
    void SET(int count) { threads = count; fputs(\"<set>\", stderr); }
    #ifdef OPENBLAS
    /* Built with OpenMP. The program has set a count, which then overrides OpenMP's. */
    static int chosen = 2;
    int openblas_get_parallel(void) { return 2; }
    int openblas_get_num_threads(void) { return chosen; }
    void openblas_set_num_threads(int count) { chosen = threads = count; }
    __attribute__((destructor)) void end(void) { if (chosen != 2 || threads != 4) abort(); }
    #define threads chosen
    #endif
    #ifdef FLEXIBLAS
    int flexiblas_get_num_threads(void) { return threads; }
    #endif
    void dgemm_(char *ta, char *tb, int *m, int *n, int *k, double *alpha, double *a, int *lda, double *b, int *ldb, double *beta, double *c, int *ldc) {
        if (threads != 1) abort();
        fputs(\"<gemm>\", stderr);
        for (int j = 0; j < *n; j++)
            for (int i = 0; i < *m; i++) {
                double sum = 0;
                for (int l = 0; l < *k; l++) sum += a[*ta == 'N' ? i + l * *lda : l + i * *lda] * b[*tb == 'N' ? l + j * *ldb : j + l * *ldb];
                c[i + j * *ldc] = *alpha * sum + (*beta == 0 ? 0 : *beta * c[i + j * *ldc]);
            }
    }
    void sgemm_(void) {} void cgemm_(void) {} void zgemm_(void) {}";

#[test]
fn a_loaded_blas_is_left_alone_unless_it_is_named_and_then_held_to_one_thread_on_every_worker() {
    let blis = ["-DGET=bli_thread_get_num_threads", "-DSET=bli_thread_set_num_threads"];
    let openmp = ["-DGET=omp_get_max_threads", "-DSET=omp_set_num_threads"];
    for (file, [get, set], kind) in [
        ("libblis.so.4", blis, "-DBLIS"),
        ("libsci_gnu_mp.so.6", openmp, "-DLIBSCI"),
        ("libopenblaso.so.0", openmp, "-DOPENBLAS"),
        ("libflexiblas_stand_in.so", blis, "-DFLEXIBLAS"),
    ] {
        let library = compile_c_library(file, BLAS, &["-O2", get, set, kind]);
        let run = |named: &str| {
            let variables = [("SLATE_NUM_THREADS", "3"), ("SLATE_BLAS", named)];
            Outcome::of(preloading(1, &library).envs(variables).args([TESTER, "--dim", "700x700x200", "gemm"])).exits(0)
        };
        run("").says(0, "<gemm>").says(0, "<set>");
        let named = run(&library);
        if kind == "-DFLEXIBLAS" {
            named.says(0, "<gemm>").says(0, "<set>").says(1, "ignoring SLATE_BLAS");
        } else {
            assert!(named.text.matches("<gemm>").count() > 1, "{file}: {}", named.text);
        }
    }
}

#[test]
fn with_no_mpi_asked_for_one_process_runs_even_in_a_slurm_step() {
    let variables = [("SLATE_MPI", "none"), ("SLURM_STEP_NUM_TASKS", "8"), ("SLURM_PROCID", "3"), ("PMIX_RANK", "3")];
    Outcome::of(Command::new(TESTER).envs(variables).args(["--dim", "20", "gemm"])).exits(0).says(1, "1x1");
}

#[test]
fn mvapichs_library_is_found_beside_its_launcher() {
    let announce = "#include <stdio.h>\n__attribute__((constructor)) void start(void) { puts(\"<mvapich>\"); }";
    let library = compile_c_library("mvapich/lib/libmpi.so.0", announce, &[]);
    let bin = library.replace("lib/libmpi.so.0", "bin");
    std::fs::create_dir_all(&bin).unwrap();
    std::fs::write(format!("{bin}/mpiexec"), "").unwrap();
    Outcome::of(Command::new(TESTER).env_clear().env("PATH", bin).arg("gemm")).says(1, "<mvapich>");
}

#[test]
fn an_mpi_that_does_not_load_is_explained_and_the_help_needs_none() {
    let run = |argument: &str| Outcome::of(Command::new(TESTER).env("SLATE_MPI", "/nowhere/libmpi.so").arg(argument));
    run("gemm").exits(2).says(1, "cannot load MPI: /nowhere/libmpi.so").says(1, "set SLATE_MPI");
    run("--help").exits(0).says(1, "Usage:");
}
