//! Tests the results of products, norms and the eigensolver on devices, and the placement of ranks on GPUs.

use slate::mpi::traits::Communicator;
use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::standin::{VENDORS, library, machine};
use slate_testkit::{for_cases, launch_self, oracle};

use crate::{dense, integer, multiply, on_devices, setups, solve, tuned};

/// Checks the norms of a Hermitian submatrix, and a sum with a transposed operand, against the host's results.
fn measure_and_add<T: Scalar>(ctx: &Context, n: usize, nb: usize) {
    let layout = Layout::new(n + 3, n + 1).blocks(nb, nb + 1).first_block(2, 5);
    let results = [ctx, &Context::new(ctx.grid()).unwrap()].map(|ctx| {
        let [a, mut b] = [(); 2].map(|()| Matrix::from_fn(ctx.grid(), layout, integer::<T>).unwrap());
        let part = a.view().slice(3.., 1..).unwrap();
        let factor = T::from_parts(2.0, -1.0);
        add(ctx, factor, part.adjoint(), factor, b.view_mut().slice(1..n + 1, ..n).unwrap()).unwrap();
        let norms = [Norm::Max, Norm::One, Norm::Frobenius]
            .map(|which| norm(ctx, which, part.hermitian(Uplo::Upper)).unwrap().into());
        b.view_mut().slice(2..3, ..1).unwrap().fill_with(|_, _| T::from_parts(f64::NAN, f64::INFINITY));
        assert!(norm(ctx, Norm::Max, b.view()).unwrap().into().is_nan());
        (dense(ctx, b.view().slice(3.., ..).unwrap()), norms)
    });
    oracle::assert_near("the sum", &results[0].0, &results[1].0, 0.0);
    results[0]
        .1
        .iter()
        .zip(results[1].1)
        .for_each(|(found, expected): (&f64, f64)| assert!((found - expected).abs() <= 1e-6 * expected));
}

fn everything<T: Scalar>(ctx: &Context, sizes: [usize; 3], nb: usize) {
    solve::<T>(ctx, sizes[0], nb, [Uplo::Lower, Uplo::Upper][sizes[1] % 2]);
    multiply::<T>(ctx, sizes, nb);
    measure_and_add::<T>(ctx, sizes[2], nb);
}

#[test]
fn all_routines_are_right_in_all_precisions_on_any_grid_staged_or_direct() {
    let preloaded = [("LD_PRELOAD", &*library()), ("SLATE_GPU_AWARE_MPI", "1")];
    let staged = [("SLATE_GPU_AWARE_MPI", "0")];
    let eager = ("STANDIN_EAGER", "1");
    let on_device = ("SLATE_EIG_CHASE", "devices");
    for (vendor, ranks, variables) in [
        ("cuda", 1, &staged[..]),
        ("hip", 1, &[on_device]),
        ("hip", 2, &staged),
        ("hip", 4, &[staged[0], eager, on_device]),
        ("cuda", 2, &[preloaded[0], eager, on_device]),
        ("cuda", 4, &preloaded),
        ("cuda", 6, &staged),
        ("hip", 3, &preloaded),
    ] {
        let outcome = launch_self(ranks, &machine(vendor, variables), || {
            for_cases(12, (setups(), [1..70usize, 1..40, 1..40], 1..12usize), |(setup, sizes, nb)| {
                let ctx = setup.context();
                [everything::<f32>, everything::<f64>, everything::<Complex<f32>>, everything::<Complex<f64>>]
                    .iter()
                    .for_each(|check| check(&ctx, sizes, nb));
            });
        });
        outcome.finishes(ranks).says(0, "stand-in:").says(0, "its test").says(0, "alike");
    }
}

#[test]
fn close_eigenvalues_and_panels_whose_columns_underflow_are_right() {
    fn check<T: Scalar>(ctx: &Context, element: impl Fn(usize, usize) -> f64) {
        let n = 64;
        let narrow = |i, j| T::from_parts(element(i, j), 0.0);
        let [mut a, mut z] = [(); 2].map(|()| Matrix::from_fn(ctx.grid(), (n, n), narrow).unwrap());
        let whole = dense(ctx, a.view());
        let values = heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap();
        let values: Vec<f64> = values.into_iter().map(Into::into).collect();
        oracle::assert_eigenpairs(&whole, &values, &dense(ctx, z.view()), slate_core::scalar::epsilon::<T>());
    }
    let body = || {
        let tuning = Tuning {
            batch_sweeps: 8,
            slice_rows: 1,
            margin_to_form_q: 0,
            leaf: 8,
            subtree: 8,
            block: 4,
            band: 29,
            hetrd_panel: 13,
            subgrid_columns: 1,
            ..Tuning::GPU
        };
        let contexts = [Stages::One, Stages::Two].map(|stages| tuned(&Grid::world().unwrap(), tuning, stages));
        let string = |i: usize, j: usize| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)];
        let graded = |by: f64| move |i: usize, j: usize| ((i * j) as f64).cos() * by.powi((i + j) as i32);
        for element in [&string as &dyn Fn(usize, usize) -> f64, &|_, _| 0.3, &|_, _| 0.0, &graded(0.2), &graded(1e-5)]
        {
            [check::<f32>, check::<f64>, check::<Complex<f32>>, check::<Complex<f64>>]
                .iter()
                .for_each(|check| contexts.iter().for_each(|ctx| check(ctx, element)));
        }
    };
    for (ranks, chase) in [(2, "host"), (1, "devices")] {
        launch_self(ranks, &machine("cuda", &[("SLATE_EIG_CHASE", chase)]), body).finishes(ranks);
    }
}

