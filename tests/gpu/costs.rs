//! Bytes between host and device, launches and waits, each against a formula in n.

use slate::*;
use slate_core::device::Tuning;
use slate_core::meter;
use slate_testkit::launch_self;
use slate_testkit::standin::{VENDORS, library, machine};

use crate::{Counts, integer, multiply, on_devices, solve, tuned};

/// An eighth of the real sizes, so that n here stands for 8 n.
const SMALL: Tuning = Tuning {
    panel: 128,
    block: 32,
    band: 16,
    reflectors: 8,
    subgrid_columns: 32,
    tsqr_rows: 512,
    batch_sweeps: 32,
    subtree: 64,
    poles: 64,
    fewest_rows: 64,
    margin_to_form: 25,
    ..slate_gpu::TUNING
};

#[track_caller]
fn within(what: &str, found: usize, formula: usize) {
    assert!(formula / 3 <= found && found <= formula, "{what}: {found}, where the formula gives {formula}");
}

#[test]
fn two_products_in_a_row_move_nothing_to_the_host() {
    for vendor in VENDORS {
        let outcome = launch_self(1, &machine(vendor, &[]), || {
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
    let outcome = launch_self(4, &machine("cuda", &[]), || {
        let ctx = tuned(&Grid::world().unwrap(), SMALL, Stages::Two);
        for (n, nb) in [(256, 4), (512, 4), (512, 64)] {
            let counts = multiply::<f64>(&ctx, [n; 3], nb);
            let panels = n / SMALL.panel;
            let share = 8 * n * n / 4;
            // The operands go up. A rank then packs its part of A and B, and unpacks its rows and columns of them.
            within("bytes up", counts.bytes_up, 8 * share);
            within("bytes down", counts.bytes_down, 4 * share);
            within("launches", counts.launches, 12 * panels);
            within("waits", counts.waits, 2 * panels + 2);
        }
    });
    outcome.finishes(4);
}

#[test]
fn with_the_chase_on_the_host_the_eigensolver_costs_what_its_formulas_say() {
    for (ranks, variables) in [(1, &[][..]), (4, &[]), (4, &[("LD_PRELOAD", &*library())])] {
        let variables = [variables, &[("SLATE_EIG_CHASE", "host")]].concat();
        let outcome = launch_self(ranks, &machine("cuda", &variables), || {
            let ctx = tuned(&Grid::world().unwrap(), SMALL, Stages::Two);
            // Kernels are tried at their first use.
            solve::<f64>(&ctx, 256, 8, Uplo::Lower);
            let Tuning { panel, band, batch_sweeps, leaf, subtree, poles, fewest_rows, .. } = SMALL;
            let ranks = ctx.grid().size();
            let is_direct = std::env::var("LD_PRELOAD").is_ok();
            for n in [256, 512, 768] {
                let counts = solve::<f64>(&ctx, n, 8, Uplo::Lower);
                let matrix = 8 * n * n;
                let steps = n / band;
                let batches = n / batch_sweeps;
                let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;

                // A's triangle, the second stage's reflectors, the subtrees and each level's points go up, and the band comes
                // down. With staging, so do the panels of both reductions and the rows of Q.
                let thin = 8 * n * (3 * band + batch_sweeps + subtree + 24 * levels);
                let staged = if ranks > 1 && !is_direct { matrix } else { 0 };
                // The ranks sum a square for each panel of he2hb, and Vᴴ V for each of the way back, which are narrow here.
                let inner_products = if ranks > 1 { 8 * n * (band + panel / 4) } else { 0 };
                within("bytes up", counts.bytes_up, matrix / 2 / ranks + matrix / 2 + thin + 3 * staged);
                within("bytes down", counts.bytes_down, 8 * n * (3 * band + 8) + inner_products + 5 * staged / 2);

                // The staircases of he2hb, the diagonals of unmtr_hb2st, a few for each panel, and the multipole method's terms
                // for each batch of rows.
                let per_step = if ranks > 1 { 70 } else { 30 + band };
                let terms = 12 * levels * (n / poles) * (n / ranks / fewest_rows);
                within(
                    "launches",
                    counts.launches,
                    steps * (per_step + 10 * n / panel) + 2 * batches * (steps + 8) + terms,
                );
                within("waits", counts.waits, batches + 12 + if ranks > 1 { 14 * steps } else { 0 });
            }
        });
        outcome.finishes(ranks);
    }
}

/// What heev with all vectors costs one rank whose operands are on the device, in a dry run.
struct Resident {
    counts: Counts,
    meter: meter::Counts,
}

impl Resident {
    fn solve(ctx: &Context, n: usize) -> Self {
        let mut arrays = [(); 2].map(|()| Untouched::new(n * n));
        let [mut a, mut z] = arrays.each_mut().map(|array| {
            Matrix::from_scalapack(ctx.grid(), Layout::new(n, n).blocks(256, 256), array.as_slice(), n).unwrap()
        });
        for matrix in [&mut a, &mut z] {
            scale(ctx, 2.0, matrix.view_mut()).unwrap();
        }
        let before = meter::Counts::now();
        let counts =
            Counts::during(|| _ = heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap());
        Self { counts, meter: before.elapsed() }
    }

    fn host_flops(&self) -> usize {
        (self.meter.flops - self.meter.device_flops) as usize
    }
}

/// Doubles that take no memory until they are touched. They are never freed.
struct Untouched(*mut [f64]);

impl Untouched {
    fn new(len: usize) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: fresh pages, wherever the kernel likes.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), 8 * len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Self(std::ptr::slice_from_raw_parts_mut(start.cast(), len))
    }

    fn as_slice(&mut self) -> &mut [f64] {
        // SAFETY: the pages are this value's, and read as zeros.
        unsafe { &mut *self.0 }
    }
}

/// Runs `body` with nothing computed, once the kernels have passed their trials in earnest.
fn in_dry_run(body: impl Fn() + Copy) {
    let trials = || {
        let ctx = tuned(&Grid::world().unwrap(), SMALL, Stages::Two);
        solve::<f64>(&ctx, 40, 8, Uplo::Lower);
    };
    let either = || if std::env::var("STANDIN_DRY").is_ok() { body() } else { trials() };
    for variables in [&[("SLATE_EIG_CHASE", "devices")][..], &[("STANDIN_DRY", "1"), ("STANDIN_MIB", "80000")]] {
        launch_self(1, &machine("cuda", variables), either).finishes(1).says(0, "warning");
    }
}

#[test]
fn on_one_rank_the_eigensolver_leaves_the_host_little_to_move_compute_or_wait_for() {
    in_dry_run(|| {
        for (n, band) in [(4000, 64), (4000, 16), (8000, 64), (8000, 16)] {
            let ctx = tuned(&Grid::world().unwrap(), Tuning { band, ..slate_gpu::TUNING }, Stages::Two);
            let cost = Resident::solve(&ctx, n);
            let Tuning { leaf, subtree, .. } = slate_gpu::TUNING;
            let levels = n.div_ceil(leaf).next_power_of_two().ilog2() as usize;
            println!("{n} {band} {:?} {}", cost.counts, cost.host_flops() / n / n);
            // The subtrees, and for each level its points and tables of indices, go up. The sizes of the columns and T come down.
            within("bytes up", cost.counts.bytes_up, 8 * n * (subtree + 40 * levels));
            within("bytes down", cost.counts.bytes_down, 8 * n * 4);
            // Those of the secular equations.
            within("the host's flops", cost.host_flops(), 60 * n * n);
            within("waits", cost.counts.waits, 16);
        }
    });
}

#[test]
fn at_full_size_four_fifths_of_the_flops_are_in_large_products() {
    in_dry_run(|| {
        let n = 30_000;
        let Resident { counts, .. } = Resident::solve(&on_devices().unwrap(), n);
        // The chase takes 3 b n² multiply-adds, and the panels and the triangular factors under 2 b n².
        let kernels = 5 * slate_gpu::TUNING.band * n * n;
        let share = counts.large_products as f64 / (counts.products + kernels) as f64;
        println!("{share} {counts:?}");
        assert!(share >= 0.8 && counts.products >= 2 * n * n * n, "{share} of {counts:?}");
    });
}
