use std::ffi::c_int;

use slate::{Complex, Scalar};
use slate_testkit::oracle::{self, Dense, shuffled};

use crate::client::*;
use crate::factorizations::Case;
use crate::preloaded;

pub fn getrf<T: Scalar>(n: usize, a: &mut Distributed<T>, ipiv: &mut [c_int]) -> c_int {
    Call::of::<T>("getrf").sizes([n; 2]).matrices([a]).array(ipiv).info()
}

/// Calls getrs, or gesv if `trans` is `None`, and returns INFO.
fn solve<T: Scalar>(
    trans: Option<u8>,
    sizes: [usize; 2],
    [a, b]: [&mut Distributed<T>; 2],
    ipiv: &mut [c_int],
) -> c_int {
    let name = if trans.is_some() { "getrs" } else { "gesv" };
    Call::of::<T>(name).values(trans).sizes(sizes).matrices([a]).array(ipiv).matrices([b]).info()
}

fn getri<T: Scalar>(n: usize, a: &mut Distributed<T>, ipiv: &mut [c_int]) -> c_int {
    Workspace::<T>::as_queried(|space| {
        Call::of::<T>("getri").sizes([n]).matrices([&mut *a]).array(ipiv).workspace(space, [false, true]).info()
    })
}

/// Calls the mixed-precision solver, and returns INFO and ITER.
fn mixed<T: Scalar>(sizes: [usize; 2], [a, b, x]: [&mut Distributed<T>; 3], ipiv: &mut [c_int]) -> [c_int; 2] {
    let mut call = Call::named(if T::IS_COMPLEX { "pzcgesv_" } else { "pdsgesv_" });
    let mut iter = [UNSET];
    let info = call.sizes(sizes).matrices([a]).array(ipiv).matrices([b, x]).array(&mut iter).info();
    [info, iter[0]]
}

pub fn solves_and_inverts<T: Scalar>(case @ Case { sizes: [_, n, nrhs], .. }: Case<'_>) {
    let whole = shuffled(&dominant::<T>(n));
    let x = integers::<T>(1, (n, nrhs));
    let mut a = case.place::<T>(0, &whole);
    let mut b = case.place(1, &whole.dot(&x));
    let ipiv = &mut a.local_vector(UNSET);
    assert_eq!(solve(None, [n, nrhs], [&mut a, &mut b], ipiv), 0);
    b.assert_holds("gesv", &x, allowed::<T>(&x));

    a = case.place(0, &whole);
    ipiv.fill(UNSET);
    assert_eq!(getrf(n, &mut a, ipiv), 0);
    for trans in *b"NtC" {
        b = case.place(1, &op(&whole, trans).dot(&x));
        assert_eq!(solve(Some(trans), [n, nrhs], [&mut a, &mut b], ipiv), 0);
        b.assert_holds("getrs", &x, allowed::<T>(&x));
    }
    assert_eq!(getri(n, &mut a, ipiv), 0);
    oracle::assert_near("getri", &a.values().dot(&whole), &Dense::eye(n), allowed::<T>(&Dense::eye(n)));
}

const ODD: Blocking = Blocking { first: [3, 7], blocks: [5, 2], source: [1, 1], offset: [4, 1] };

#[test]
fn info_is_the_first_zero_pivot_within_the_submatrix_on_every_rank() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let n = 20;
        let mut singular = shuffled(&dominant::<f64>(20));
        [10, 13].into_iter().for_each(|j| singular.column_mut(j).fill(Complex::ZERO));
        let [mut a, mut again, mut kept, mut b, mut x] =
            [(); 5].map(|()| Distributed::<f64>::new(&grid, ODD, &singular));
        let [mut ipiv, mut other] = [(); 2].map(|()| a.local_vector(UNSET));
        assert_eq!(getrf(n, &mut a, &mut ipiv), 11);
        assert_eq!(solve(None, [n; 2], [&mut again, &mut b], &mut other), 11);
        assert_eq!(ipiv, other);
        assert_eq!(getri(n, &mut a, &mut ipiv), 11);
        a.assert_holds("the factors", &again.values(), 0.0);
        assert_eq!(mixed([n; 2], [&mut kept, &mut b, &mut x], &mut other), [11, -31]);
        b.assert_holds("B", &singular, 0.0);
    });
    outcome.finishes(4).says(0, "forwarded").says(0, "error");
}

