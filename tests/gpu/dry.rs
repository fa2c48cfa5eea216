//! Dry runs, in which the stand-in counts work without doing it. So the problems can have realistic sizes.

use std::mem::ManuallyDrop;

use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::standin::{library, machine};
use slate_testkit::{Outcome, launch_self};

use crate::{UNCHECKED, solve, tuned};

/// The memory of a GPU in a dry run.
pub const MIB: usize = 80_000;

/// Runs `body` on some `ranks` in a dry run, with `more` environment variables. An ordinary run comes first, to pass
/// the kernels' trials and cache their results.
pub fn run(ranks: usize, more: &[(&str, &str)], body: impl Fn()) -> Outcome {
    let trials = || {
        let ctx = tuned(&Grid::world().unwrap(), Tuning { band: 8, batch_sweeps: 8, ..Tuning::GPU }, Stages::Two);
        solve::<f64>(&ctx, 60, 8, Uplo::Lower);
        solve::<Complex<f64>>(&ctx, 60, 8, Uplo::Lower);
    };
    let either = || if std::env::var("STANDIN_DRY").is_ok() { body() } else { trials() };
    // The preloaded stand-in empties long messages, so no test of the direct path could pass.
    let messages = [("LD_PRELOAD", &*library()), ("SLATE_GPU_AWARE_MPI", "0")];
    let launch = |ranks: usize, variables: &[(&str, &str)]| {
        launch_self(ranks, &machine("cuda", &[&messages, variables, more].concat()), either).finishes(ranks)
    };
    launch(1, &[("SLATE_EIG_CHASE", "devices")]).says(0, "warning");
    launch(ranks, &[("STANDIN_DRY", "1"), ("STANDIN_MIB", &MIB.to_string()), UNCHECKED]).says(0, "failed its test")
}

/// Returns a matrix of order `n` that is resident on the device. Its host array is only reserved address space. The
/// matrix must not be dropped, since that would download it and fill those pages.
pub fn resident<T: Scalar>(ctx: &Context, n: usize) -> ManuallyDrop<Matrix<'static, T>> {
    let (p, q) = ctx.grid().shape();
    let [rows, cols] = [p, q].map(|ranks| n.div_ceil(256 * ranks) * 256).map(|most| most.min(n));
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new and anonymous, at an address that the kernel picks. Its pages read as zeros.
    let local = unsafe {
        let start = libc::mmap(
            std::ptr::null_mut(),
            rows * cols * size_of::<T>(),
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        );
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(start.cast(), rows * cols)
    };
    let mut matrix = Matrix::from_scalapack(ctx.grid(), Layout::new(n, n).blocks(256, 256), local, rows).unwrap();
    scale(ctx, T::zero(), matrix.view_mut()).unwrap();
    ManuallyDrop::new(matrix)
}