#[test]
fn block_sizes_from_the_environment_hold_if_they_are_valid() {
    let solves = || _ = solve::<f64>(&on_devices().unwrap(), 150, 16, Uplo::Lower);
    for (tuning, warnings) in [("band=5,sweeps=10,panel=16", 0), ("BAND=100, delayed=1", 0), ("band=0", 1)] {
        let variables =
            machine("hip", &[("SLATE_GPU_TUNING", tuning), ("SLATE_EIG_STAGES", "2"), ("SLATE_EIG_CHASE", "devices")]);
        launch_self(1, &variables, solves).finishes(1).says(warnings, "ignoring SLATE_GPU_TUNING");
    }
}

#[test]
fn a_few_vectors_go_back_through_the_band_in_sliding_windows() {
    fn check<T: Scalar>(ctx: &Context) {
        // So few vectors are wanted that passing their rows between windows costs less than the reflectors that it
        // saves.
        let n = 200;
        let wanted = 90..94;
        let [mut a, mut z] =
            [n, wanted.len()].map(|cols| Matrix::from_fn(ctx.grid(), (n, cols), integer::<T>).unwrap());
        let lower = dense(ctx, a.view());
        let values = heev(ctx, a.view_mut().hermitian(Uplo::Lower), wanted, Some(z.view_mut())).unwrap();
        let (values, z): (Vec<f64>, _) = (values.into_iter().map(Into::into).collect(), dense(ctx, z.view()));
        oracle::assert_eigenpairs(
            &oracle::hermitian(n, |i, j| lower[(i, j)]),
            &values,
            &z,
            slate_core::scalar::epsilon::<T>(),
        );
    }
    for variables in [machine("hip", &[]), machine("cuda", &[("LD_PRELOAD", &library())])] {
        let outcome = launch_self(4, &variables, || {
            let tuning = Tuning { block: 16, band: 3, batch_sweeps: 3, subgrid_columns: 1, ..Tuning::GPU };
            let on =
                |p: usize| tuned(&Grid::new(&world(), p, 4 / p, GridOrder::RowMajor).unwrap(), tuning, Stages::Two);
            check::<f32>(&on(4));
            check::<Complex<f64>>(&on(2));
        });
        outcome.finishes(4).says(0, "stand-in:");
    }
}

#[test]
fn rocblas_may_use_atomics_on_no_stream() {
    let outcome = launch_self(1, &machine("hip", &[]), || {
        let _ctx = crate::on_devices().unwrap();
        let mut counts = [0; 2];
        // SAFETY: `standin_handles` has this signature, and writes two counts.
        unsafe {
            let standin = libloading::Library::new(library()).unwrap();
            standin.get::<unsafe extern "C" fn(&mut [usize; 2])>("standin_handles").unwrap()(&mut counts);
        }
        assert_eq!(counts, [3, 0], "all handles, and those that allow atomics");
    });
    outcome.finishes(1);
}

#[test]
fn a_resident_matrix_times_its_own_transposed_view_is_right_on_a_1x4_grid() {
    for vendor in VENDORS {
        let outcome = launch_self(4, &machine(vendor, &[]), || {
            let grid = Grid::new(&world(), 1, 4, GridOrder::ColumnMajor).unwrap();
            let ctx = Options::new().target(Target::Devices).context(&grid).unwrap();
            let [mut a, mut c] =
                [(300, 700), (300, 300)].map(|shape| Matrix::from_fn(&grid, shape, integer::<f32>).unwrap());
            scale(&ctx, 2.0, a.view_mut()).unwrap();
            assert_eq!(a.tile_residency(0, grid.position().1).unwrap(), Some(Residency::Device));
            gemm(&ctx, 1.0, a.view(), a.view().transpose(), 0.0, c.view_mut()).unwrap();
            let a = dense(&ctx, a.view());
            oracle::assert_near("A Aᵀ", &dense(&ctx, c.view()), &a.dot(&a.t()), 0.0);
        });
        outcome.finishes(4);
    }
}

#[test]
fn each_rank_takes_a_gpu_of_its_own_even_in_a_grid_of_its_own() {
    for alone in ["yes", "no"] {
        let outcome = launch_self(4, &machine("hip", &[("ALONE", alone), ("SLATE_GPU_AWARE_MPI", "0")]), || {
            let rank = world().rank();
            let alone = std::env::var("ALONE").unwrap() == "yes";
            let pool = world().split_by_color(mpi::topology::Color::with_value(if alone { rank } else { 0 })).unwrap();
            let grid = Grid::new(&pool, 1, pool.size() as usize, GridOrder::RowMajor).unwrap();
            let ctx = Options::new().target(Target::Devices).context(&grid).unwrap();
            assert_eq!(multiply::<f64>(&ctx, [9; 3], 2).device, rank as usize + 1);
            assert_eq!(multiply::<f64>(&on_devices().unwrap(), [9; 3], 2).device, rank as usize + 1);
        });
        outcome.finishes(4).says(0, "slate:");
    }
}

#[test]
fn crowded_and_idle_gpus_get_one_warning() {
    for (ranks, gpus, warning) in [(5, "1", "has 5 ranks on one GPU"), (2, "8", "has 6 of its 8 visible GPUs idle")] {
        let body = || (0..2).for_each(|_| _ = multiply::<f64>(&on_devices().unwrap(), [9; 3], 2));
        launch_self(ranks, &machine("cuda", &[("STANDIN_GPUS", gpus)]), body).finishes(ranks).says(1, warning);
    }
}