#[test]
fn mixed_precision_refines_or_else_leaves_double_factors_however_small_the_call() {
    fn check<T: Scalar>(case @ Case { sizes: [_, n, nrhs], .. }: Case<'_>) {
        // One third is not exactly representable in single precision.
        let mut whole = shuffled(&dominant::<T>(n)) / 3.0;
        let x = integers::<T>(1, (n, nrhs)) / 3.0;
        let place =
            |whole: &Dense| [(0, whole), (1, &whole.dot(&x)), (0, &(&x * NAN))].map(|(at, a)| case.place::<T>(at, a));
        let [mut a, mut b, mut found] = place(&whole);
        let ipiv = &mut a.local_vector(UNSET);
        assert!(matches!(mixed([n, nrhs], [&mut a, &mut b, &mut found], ipiv), [0, 1..4]));
        a.assert_holds("A", &whole, 0.0);
        b.assert_holds("B", &whole.dot(&x), 0.0);
        found.assert_holds("X", &x, allowed::<T>(&x));

        let nearly_the_first = &whole.row(0) + &whole.row(1) * 1e-11;
        whole.row_mut(1).assign(&nearly_the_first);
        let [mut a, mut b, mut found] = place(&whole);
        let given = whole.dot(&x);
        let mut unrelated = case.place::<T>(1, &x);
        assert_eq!(mixed([n, nrhs], [&mut a, &mut unrelated, &mut found], ipiv), [0, -31]);
        let solution = found.values();
        oracle::assert_near("A X", &whole.dot(&solution), &x, allowed::<T>(&solution));
        assert_eq!(solve(Some(b'N'), [n, nrhs], [&mut a, &mut b], ipiv), 0);
        oracle::assert_near("A X, by the factors", &whole.dot(&b.values()), &given, allowed::<T>(&x));
    }
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let grid = &Blacs::new(2, 2);
        let sizes = [0, 23, 3];
        check::<f64>(Case { grid, sizes, blockings: [ODD, ALIGNED] });
        check::<Complex<f64>>(Case { grid, sizes, blockings: [Blocking { offset: [4, 8], ..ALIGNED }; 2] });
    });
    outcome.finishes(4).says(4, "gesv served n=").says(1, "pzgetrs forwarded: small");
}

#[test]
fn a_bad_argument_gives_every_rank_an_info_and_changes_nothing() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let n = 12;
        let whole = dominant::<f64>(12);
        let [mut a, mut b, mut x] = [(); 3].map(|()| Distributed::<f64>::new(&grid, ALIGNED, &whole));
        let ipiv = &mut a.local_vector(13);
        assert_eq!(solve(Some(b'X'), [n; 2], [&mut a, &mut b], ipiv), -1);
        assert_eq!(solve(Some(b'N'), [n; 2], [&mut a, &mut b], ipiv), -8);
        assert_eq!(getri(n, &mut a, ipiv), -6);
        assert_eq!(solve(None, [n, n - rank() % 2], [&mut a, &mut b], ipiv), -2);
        assert!(getrf(n + 1, &mut a, ipiv) < 0);
        assert_eq!(mixed([n, n + 1], [&mut a, &mut b, &mut x], ipiv), [-1, UNSET]);
        [a, b, x].iter().for_each(|operand| operand.assert_holds("an operand", &whole, 0.0));
        assert!(ipiv.iter().all(|&row| row == 13));
    });
    outcome.finishes(4).says(2, "forwarded: invalid").says(2, "IPIV names a row outside A").says(4, "error: ");
}
