//! Checks the bytes copied between host and device, the kernel launches and the waits against formulas in n. The
//! formulas exclude the cost of result verification.

use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::launch_self;
use slate_testkit::standin::{VENDORS, library, machine};

use crate::{Counts, UNCHECKED, dry, integer, multiply, on_devices, solve, tuned};

/// Block sizes of about an eighth of the real ones, so that order n here behaves like order 8 n.
const SMALL: Tuning = Tuning {
    panel: 128,
    block: 32,
    band: 16,
    hetrd_panel: 8,
    subgrid_columns: 32,
    tsqr_rows: 512,
    batch_sweeps: 32,
    subtree: 64,
    multipole_leaf: 64,
    min_batch_rows: 64,
    min_batch_elements: 0,
    margin_to_form_q: 25,
    ..Tuning::GPU
};

/// Asserts that `found` lies between a third of `formula` and `formula`.
#[track_caller]
fn assert_within(what: &str, found: usize, formula: usize) {
    assert!(formula / 3 <= found && found <= formula, "{what}: {found}, where the formula gives {formula}");
}

#[test]
fn the_operations_around_a_solver_leave_a_matrix_on_its_gpu() {
    for vendor in VENDORS {
        let outcome = launch_self(1, &machine(vendor, &[]), || {
            let ctx = on_devices().unwrap();
            let n = 300;
            let mut a = Matrix::from_fn(ctx.grid(), (n, n), |i, j| f64::from(i >= j)).unwrap();
            scale(&ctx, 2.0, a.view_mut()).unwrap();
            let counts = Counts::during(&mut || {
                fill_other_triangle(&ctx, a.view_mut().hermitian(Uplo::Lower)).unwrap();
                let b = a.try_clone(&ctx).unwrap();
                hadamard(&ctx, b.view().transpose(), a.view_mut()).unwrap();
                scale_rows(&ctx, &vec![0.5; n], a.view_mut()).unwrap();
                scale_columns(&ctx, &vec![1.5; n], a.view_mut()).unwrap();
                assert_eq!(row_sums(&ctx, a.view()).unwrap(), vec![3.0 * n as f64; n]);
                assert_eq!(
                    [trace(&ctx, a.view()), element(&ctx, a.view(), 1, 7)].map(Result::unwrap),
                    [3.0 * n as f64, 3.0]
                );
                assert_eq!(trace_of_product(&ctx, a.view(), b.view()).unwrap(), (6 * n * n) as f64);
            });
            assert_within("bytes down", counts.bytes_down, 4 * 8 * n);
            assert!(counts.bytes_up < 8 * n * n / 10);
        });
        outcome.finishes(1);
    }
}

#[test]
fn two_products_in_a_row_move_nothing_to_the_host() {
    for vendor in VENDORS {
        let outcome = launch_self(1, &machine(vendor, &[UNCHECKED]), || {
            let ctx = on_devices().unwrap();
            let n = 300;
            let [a, mut b, mut c] = [(); 3]
                .map(|()| Matrix::from_fn(ctx.grid(), Layout::new(n, n).blocks(16, 16), integer::<f64>).unwrap());
            let mut twice = || {
                gemm(&ctx, 1.0, a.view(), a.view(), 0.0, b.view_mut()).unwrap();
                gemm(&ctx, 1.0, b.view().transpose(), a.view(), 0.0, c.view_mut()).unwrap();
            };
            let first = Counts::during(&mut twice);
            let again = Counts::during(&mut twice);
            assert_eq!((first.bytes_up, first.bytes_down, first.launches, first.waits), (8 * n * n, 0, 2, 2));
            assert_eq!((again.bytes_up, again.bytes_down, again.launches, again.allocations), (0, 0, 2, 0));
        });
        outcome.finishes(1);
    }
}

#[test]
fn a_product_on_four_ranks_takes_a_few_calls_for_each_panel_whatever_the_blocks() {
    let outcome = launch_self(4, &machine("cuda", &[UNCHECKED]), || {
        let ctx = tuned(&Grid::world().unwrap(), SMALL, Stages::Two);
        for (n, nb) in [(256, 4), (512, 4), (512, 64)] {
            let counts = multiply::<f64>(&ctx, [n; 3], nb);
            let panels = n / SMALL.panel;
            let share = 8 * n * n / 4;
            // The operands are uploaded. A rank then packs its part of A and B, and unpacks the rows and columns that
            // it needs.
            assert_within("bytes up", counts.bytes_up, 8 * share);
            assert_within("bytes down", counts.bytes_down, 4 * share);
            assert_within("launches", counts.launches, 12 * panels);
            assert_within("waits", counts.waits, 2 * panels + 2);
        }
    });
    outcome.finishes(4);
}

