//! Checks the bytes copied between host and device, the kernel launches and the waits against formulas in n. The
//! formulas exclude the cost of result verification.

use std::cell::RefCell;
use std::rc::Rc;

use slate::*;
use slate_core::context::latest;
use slate_core::scalar::components;
use slate_core::tuning::Tuning;
use slate_core::tuning::algorithms::COLUMNS_FOR_DOUBLE_BATCH;
use slate_core::tuning::gpu::RING_DIVISOR;
use slate_testkit::launch_self;
use slate_testkit::standin::{VENDORS, library, machine};

use crate::{Counts, UNCHECKED, dry, integer, multiply, on_devices, solve, tuned};

/// Block sizes of about an eighth of the real ones, so that order n here behaves like order 8 n.
const SMALL: Tuning = Tuning {
    panel: 128,
    tile: 16,
    block: 32,
    band: 16,
    hetrd_panel: 8,
    subgrid_columns: 32,
    tsqr_rows: 512,
    batch_sweeps: 32,
    subtree: 64,
    multipole_leaf: 16,
    min_batch_rows: 64,
    min_batch_elements: 0,
    margin_to_form_q: 25,
    ..Tuning::GPU
};

/// Asserts that `found` differs from `formula` by at most a quarter of it.
#[track_caller]
fn assert_within(what: &str, found: usize, formula: usize) {
    assert!(found.abs_diff(formula) <= formula / 4, "{what}: found {found}, but the formula gives {formula}");
}

