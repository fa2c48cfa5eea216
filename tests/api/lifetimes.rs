use slate::mpi::raw::AsRaw;
use slate::mpi::topology::Color;
use slate::mpi::traits::Communicator;
use slate::*;
use slate_testkit::on_ranks;

/// Solves for the modes of a vibrating string, and compares them with the known eigenpairs.
fn solve_string(grid: &Grid, n: usize) {
    let ctx = Context::new(grid).unwrap();
    let layout = Layout::new(n, n).blocks(8, 8);
    let mut a = Matrix::from_fn(grid, layout, |i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]).unwrap();
    let mut z = Matrix::<f64>::zeros(grid, layout).unwrap();
    let values = heev(&ctx, a.view_mut().hermitian(Uplo::Upper), .., Some(z.view_mut())).unwrap();
    let z = gather_all(&ctx, z.view()).unwrap();
    let step = std::f64::consts::PI / (n + 1) as f64;
    for (k, value) in values.into_iter().enumerate() {
        let mode = ndarray::Array1::from_shape_fn(n, |i| (step * ((i + 1) * (k + 1)) as f64).sin());
        assert!((value - 2.0 + 2.0 * (step * (k + 1) as f64).cos()).abs() < 1e-13);
        assert!((z.column(k).dot(&mode).powi(2) / mode.dot(&mode) - 1.0).abs() < 1e-12);
    }
}

#[test]
fn a_solve_on_four_ranks_and_then_on_all_eight_works() {
    on_ranks(&[8], || {
        let chosen = if world().rank() % 2 == 1 { Color::with_value(0) } else { Color::undefined() };
        if let Some(four) = world().split_by_color(chosen) {
            solve_string(&Grid::new(&four, 2, 2, GridOrder::ColumnMajor).unwrap(), 150);
        }
        solve_string(&Grid::world().unwrap(), 150);
    });
}

#[test]
fn thousands_of_grids_leave_memory_and_communicators_flat() {
    on_ranks(&[2], || {
        // MPI returns the lowest free handle, so the next handle reveals leaked communicators.
        // SAFETY: the duplicate communicator stays alive until the call returns.
        let next_handle = || unsafe { mpi::ffi::RSMPI_Comm_c2f(world().duplicate().as_raw()) };
        let cycle = |grids: usize| {
            (0..grids).for_each(|_| solve_string(&Grid::world().unwrap(), 10));
            (slate_testkit::process::memory("VmRSS"), next_handle())
        };
        let before = cycle(200);
        let after = cycle(3000);
        assert!(after.0 < before.0 + (1 << 20), "{before:?}, {after:?}");
        assert!(after.1.abs_diff(before.1) < 8, "{before:?}, {after:?}");
    });
}

#[test]
fn any_number_of_threads_works_under_plain_mpi_init() {
    on_ranks(&[2], || {
        let _universe = mpi::initialize().unwrap();
        let grid = Grid::world().unwrap();
        let solve = |threads: usize| {
            let ctx = Options::new().threads(threads).context(&grid).unwrap();
            let mut a = Matrix::from_fn(&grid, (400, 400), |i, j| (i.min(j) + 1) as f64).unwrap();
            let lowest: f64 = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), ..1, None).unwrap()[0];
            assert!((lowest - 0.25 / (std::f64::consts::PI / 801.0).cos().powi(2)).abs() < 1e-9, "{lowest}");
        };
        [1, 2, 7].into_iter().for_each(solve);
    });
}
