//! Dry runs, in which the stand-in counts work without doing it. So the problems can have realistic sizes.

use std::mem::ManuallyDrop;

use slate::*;
use slate_core::tuning::Tuning;
use slate_testkit::standin::machine;
use slate_testkit::{Outcome, launch_self};

use crate::{UNCHECKED, solve, tuned};

/// Runs `body` on one rank in a dry run, with `more` environment variables. An ordinary run comes first, to pass the
/// kernels' trials and cache their results.
pub fn run(more: &[(&str, &str)], body: impl Fn()) -> Outcome {
    let trials = || {
        let ctx = tuned(&Grid::world().unwrap(), Tuning { band: 8, batch_sweeps: 8, ..Tuning::GPU }, Stages::Two);
        solve::<f64>(&ctx, 60, 8, Uplo::Lower);
        solve::<Complex<f64>>(&ctx, 60, 8, Uplo::Lower);
    };
    let either = || if std::env::var("STANDIN_DRY").is_ok() { body() } else { trials() };
    let launch =
        |variables: &[(&str, &str)]| launch_self(1, &machine("cuda", &[variables, more].concat()), either).finishes(1);
    launch(&[("SLATE_EIG_CHASE", "devices")]).says(0, "warning");
    launch(&[("STANDIN_DRY", "1"), ("STANDIN_MIB", "80000"), UNCHECKED])
}

/// Returns a matrix of order `n` that is resident on the device. Its host array is only reserved address space. The
/// matrix must not be dropped, since that would download it and fill those pages.
pub fn resident<T: Scalar>(ctx: &Context, n: usize) -> ManuallyDrop<Matrix<'static, T>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new and anonymous, at an address that the kernel picks. Its pages read as zeros.
    let local = unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), n * n * size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(start.cast(), n * n)
    };
    let mut matrix = Matrix::from_scalapack(ctx.grid(), Layout::new(n, n).blocks(256, 256), local, n).unwrap();
    scale(ctx, T::zero(), matrix.view_mut()).unwrap();
    ManuallyDrop::new(matrix)
}
