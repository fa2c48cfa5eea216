use std::ffi::c_int;

use proptest::sample::select;
use slate::{Complex, Scalar};
use slate_testkit::for_cases;
use slate_testkit::oracle::{adjoint, assert_near};

use crate::client::*;
use crate::preloaded;

/// Computes `C = 2 op(A) op(B) - C`, and asserts that the result is exact.
pub fn multiply<T: Scalar>(
    symbol: &str,
    grid: &Blacs,
    [m, n, k]: [usize; 3],
    trans: [u8; 2],
    blockings: [Blocking; 3],
) {
    let seen = [(m, k), (k, n), (m, n)].map(|shape| integers::<T>((shape.0 + shape.1) as u64, shape));
    let [mut a, mut b, mut c] = [0, 1, 2].map(|i| {
        let stored = match trans.get(i).map(u8::to_ascii_uppercase) {
            Some(b'T') => seen[i].t().to_owned(),
            Some(b'C') => adjoint(&seen[i]),
            _ => seen[i].clone(),
        };
        Distributed::<T>::new(grid, blockings[i], &stored)
    });
    let sizes = [m, n, k].map(|size| size as c_int);
    let [alpha, beta] = [2.0, -1.0].map(|factor| T::from_parts(factor, 0.0));
    let scalars = [at(&trans[0]), at(&trans[1]), at(&sizes[0]), at(&sizes[1]), at(&sizes[2]), at(&alpha)];
    call(symbol, &[&scalars[..], &a.arguments(), &b.arguments(), &[at(&beta)], &c.arguments()].concat());
    assert_near("C", &c.values(), &(seen[0].dot(&seen[1]) * 2.0 - &seen[2]), 0.0);
}

#[test]
fn any_descriptors_offsets_letters_and_spellings_are_served() {
    let outcome = preloaded(6, &[("OMP_NUM_THREADS", "2")], || {
        let letter = || select(b"NTCntc".to_vec());
        let cases =
            (select(vec![1, 2, 3, 6]), [0..30usize, 0..30, 0..30], [letter(), letter()], [(); 3].map(|()| blockings()));
        for_cases(15, cases, |(p, sizes, trans, blockings)| {
            let grid = Blacs::new(p, 6 / p);
            multiply::<f32>("psgemm_", &grid, sizes, trans, blockings);
            multiply::<f64>("pdgemm", &grid, sizes, trans, blockings);
            multiply::<Complex<f32>>("PCGEMM", &grid, sizes, trans, blockings);
            multiply::<Complex<f64>>("PZGEMM_", &grid, sizes, trans, blockings);
        });
    });
    outcome
        .finishes(6)
        .says(60, "gemm served m=")
        .says(60, "target=host threads=2 seconds=")
        .says(4, "calls=15")
        .says(0, "forwarded");
}

#[test]
fn small_and_disabled_calls_go_to_scalapack() {
    let run = |variables: &[(&str, &str)]| {
        let body = || {
            [20, 130]
                .into_iter()
                .for_each(|n| multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [n; 3], *b"NT", [ALIGNED; 3]))
        };
        preloaded(2, variables, body).finishes(2)
    };
    run(&[("SLATE_SCALAPACK_MIN_SIZE", "")])
        .says(1, "slate: pdgemm forwarded: small")
        .says(1, "slate: pdgemm served m=130")
        .says(0, "verified");
    run(&[("SLATE_VERIFY", "1")]).says(2, " verified=yes");
    run(&[("SLATE_SCALAPACK_DISABLE", "pzheevd, PDGEMM")]).says(2, "slate: pdgemm forwarded: disabled");
    run(&[("SLATE_SCALAPACK_VERBOSE", "0"), ("SLATE_SCALAPACK_TARGET", "hosttask")]).says(0, "slate:");
    run(&[("SLATE_SCALAPACK_TARGET", "Gpu")])
        .says(1, "ignoring SLATE_SCALAPACK_TARGET=Gpu; valid values: Devices, HostTask");
    run(&[("SLATE_SCALAPACK_TARGET", "DEVICES")]).says(1, "warning: running on the host").says(2, "target=host");
}

#[test]
fn the_first_ranks_settings_hold_for_all() {
    let outcome = preloaded(2, &[], || {
        if rank() == 1 {
            // SAFETY: no other thread reads the environment now.
            unsafe { std::env::set_var("SLATE_SCALAPACK_DISABLE", "all") };
        }
        multiply::<f64>("pdgemm_", &Blacs::new(2, 1), [9; 3], *b"NN", [ALIGNED; 3]);
    });
    outcome.finishes(2).says(1, "pdgemm served");
}

#[test]
fn sizes_that_differ_between_ranks_end_the_job_with_a_message() {
    let outcome =
        preloaded(2, &[], || multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [9, 9, 9 + rank()], *b"NN", [ALIGNED; 3]));
    assert!(outcome.status != Some(0) && outcome.text.contains("pdgemm: K differs between ranks"), "{}", outcome.text);
}

#[test]
fn thousands_of_grids_are_freed_with_their_sessions() {
    let outcome = preloaded(2, &[("SLATE_SCALAPACK_VERBOSE", "0")], || {
        let handle_after = |grids: usize| {
            (0..grids).for_each(|i| {
                multiply::<f64>("pdgemm_", &Blacs::new(1 + i % 2, 2 - i % 2), [5; 3], *b"NN", [ALIGNED; 3])
            });
            // MPI reuses freed handles, so a leak makes the handle grow. The mask drops the top six bits, in which
            // MPICH encodes the handle's kind and pool.
            Blacs::new(1, 2).communicator() & 0x03ff_ffff
        };
        assert!(handle_after(10).abs_diff(handle_after(2000)) < 16);
    });
    outcome.finishes(2);
}