#[test]
fn the_check_of_results_adds_a_few_launches_and_moves_only_vectors() {
    let outcome = launch_self(1, &machine("cuda", &[]), || {
        let costs = |verify: bool, n: usize| {
            let ctx = Options::new().target(Target::Devices).verify(verify).context(&Grid::world().unwrap()).unwrap();
            // The first solve includes the kernels' trials, so only the second is counted.
            [(); 2].map(|()| solve::<f64>(&ctx, n, 32, Uplo::Lower))[1]
        };
        for n in [200, 400] {
            let [without, with] = [false, true].map(|verify| costs(verify, n));
            assert_within("launches", with.launches - without.launches, 40);
            assert_within("bytes down", with.bytes_down - without.bytes_down, 16 * 8 * n);
            assert_within("waits", with.waits - without.waits, 12);
        }
    });
    outcome.finishes(1);
}

#[test]
fn with_the_chase_on_the_host_the_eigensolver_costs_what_its_formulas_say() {
    for (ranks, variables) in [(1, &[][..]), (4, &[]), (4, &[("LD_PRELOAD", &*library())])] {
        let variables = [variables, &[("SLATE_EIG_CHASE", "host"), UNCHECKED]].concat();
        let outcome = launch_self(ranks, &machine("cuda", &variables), || {
            let ctx = tuned(&Grid::world().unwrap(), SMALL, Stages::Two);
            // This warm-up solve runs the kernels' trials, which must not be counted.
            solve::<f64>(&ctx, 256, 8, Uplo::Lower);
            let Tuning { panel, band, batch_sweeps, leaf, subtree, multipole_leaf, min_batch_rows, .. } = SMALL;
            let ranks = ctx.grid().size();
            let is_direct = std::env::var("LD_PRELOAD").is_ok();
            for n in [256, 512, 768] {
                let counts = solve::<f64>(&ctx, n, 8, Uplo::Lower);
                let matrix = 8 * n * n;
                let steps = n / band;
                let batches = n / batch_sweeps;
                let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;

                // A's triangle, the second stage's reflectors, the subtrees and each level's points are uploaded, and
                // the band is downloaded. With staging, the panels of both reductions and the rows of Q are copied too.
                let thin = 8 * n * (3 * band + batch_sweeps + subtree + 24 * levels);
                let staged = if ranks > 1 && !is_direct { matrix } else { 0 };
                // The ranks all-reduce a square matrix for each panel of he2hb, and Vᴴ V for each panel of the
                // back-transformation. The back-transformation's panels are narrow here.
                let inner_products = if ranks > 1 { 8 * n * (band + panel / 4) } else { 0 };
                assert_within("bytes up", counts.bytes_up, matrix / 2 / ranks + matrix / 2 + thin + 3 * staged);
                assert_within(
                    "bytes down",
                    counts.bytes_down,
                    8 * n * (3 * band + 8) + inner_products + 5 * staged / 2,
                );

                // The launches come from the staircase updates of he2hb, the diagonals of unmtr_hb2st, a few for each
                // panel, and the multipole method's terms for each batch of rows.
                let per_step = if ranks > 1 { 70 } else { 30 };
                let terms = 12 * levels * (n / multipole_leaf) * (n / ranks / min_batch_rows);
                assert_within(
                    "launches",
                    counts.launches,
                    steps * (per_step + 10 * n / panel) + 2 * batches * (steps + 8) + terms,
                );
                // A narrow panel of the back-transformation has three all-reduces. On the direct path, each all-reduce
                // also waits for the additions of every round.
                let narrow_panels = n / (panel / 8);
                let additions = if is_direct { 2 * steps + 4 * narrow_panels } else { 0 };
                let for_messages = if ranks > 1 { 14 * steps + narrow_panels + additions } else { 0 };
                assert_within("waits", counts.waits, batches + 12 + for_messages);
            }
        });
        outcome.finishes(ranks);
    }
}

