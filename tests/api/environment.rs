//! Tests of programs that enable floating-point traps, change the rounding mode, limit their memory, or use their own
//! threads.

use slate::*;
use slate_testkit::oracle::noise;
use slate_testkit::process::{holds_in_forked_child, rounding_up, with_address_space_limit, with_traps};
use slate_testkit::{launch_self, on_ranks};

fn filled(grid: &Grid, n: usize, element: impl Fn(usize, usize) -> f64) -> Matrix<'static, f64> {
    Matrix::from_fn(grid, (n, n), element).unwrap()
}

fn is_all(ctx: &Context, a: &Matrix<'_, f64>, value: f64) -> bool {
    gather_all(ctx, a.view()).unwrap().iter().all(|&x| x == value)
}

#[test]
fn no_thread_traps_and_the_caller_keeps_its_traps() {
    on_ranks(&[2], || {
        // The worker threads are created while the traps are enabled.
        let ctx = with_traps(|| Options::new().threads(3).context(&Grid::world().unwrap()).unwrap());
        let grid = ctx.grid();
        let n = 400;
        let [huge, mut c] = [1e200, 0.0].map(|value| filled(grid, n, |_, _| value));
        with_traps(|| gemm(&ctx, 1.0, huge.view(), huge.view(), 0.0, c.view_mut())).unwrap();
        assert!(is_all(&ctx, &c, f64::INFINITY));

        let mut a = filled(grid, n, |i, j| (((i + 1) * (j + 1)) as f64).cos());
        assert_eq!(with_traps(|| potrf(&ctx, a.view_mut().hermitian(Uplo::Lower))).unwrap_err().index(), Some(1));
        assert!(norm(&ctx, Norm::Max, a.view()).unwrap() < 4.0);

        let [mut a, mut u] = [(); 2].map(|()| filled(grid, 80, |i, j| noise(1, i, j).re * f64::from(j != 6)));
        assert!(with_traps(|| gesvd(&ctx, a.view_mut(), Some(u.view_mut()), None)).unwrap()[79] < 1e-13);

        let mut a = filled(grid, n, |_, _| f64::NAN);
        let failure = with_traps(|| heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., None)).unwrap_err();
        assert_eq!(failure.kind(), ErrorKind::NotFinite);
    });
}

#[test]
fn workers_round_as_the_caller_does_at_each_call() {
    on_ranks(&[1], || {
        let ctx = Options::new().threads(3).context(&Grid::world().unwrap()).unwrap();
        let tiny = filled(ctx.grid(), 600, |_, _| 1e-20);
        for is_upward in [true, false, true] {
            let mut c = filled(ctx.grid(), 600, |_, _| 1.0);
            let mut add = || gemm(&ctx, 1.0, tiny.view(), tiny.view(), 1.0, c.view_mut()).unwrap();
            if is_upward {
                rounding_up(add)
            } else {
                add()
            }
            assert!(gather_all(&ctx, c.view()).unwrap().iter().all(|&x| (x > 1.0) == is_upward));
        }
    });
}

#[test]
fn under_any_limit_a_product_is_right_or_refused() {
    for blas in ["libopenblas.so.0", "embedded"] {
        let outcome = launch_self(2, &[("SLATE_BLAS", blas)], || {
            let ctx = Options::new().threads(4).context(&Grid::world().unwrap()).unwrap();
            let ones = filled(ctx.grid(), 900, |_, _| 1.0);
            // Each thread needs 4 MiB for the embedded gemm, and 128 for OpenBLAS.
            let has_run = [1, 6, 12, 20, 60, 150, 300, 450, 700].map(|mib: usize| {
                let mut c = filled(ctx.grid(), 900, |_, _| 7.0);
                let mut multiply = || gemm(&ctx, 1.0, ones.view(), ones.view(), 0.0, c.view_mut());
                let outcome =
                    if ctx.grid().rank() == 1 { with_address_space_limit(mib << 20, multiply) } else { multiply() };
                assert!(outcome.as_ref().err().is_none_or(|failure| failure.kind() == ErrorKind::OutOfMemory));
                assert!(is_all(&ctx, &c, if outcome.is_ok() { 900.0 } else { 7.0 }));
                outcome.is_ok()
            });
            assert!(!has_run[0] && has_run[4..] == [true; 5], "{has_run:?}");
        });
        outcome.finishes(2);
    }
}

#[test]
fn threads_with_a_grid_each_solve_at_once() {
    on_ranks(&[2], || {
        use mpi::traits::Communicator;
        struct Sent(mpi::topology::SimpleCommunicator);
        // SAFETY: MPI runs with MPI_THREAD_MULTIPLE, and only one thread uses each communicator.
        unsafe impl Send for Sent {}

        let (_universe, level) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
        assert_eq!(level, mpi::Threading::Multiple);
        let solve = |comm: Sent| {
            let grid = Grid::new(&comm.0, 1, 2, GridOrder::RowMajor).unwrap();
            let ctx = Options::new().threads(2).eig_stages(Stages::Two).context(&grid).unwrap();
            for n in (20..300).step_by(40) {
                let mut a = filled(&grid, n, |i, j| 1.0 + f64::from(i == j));
                let values = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., None).unwrap();
                assert!((values[0] - 1.0).abs() < 1e-11 && (values[n - 1] - (n + 1) as f64).abs() < 1e-11);
            }
        };
        let comms = [(); 2].map(|()| Sent(world().duplicate()));
        std::thread::scope(|scope| comms.into_iter().for_each(|comm| drop(scope.spawn(move || solve(comm)))));
    });
}

#[test]
fn a_thread_that_mpi_does_not_admit_gets_no_grid() {
    for level in ["funneled", "serialized"] {
        let outcome = launch_self(1, &[("LEVEL", level)], || {
            let is_serialized = std::env::var("LEVEL").unwrap() == "serialized";
            let _universe = is_serialized.then(|| mpi::initialize_with_threading(mpi::Threading::Serialized));
            world();
            let outcome =
                std::thread::spawn(|| Grid::new(&world(), 1, 1, GridOrder::RowMajor).map(drop)).join().unwrap();
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Unavailable);
        });
        outcome.finishes(1);
    }
}

#[test]
fn a_forked_child_computes_alone_with_fresh_threads_and_leaves_its_parents_mpi() {
    on_ranks(&[2], || {
        let context = || Options::new().threads(3).context(&Grid::world().unwrap()).unwrap();
        let solve = |ctx: &Context, a: &mut Matrix<'_, f64>| heev(ctx, a.view_mut().hermitian(Uplo::Lower), ..1, None);
        let is_right = |ctx: &Context, lowest: f64| {
            let mut a = filled(ctx.grid(), 500, |i, j| 1.0 + lowest * f64::from(i == j));
            (solve(ctx, &mut a).unwrap()[0] - lowest).abs() < 1e-10
        };
        let ctx = context();
        let mut inherited = filled(ctx.grid(), 9, |_, _| 1.0);
        assert!(is_right(&ctx, 1.0));
        assert!(holds_in_forked_child(|| {
            let own = context();
            let refusal = solve(&ctx, &mut inherited).unwrap_err();
            own.grid().size() == 1 && is_right(&own, 3.0) && refusal.kind() == ErrorKind::Unavailable
        }));
        assert!(is_right(&ctx, 5.0));
    });
}
