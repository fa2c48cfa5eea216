//! The routines that add, transpose and redistribute matrices.

use std::ffi::c_int;

use proptest::prelude::*;
use slate::{Complex, Scalar};
use slate_testkit::for_cases;
use slate_testkit::oracle::Dense;

use crate::client::*;
use crate::preloaded;

fn add<T: Scalar>(
    grid: &Blacs,
    shape: (usize, usize),
    trans: u8,
    is_geadd: bool,
    beta: f64,
    [of_a, of_c]: [Blocking; 2],
) {
    let [term, old] = [1, 2].map(|seed| integers::<T>(seed, shape));
    let mut a = Distributed::<T>::new(grid, of_a, &op(&term, trans));
    let mut c =
        Distributed::<T>::new(grid, of_c, &if beta == 0.0 { Dense::from_elem(shape, NAN) } else { old.clone() });
    let name = if is(trans, b'N') || is_geadd {
        "geadd"
    } else if !T::IS_COMPLEX {
        "tran"
    } else if is(trans, b'C') {
        "tranc"
    } else {
        "tranu"
    };
    let mut call = Call::of::<T>(name);
    call.values((name == "geadd").then_some(trans))
        .sizes([shape.0, shape.1])
        .values([narrow::<T>(3.0)])
        .matrices([&mut a]);
    call.values([narrow::<T>(beta)]).matrices([&mut c]).result::<()>();
    let sum = &term * 3.0 + &old * beta;
    c.assert_holds(name, &sum, 0.0);

    let mut call = Call::of::<T>("geadd");
    call.values([b'N']).sizes([shape.0, shape.1]).values([narrow::<T>(2.0)]).matrices([&mut c]);
    call.values([narrow::<T>(3.0)]).matrices([&mut c]).result::<()>();
    c.assert_holds("a sum with itself", &(sum * 5.0), 0.0);
}

#[test]
fn sums_and_transposes_take_any_layouts() {
    let outcome = preloaded(4, &[], || {
        let options = (letters("NTC"), any::<bool>(), prop::sample::select(vec![0.0, 1.0, -2.0]));
        let cases = (0..4usize, 0..3usize, (1..30usize, 1..30usize), options, [blockings(), blockings()]);
        for_cases(24, cases, |(precision, rows, shape, (trans, is_geadd, beta), blockings)| {
            in_precision!(precision, add(&Blacs::new(1 << rows, 4 >> rows), shape, trans, is_geadd, beta, blockings));
        });
    });
    outcome.finishes(4).says(48, " served m=").says(0, "forwarded");
}

/// Copies between two grids of these shapes, which have the first ranks of the job.
fn redistribute<T: Scalar>(grids: [(usize, usize); 2], shape: (usize, usize), blockings: [Blocking; 2]) {
    let whole = integers::<T>(1, shape);
    let all = Blacs::new(2, 3);
    let grids = grids.map(|(p, q)| Blacs::new(p, q));
    let [mut a, mut b] = [(0, whole.clone()), (1, Dense::from_elem(shape, Complex::ONE))].map(|(k, values)| {
        let mut matrix =
            Distributed::<T>::new(&grids[k], Blocking { first: blockings[k].blocks, ..blockings[k] }, &values);
        // Only the context counts outside the grid.
        if rank() >= grids[k].ranks() {
            matrix.descriptor = vec![0, -1, -5, 0, 0, c_int::MIN, 9, 9, 0];
        }
        matrix
    });
    Call::of::<T>("gemr2d").sizes([shape.0, shape.1]).matrices([&mut a, &mut b]).values([all.context]).result::<()>();
    b.assert_holds("gemr2d", &whole, 0.0);
}

fn redistribute_from_c() {
    let whole = integers::<f64>(1, (9, 14));
    let grids = [Blacs::new(3, 2), Blacs::new(1, 6)];
    let inner = Blocking { offset: [2, 3], ..ALIGNED };
    let [mut a, mut b] = [0, 1].map(|k| Distributed::<f64>::new(&grids[k], inner, &(&whole * (1 - k) as f64)));
    let ([a_data, _, _, of_a], [b_data, _, _, of_b]) = (a.arguments(), b.arguments());
    let [m, n, i, j, context] = [9, 14, 3, 4, grids[0].context as usize].map(std::ptr::without_provenance);
    call("Cpdgemr2d", &[m, n, a_data, i, j, of_a, b_data, i, j, of_b, context]);
    b.assert_holds("Cpdgemr2d", &whole, 0.0);
}

#[test]
fn a_small_copy_is_left_to_scalapack() {
    let outcome = preloaded(6, &[("SLATE_SCALAPACK_MIN_SIZE", "")], redistribute_from_c);
    outcome.finishes(6).says(1, "pdgemr2d forwarded: small");
}

#[test]
fn a_matrix_moves_between_any_two_grids() {
    let outcome = preloaded(6, &[], || {
        let grids = || prop::sample::select(vec![(1, 1), (2, 2), (1, 5), (3, 1), (3, 2), (2, 3)]);
        let cases = (0..4usize, [grids(), grids()], (1..40usize, 1..40usize), [blockings(), blockings()]);
        for_cases(24, cases, |(precision, grids, shape, blockings)| {
            in_precision!(precision, redistribute(grids, shape, blockings))
        });
        redistribute_from_c();
        // These parts take several messages.
        redistribute::<f32>([(2, 1), (1, 2)], (900, 700), [Blocking::square(7), Blocking::square(64)]);
    });
    outcome.finishes(6).says(26, "gemr2d served").says(0, "forwarded");
}
