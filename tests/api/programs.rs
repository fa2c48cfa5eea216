//! Tests of what a program needs around its solvers: access to a rank's local part, sums over ranks, and files.

use std::path::PathBuf;
use std::process::Command;

use slate::mpi::traits::{Communicator, CommunicatorCollectives};
use slate::*;
use slate_testkit::{Outcome, compile_c_library, launch_self, mpirun, on_ranks};

/// Returns an initially empty folder that the calling test's ranks share.
fn folder() -> PathBuf {
    let path =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(std::thread::current().name().unwrap().replace(':', "-"));
    if std::env::var_os("SLATE_TEST_RANK").is_none() {
        let _ = std::fs::remove_dir_all(&path);
        std::fs::create_dir_all(&path).unwrap();
    }
    path
}

#[test]
fn a_matrix_gives_its_layout_and_each_rank_its_own_part() {
    on_ranks(&[6], || {
        let grid = Grid::new(&world(), 2, 3, GridOrder::RowMajor).unwrap();
        let ctx = Context::new(&grid).unwrap();
        assert_eq!(grid.communicator().rank(), world().rank());
        for layout in [Layout::new(11, 14).blocks(4, 3).first_block(1, 5).source(1, 2), Layout::new(3, 2)] {
            let mut a = Matrix::from_fn(&grid, layout, |i, j| (100 * i + j) as f64).unwrap();
            let copy = a.try_clone(&ctx).unwrap();
            assert_eq!([a.layout(), copy.layout(), Matrix::<f32>::zeros_like(&a).unwrap().layout()], [layout; 3]);
            let (rows, cols) = a.local_indices();
            a.local_mut().indexed_iter_mut().for_each(|((i, j), x)| *x -= (100 * rows[i] + cols[j]) as f64);
            assert_eq!(norm(&ctx, Norm::Max, a.view()).unwrap(), 0.0);

            let in_tiles = copy.own_tiles().map(|(i, j)| copy.tile(i, j).unwrap().unwrap().sum()).sum();
            let mut sums = [in_tiles, copy.local().sum()];
            grid.sum(&mut sums).unwrap();
            assert_eq!(sums, [gather_all(&ctx, copy.view()).unwrap().sum(); 2]);
        }
    });
}

#[test]
fn one_ranks_bad_argument_fails_on_all_and_changes_nothing() {
    on_ranks(&[2], || {
        let grid = Grid::world().unwrap();
        let ctx = Context::new(&grid).unwrap();
        let rank = grid.rank();
        let [mut a, b] = [(); 2].map(|()| Matrix::from_fn(&grid, (70, 90), |_, _| 1.0f64).unwrap());
        let kind = |outcome: Result<()>| outcome.unwrap_err().kind();
        assert_eq!(kind(grid.sum(&mut vec![1.0; 1 + rank])), ErrorKind::Inconsistent);
        assert_eq!(kind(scale_rows(&ctx, &vec![2.0; 70 + rank], a.view_mut())), ErrorKind::Shape);
        assert_eq!(kind(element(&ctx, a.view(), rank, 0).map(drop)), ErrorKind::Inconsistent);
        assert_eq!(kind(hadamard(&ctx, b.view().transpose(), a.view_mut())), ErrorKind::Shape);
        assert_eq!(kind(trace_of_product(&ctx, a.view(), b.view()).map(drop)), ErrorKind::Shape);
        assert_eq!(kind(fill_other_triangle(&ctx, a.view_mut().hermitian(Uplo::Lower))), ErrorKind::Shape);
        // SAFETY: the context has no GPU, so the call fails without using the pointer.
        let borrowed = unsafe { Matrix::<f64>::from_device(&ctx, a.layout(), std::ptr::null_mut(), 70) };
        assert_eq!(kind(borrowed.map(drop)), ErrorKind::Argument);
        assert_eq!(row_sums(&ctx, a.view()).unwrap(), [90.0; 70]);
    });
}

