use proptest::sample::select;
use slate::Scalar;
use slate_core::scalar::epsilon;
use slate_testkit::for_cases;
use slate_testkit::oracle::{Dense, greatest, one_norm, tolerance};

use crate::client::*;
use crate::preloaded;

fn by_definition(norm: u8, a: &Dense) -> f64 {
    match norm.to_ascii_uppercase() {
        b'M' => greatest(a.iter().map(|x| x.norm())),
        b'1' | b'O' => one_norm(a),
        b'I' => one_norm(&op(a, b'T')),
        _ => a.iter().map(|x| x.norm_sqr()).sum::<f64>().sqrt(),
    }
}

/// Checks all four norm routines. In single precision, they return a C `float`.
fn all<T: Scalar>(grid: &Blacs, [norm, uplo, diag]: [u8; 3], [m, n]: [usize; 2], blocking: Blocking) {
    let general = integers::<T>(1, (m, n));
    let half = integers::<T>(2, (n, n));
    let [symmetric, hermitian] = b"TC".map(|mirror| &half + op(&half, mirror));
    let [trapezoid, given] = triangular(&general, uplo, diag);
    for (name, options, sizes, meant, given) in [
        ("lange", &[norm][..], &[m, n][..], &general, general.clone()),
        ("lansy", &[norm, uplo], &[n], &symmetric, stored(&symmetric, uplo)),
        ("lanhe", &[norm, uplo], &[n], &hermitian, stored_hermitian(&hermitian, uplo)),
        ("lantr", &[norm, uplo, diag], &[m, n], &trapezoid, given),
    ] {
        let mut a = Distributed::<T>::new(grid, blocking, &given);
        let mut work = [narrow::<T::Real>(0.0); 200];
        let mut call = Call::of::<T>(name);
        call.values(options.to_vec()).sizes(sizes.to_vec()).matrices([&mut a]).array(&mut work);
        let (found, expected): (f64, _) = (call.result::<T::Real>().into(), by_definition(norm, meant));
        assert!(
            (found - expected).abs() <= tolerance(m.max(n), epsilon::<T>()) * expected,
            "{name}: {found}, not {expected}"
        );
        a.assert_holds(name, &given, 0.0);
    }
}

#[test]
fn every_rank_gets_the_norm_for_any_descriptors_offsets_and_letters() {
    let outcome = preloaded(6, &[], || {
        let cases = (
            select(vec![1, 2, 3, 6]),
            0..4usize,
            ["M1OIFE", "LU", "NU"].map(letters),
            [0..20usize, 0..20],
            blockings(),
        );
        for_cases(60, cases, |(p, precision, options, sizes, blocking)| {
            in_precision!(precision, all(&Blacs::new(p, 6 / p), options, sizes, blocking));
        });
    });
    outcome.finishes(6).says(4 * 60, " grid=").says(0, "forwarded");
}

#[test]
fn a_forwarded_call_returns_scalapacks_result_in_its_precision() {
    let outcome = preloaded(2, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        (0..4).for_each(|precision| in_precision!(precision, all(&Blacs::new(2, 1), *b"1LN", [13, 9], ALIGNED)));
    });
    outcome.finishes(2).says(16, "forwarded: small").says(0, " grid=");
}