/// The cost of `heev` with all eigenvectors on one rank, in a dry run, with the operands already on the device.
struct Resident {
    counts: Counts,
    host_flops: usize,
}

impl Resident {
    fn solve<T: Scalar>(ctx: &Context, n: usize) -> Self {
        let [mut a, mut z] = [(); 2].map(|()| dry::resident::<T>(ctx, n));
        let before = slate_core::meter::Counts::now();
        let counts =
            Counts::during(|| _ = heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap());
        let meter = before.elapsed();
        Self { counts, host_flops: (meter.flops - meter.device_flops) as usize }
    }
}

#[test]
fn on_one_rank_the_eigensolver_leaves_the_host_little_to_move_compute_or_wait_for() {
    dry::run(&[("SLATE_EIG_CHASE", "devices")], || {
        let Tuning { leaf, subtree, .. } = Tuning::GPU;
        for (n, band) in [(3000, 64), (3000, 8), (6000, 64), (6000, 8)] {
            let ctx = tuned(&Grid::world().unwrap(), Tuning { band, ..Tuning::GPU }, Stages::Two);
            let Resident { counts, host_flops } = Resident::solve::<f64>(&ctx, n);
            let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;
            // The subtrees, and each level's points and index tables, are uploaded. The columns' magnitudes and the
            // tridiagonal matrix are downloaded.
            assert_within("bytes up", counts.bytes_up, 8 * n * (subtree + 20 * levels));
            assert_within("bytes down", counts.bytes_down, 8 * n * 4);
            // The host's flops are for the secular equations.
            assert_within("the host's flops", host_flops, 60 * n * n);
            // Each stage waits once. Three more waits occur if the ring buffer of tables happens to wrap around.
            assert_within("waits", counts.waits, 12);
        }
    });
}

#[test]
fn a_panel_of_the_first_stage_takes_a_few_launches() {
    dry::run(&[], || {
        let n = 6000;
        let ctx = tuned(&Grid::world().unwrap(), Tuning::GPU, Stages::Two);
        let mut a = dry::resident::<f64>(&ctx, n);
        let panel = a.view_mut().slice(.., ..Tuning::GPU.band).unwrap();
        // The limit includes the copy kernels. One launch for each column would alone make 66.
        assert_within("launches", Counts::during(|| _ = geqrf(&ctx, panel).unwrap()).launches, 32);
    });
}

#[test]
fn at_full_size_four_fifths_of_the_flops_are_in_large_products() {
    dry::run(&[], || {
        let n = 30_000;
        let Resident { counts, .. } = Resident::solve::<f64>(&on_devices().unwrap(), n);
        // The chase takes 3 b n² multiply-adds, and the panels and the triangular factors under 2 b n².
        let kernels = 5 * Tuning::GPU.band * n * n;
        let share = counts.large_products as f64 / (counts.products + kernels) as f64;
        assert!(share >= 0.8 && counts.products >= 2 * n * n * n, "{share} of {counts:?}");
    });
}

#[test]
fn the_eigensolver_takes_3m_if_that_is_faster_and_a_callers_product_never_does() {
    for slower in ["3", "4"] {
        dry::run(&[("STANDIN_SLOW_GEMM", slower), ("STANDIN_MODEL", slower)], || {
            type T = Complex<f64>;
            let ctx = tuned(&Grid::world().unwrap(), Tuning::GPU, Stages::Two);
            let n = 2000;
            // The first solve's counts include the trial that times 3M, so only the second solve is checked.
            let [_, Counts { products, products_3m, .. }] = [(); 2].map(|()| Resident::solve::<T>(&ctx, n).counts);
            let is_faster = std::env::var("STANDIN_SLOW_GEMM").unwrap() == "4";
            assert!(
                if is_faster { products_3m > products / 4 } else { products_3m == 0 },
                "{products_3m} of {products}"
            );

            let [a, mut c] = [(); 2].map(|()| dry::resident::<T>(&ctx, n));
            let counts = Counts::during(|| gemm(&ctx, T::ONE, a.view(), a.view(), T::ZERO, c.view_mut()).unwrap());
            assert_eq!((counts.products, counts.products_3m), (n * n * n, 0));
        });
    }
}
