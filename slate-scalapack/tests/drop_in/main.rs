//! Tests of the drop-in, preloaded into programs that were written for plain ScaLAPACK or ELPA.

mod cholesky;
mod client;
mod condition;
mod copies;
mod devices;
mod eig;
mod elpa;
mod environment;
mod factorizations;
mod gemm;
mod heevd;
mod level3;
mod loading;
mod lu;
mod norms;
mod observe;
mod qr;
mod queries;
mod summary;

use slate_core::comm::{Threading, finalize, start, threading};
use slate_testkit::{Outcome, launch_self};

fn drop_in() -> String {
    std::env::current_exe().unwrap().with_file_name("libslate_scalapack_api.so").to_str().unwrap().to_owned()
}

/// Runs `body` on `ranks` ranks with the drop-in preloaded, in the launcher too. Unless `variables` override these
/// settings, every call is reported and no call is forwarded for being small.
fn preloaded(ranks: usize, variables: &[(&str, &str)], body: impl FnOnce()) -> Outcome {
    preloaded_at(Threading::Single, ranks, variables, body)
}

fn preloaded_at(level: Threading, ranks: usize, variables: &[(&str, &str)], body: impl FnOnce()) -> Outcome {
    let usual = [("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "1"), ("SLATE_SCALAPACK_MIN_SIZE", "0")];
    launch_self(ranks, &[&usual, variables].concat(), || {
        start(level).unwrap();
        assert!(threading() >= level);
        body();
        finalize();
    })
}