#[test]
fn any_view_is_saved_and_read_back_and_a_failed_write_leaves_nothing() {
    let folder = folder();
    on_ranks(&[1, 4], || {
        let grid = Grid::world().unwrap();
        let ctx = Context::new(&grid).unwrap();
        let path = folder.join("a.npy");
        let a =
            Matrix::from_fn(&grid, Layout::new(9, 150).blocks(2, 7), |i, j| Complex::new(i as f32, j as f32)).unwrap();
        for view in [a.view().slice(..0, ..).unwrap(), a.view(), a.view().slice(1..3, 5..).unwrap().adjoint()] {
            write_npy(&ctx, &path, view).unwrap();
            let wide = gather_all(&ctx, read_npy::<Complex<f64>>(&ctx, &path).unwrap().view()).unwrap();
            assert_eq!(wide.mapv(|x| Complex::new(x.re as f32, x.im as f32)), gather_all(&ctx, view).unwrap());
        }
        for (failure, phrase) in [
            (read_npy::<f64>(&ctx, &path).unwrap_err(), "holds complex64, which does not fit float64"),
            (read_npy::<f64>(&ctx, folder.join("none.npy")).unwrap_err(), "none.npy: cannot read it"),
            (read_npy::<f64>(&ctx, file!()).unwrap_err(), "not a NumPy"),
            (write_npy(&ctx, &folder, a.view()).unwrap_err(), "not a regular file"),
        ] {
            assert!(failure.kind() == ErrorKind::File && failure.to_string().contains(phrase), "{failure}");
        }
        let apart = write_npy(&ctx, folder.join(format!("{}.npy", grid.rank() / 2)), a.view().slice(..0, ..).unwrap());
        assert_eq!(apart.is_err(), grid.size() > 1);
        world().barrier();
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
    });
}

/// C source of a library that imitates NFS. It logs whether each write starts and ends on a page boundary, which a
/// write must do except at the end of the file. It also makes ranks other than the first see a stale folder for a while
/// after a file is renamed.
const NETWORK_FILE_SYSTEM: &str = r#"#include <dlfcn.h>
    #include <errno.h>
    #include <stdarg.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static int stale = 12;
    static int is_hidden(const char *path) {
        const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
        return path && strstr(path, "shared.npy") && rank && atoi(rank) > 0 && access(path, F_OK) == 0 && stale-- > 0 && (errno = ENOENT);
    }
    int open64(const char *path, int flags, ...) {
        va_list rest;
        va_start(rest, flags);
        return is_hidden(path) ? -1 : ((int (*)(const char *, int, int))dlsym(RTLD_NEXT, "open64"))(path, flags, va_arg(rest, int));
    }
    int statx(int folder, const char *path, int flags, unsigned mask, void *found) {
        return is_hidden(path) ? -1 : ((int (*)(int, const char *, int, unsigned, void *))dlsym(RTLD_NEXT, "statx"))(folder, path, flags, mask, found);
    }
    ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t at) {
        fprintf(stderr, "<%s start>%s\n", at % 65536 ? "odd" : "even", len % 65536 ? "<odd end>" : "");
        return ((ssize_t (*)(int, const void *, size_t, off64_t))dlsym(RTLD_NEXT, "pwrite64"))(file, bytes, len, at);
    }"#;

#[test]
fn no_two_ranks_write_within_one_page_and_all_find_the_file_at_once() {
    let folder = folder();
    let is_launcher = std::env::var_os("SLATE_TEST_RANK").is_none();
    let preload =
        if is_launcher { compile_c_library("libnfs.so", NETWORK_FILE_SYSTEM, &["-ldl"]) } else { String::new() };
    let outcome = launch_self(5, &[("LD_PRELOAD", preload)], || {
        let grid = Grid::world().unwrap();
        let ctx = Context::new(&grid).unwrap();
        let path = folder.join("shared.npy");
        // At this size, some ranks' parts of the file contain the start of an aligned write unit, and some do not.
        let a = Matrix::from_fn(&grid, (1001, 601), |i, j| (i + 1001 * j) as f64).unwrap();
        write_npy(&ctx, &path, a.view()).unwrap();
        assert_eq!(read_npy::<f64>(&ctx, &path).unwrap().local(), a.local());
    });
    outcome.finishes(5).says(3, "<even start>").says(0, "<odd start>").says(1, "<odd end>");
}

#[test]
fn the_self_consistent_example_converges_alike_on_any_ranks_and_restarts() {
    let example = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("self_consistent");
    let folder = folder();
    let first = Outcome::of(mpirun(4).arg(&example).current_dir(&folder))
        .exits(0)
        .says(1, "120.000000 electrons")
        .says(0, "step 1:");
    let energy = first.text.split_once("band energy").unwrap().1.lines().next().unwrap();
    Outcome::of(Command::new(&example).current_dir(&folder)).exits(0).says(1, "converged at step 1:").says(1, energy);
}