/// Returns the mean of all ranks' `count`.
fn mean(ctx: &Context, count: usize) -> usize {
    let mut sum = [count as f64];
    ctx.grid().sum(&mut sum).unwrap();
    sum[0] as usize / ctx.grid().size()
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
            assert_within("bytes down", counts.bytes_down, 3 * 8 * n);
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
            assert_within("bytes up", counts.bytes_up, 7 * share);
            assert_within("bytes down", counts.bytes_down, 2 * share);
            assert_within("launches", counts.launches, 6 * panels);
            assert_within("waits", counts.waits, 2 * panels + 1);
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
            assert_within("launches", with.launches - without.launches, 12);
            assert_within("bytes down", with.bytes_down - without.bytes_down, 9 * 8 * n);
            assert_within("waits", with.waits - without.waits, 7);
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
            let Tuning { band, batch_sweeps, leaf, subtree, .. } = SMALL;
            let ranks = ctx.grid().size();
            let is_direct = std::env::var("LD_PRELOAD").is_ok();
            for n in [256, 512, 768] {
                let counts = solve::<f64>(&ctx, n, 8, Uplo::Lower);
                let matrix = 8 * n * n;
                let steps = n / band;
                let is_doubled = n / ranks >= COLUMNS_FOR_DOUBLE_BATCH * batch_sweeps;
                let batches = n / batch_sweeps / if is_doubled { 2 } else { 1 };
                let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;

                // A's triangle, the second stage's reflectors, the subtrees and each level's points are uploaded, and
                // the band is downloaded. With staging, the panels of both reductions and the rows of Q are copied too.
                let thin = 8 * n * (3 * band + batch_sweeps + subtree + 24 * levels);
                let staged = if ranks > 1 && !is_direct { matrix } else { 0 };
                // The multipole method's terms are listed again for each batch of rows.
                let tables = levels * n * n / ranks;
                let up = matrix / 2 / ranks + matrix / 2 + thin + tables + 9 * staged / 4;
                assert_within("bytes up", counts.bytes_up, up);
                // The ranks on the grid's diagonal send less than the others.
                assert_within("bytes down", mean(&ctx, counts.bytes_down), 8 * n * (3 * band + 2) + 7 * staged / 4);

                // Every stage takes a fixed number of launches for each band's width of columns.
                assert_within("launches", counts.launches, steps * if ranks > 1 { 72 } else { 58 });
                // On the direct path, each all-reduce also waits for the additions of every round.
                let for_messages = if ranks > 1 { steps * if is_direct { 16 } else { 13 } } else { 0 };
                assert_within("waits", counts.waits, 10 + batches + for_messages);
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
    dry::run(1, &[("SLATE_EIG_CHASE", "devices")], || {
        let Tuning { leaf, subtree, .. } = Tuning::GPU;
        for (n, band) in [(3000, 64), (3000, 8), (6000, 64), (6000, 8)] {
            let ctx = tuned(&Grid::world().unwrap(), Tuning { band, ..Tuning::GPU }, Stages::Two);
            let Resident { counts, host_flops } = Resident::solve::<f64>(&ctx, n);
            let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;
            // The subtrees and the kernels' tables are uploaded. The tables have each level's points and terms, and
            // the addresses of the blocks of reflectors. The columns' magnitudes and the tridiagonal matrix are
            // downloaded.
            let subtrees = 8 * n * n.div_ceil(n.div_ceil(subtree).next_power_of_two());
            assert_within("bytes up", counts.bytes_up, subtrees + 8 * n * 20 * levels + 48 * (n / band).pow(2));
            assert_within("bytes down", counts.bytes_down, 8 * n * 4);
            // The host's flops are for the secular equations.
            assert_within("the host's flops", host_flops, 48 * n * n);
            // Each stage waits once. All four streams are waited for whenever the ring buffer of tables wraps around.
            let wraps = (counts.bytes_up - subtrees).div_ceil((dry::MIB << 20) / RING_DIVISOR);
            assert!((9..=9 + 4 * wraps).contains(&counts.waits), "{} waits with {wraps} wraps", counts.waits);
        }
    });
}

#[test]
fn a_panel_of_the_first_stage_takes_a_few_launches() {
    dry::run(1, &[], || {
        let n = 6000;
        let ctx = tuned(&Grid::world().unwrap(), Tuning::GPU, Stages::Two);
        let mut a = dry::resident::<f64>(&ctx, n);
        let panel = a.view_mut().slice(.., ..Tuning::GPU.band).unwrap();
        // The count includes the copy kernels. One launch for each column would alone make 66.
        assert_within("launches", Counts::during(|| _ = geqrf(&ctx, panel).unwrap()).launches, 25);
    });
}

/// Solves for all vectors at n = 30,000, and checks that this rank's launches are few and large.
fn fills_the_gpu<T: Scalar>() {
    let n = 30_000;
    let mut ctx = on_devices().unwrap();
    let starts = Rc::new(RefCell::new(Vec::new()));
    let noted = starts.clone();
    ctx.on_progress(move |progress| {
        if noted.borrow().last().is_none_or(|&(stage, _)| stage != progress.stage) {
            noted.borrow_mut().push((progress.stage, Counts::now()));
        }
    });
    let Resident { counts, .. } = Resident::solve::<T>(&ctx, n);
    starts.borrow_mut().push(("", Counts::now()));
    let in_stage = |name: &str, count: fn(Counts) -> usize| {
        let starts = starts.borrow();
        let index = starts.iter().position(|&(stage, _)| stage == name).unwrap();
        count(starts[index + 1].1) - count(starts[index].1)
    };

    let per_panel = in_stage("he2hb", |counts| counts.launches) / (n / Tuning::GPU.band);
    let multipole = in_stage("multipole", |counts| counts.launches);
    // The panels and the edges of triangles are done by our own kernels, whose launches count as small. The bulge chase
    // and the multipole terms have no tiles of a product, and are left out.
    let stages = latest(&ctx).stages;
    let in_kernels = ["he2hb", "unmtr_he2hb"].map(|name| {
        let flops = stages.iter().find(|stage| stage.name == name).unwrap().counts.device_flops;
        let multiply_adds = flops / (2 * components::<T>().pow(2)) as f64;
        (multiply_adds - in_stage(name, |counts| counts.products) as f64).max(0.0)
    });
    let share = counts.large_products as f64 / (counts.products as f64 + in_kernels.iter().sum::<f64>());
    println!("{per_panel} launches for a panel, {multipole} in multipole, and {share:.3} of the flops in large ones");
    assert!(per_panel < 60 && multipole < 5000 && share >= 0.95);
    assert!(counts.products >= 2 * n * n * n / ctx.grid().size());
}

#[test]
fn at_full_size_one_rank_has_few_and_large_launches() {
    dry::run(1, &[], || {
        fills_the_gpu::<f64>();
        fills_the_gpu::<Complex<f64>>();
    });
}

#[test]
#[ignore = "slow; make gpu-check runs it"]
fn at_full_size_each_rank_of_a_4x4_grid_has_few_and_large_launches() {
    dry::run(16, &[], fills_the_gpu::<f64>);
}

#[test]
fn the_eigensolver_takes_the_fastest_gemm_of_the_gpus_architecture_and_a_callers_product_never_does() {
    for capability in ["80", "90", "120"] {
        dry::run(1, &[("STANDIN_SM", capability)], || {
            type T = Complex<f64>;
            let ctx = tuned(&Grid::world().unwrap(), Tuning::GPU, Stages::Two);
            let n = 6000;
            let Counts { products, products_3m, emulated_products, .. } = Resident::solve::<T>(&ctx, n).counts;
            for (count, capability) in [(products_3m, "90"), (emulated_products, "120")] {
                let is_fastest = std::env::var("STANDIN_SM").unwrap() == capability;
                assert!(if is_fastest { count > products / 4 } else { count == 0 }, "{count} of {products}");
            }

            let [a, mut c] = [(); 2].map(|()| dry::resident::<T>(&ctx, n));
            let counts = Counts::during(|| gemm(&ctx, T::ONE, a.view(), a.view(), T::ZERO, c.view_mut()).unwrap());
            assert_eq!((counts.products, counts.products_3m, counts.emulated_products), (n * n * n, 0, 0));
        });
    }
}
