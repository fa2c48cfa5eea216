use std::ffi::c_int;

use proptest::sample::select;
use slate::Scalar;
use slate_testkit::for_cases;
use slate_testkit::oracle::Dense;

use crate::client::*;
use crate::preloaded;

fn in_place<T: Scalar>(name: &str, options: &[u8], n: usize, a: &mut Distributed<T>) -> c_int {
    Call::of::<T>(name).values(options.to_vec()).sizes([n]).matrices([a]).info()
}

fn solve<T: Scalar>(name: &str, uplo: u8, sizes: [usize; 2], operands: [&mut Distributed<T>; 2]) -> c_int {
    Call::of::<T>(name).values([uplo]).sizes(sizes).matrices(operands).info()
}

fn all<T: Scalar>(grid: &Blacs, [uplo, diag]: [u8; 2], [n, nrhs]: [usize; 2], blockings: [Blocking; 2]) {
    let [l, whole] = factored::<T>(n);
    let x = integers::<T>(1, (n, nrhs));
    let new = |operand: usize, values: &Dense| Distributed::<T>::new(grid, blockings[operand], values);
    for name in ["posv", "potrs"] {
        let mut a = new(0, &stored_hermitian(&whole, uplo));
        let mut b = new(1, &whole.dot(&x));
        if name == "potrs" {
            assert_eq!(in_place("potrf", &[uplo], n, &mut a), 0);
        }
        assert_eq!(solve(name, uplo, [n, nrhs], [&mut a, &mut b]), 0);
        a.assert_holds("the factor", &stored_factor(&l, uplo), allowed::<T>(&l));
        b.assert_holds(name, &x, allowed::<T>(&whole.dot(&x)));
    }

    let mut a = new(0, &stored_factor(&l, uplo));
    let expected = inverse(&whole);
    assert_eq!(in_place("potri", &[uplo], n, &mut a), 0);
    a.assert_holds("potri", &stored(&expected, uplo), allowed::<T>(&expected));

    let [meant, given] = triangular(&dominant::<T>(n), uplo, diag);
    let mut a = new(1, &given);
    let expected = inverse(&meant);
    assert_eq!(in_place("trtri", &[uplo, diag], n, &mut a), 0);
    a.assert_holds("trtri", &triangular(&expected, uplo, diag)[1], allowed::<T>(&expected));
}

#[test]
fn any_descriptors_offsets_and_letters_are_served() {
    let outcome = preloaded(6, &[], || {
        let sizes = [select(vec![0, 1, 2, 9, 20, 33, 70]), select(vec![0, 1, 5, 40])];
        let cases = (select(vec![1, 2, 3, 6]), 0..4usize, ["LU", "NU"].map(letters), sizes, [blockings(), blockings()]);
        for_cases(30, cases, |(p, precision, options, sizes, blockings)| {
            in_precision!(precision, all(&Blacs::new(p, 6 / p), options, sizes, blockings));
        });
    });
    outcome.finishes(6).says(5 * 30, " grid=").says(0, "forwarded");
}

#[test]
fn a_small_call_is_forwarded_only_if_scalapack_takes_its_alignment() {
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        for offset in [[4, 8], [1, 2]] {
            all::<f64>(&Blacs::new(2, 2), *b"UN", [14, 3], [Blocking { offset, ..ALIGNED }; 2]);
        }
    });
    outcome.finishes(4).says(5, "forwarded: small").says(5, " grid=");
}

#[test]
fn info_is_the_first_bad_pivot_within_the_submatrix_on_every_rank() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let n = 20;
        let [l, whole] = factored::<f64>(20);
        let spoilt = |mut a: Dense, pivot: f64| {
            [10, 13].into_iter().for_each(|i| a[(i, i)] = pivot.into());
            a
        };
        let new = |values: &Dense| Distributed::<f64>::new(&grid, Blocking { offset: [3, 6], ..ALIGNED }, values);
        for (uplo, pivot) in [(b'L', -1.0), (b'U', 0.0), (b'L', f64::NAN)] {
            let indefinite = spoilt(stored(&whole, uplo), pivot);
            let mut b = new(&whole);
            assert_eq!(in_place("potrf", &[uplo], n, &mut new(&indefinite)), 11);
            assert_eq!(solve("posv", uplo, [n; 2], [&mut new(&indefinite), &mut b]), 11);
            b.assert_holds("B", &whole, 0.0);

            let singular = spoilt(stored_factor(&l, uplo), 0.0);
            let mut a = new(&singular);
            assert_eq!([in_place("trtri", &[uplo, b'N'], n, &mut a), in_place("potri", &[uplo], n, &mut a)], [11; 2]);
            a.assert_holds("A", &singular, 0.0);
            assert_eq!(in_place("trtri", &[uplo, b'U'], n, &mut a), 0);
        }
    });
    outcome.finishes(4).says(0, "forwarded").says(0, "error");
}
