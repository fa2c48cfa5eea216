use std::ffi::c_int;

use slate::ndarray::{Axis, s};
use slate::{Complex, Scalar};
use slate_core::scalar::epsilon;
use slate_testkit::oracle::{self, Dense, adjoint};

use crate::client::*;
use crate::factorizations::Case;
use crate::preloaded;

fn adjoint_letter<T: Scalar>() -> u8 {
    if T::IS_COMPLEX { b'C' } else { b'T' }
}

/// Calls a routine whose arguments are sizes, A, TAU and WORK, and returns INFO.
fn in_place<T: Scalar>(name: &str, sizes: &[usize], a: &mut Distributed<T>, tau: &mut [T]) -> c_int {
    Workspace::<T>::as_queried(|space| {
        Call::of::<T>(name).sizes(sizes.to_vec()).matrices([&mut *a]).array(tau).workspace(space, [false; 2]).info()
    })
}

fn gels<T: Scalar>(trans: u8, sizes: [usize; 3], [a, b]: [&mut Distributed<T>; 2], space: &mut Workspace<T>) -> c_int {
    Call::of::<T>("gels").values([trans]).sizes(sizes).matrices([a, b]).workspace(space, [false; 2]).info()
}

/// Calls gesvd, and returns INFO and the singular values.
fn gesvd<T: Scalar>(jobs: [u8; 2], [m, n]: [usize; 2], [a, u, vt]: [&mut Distributed<T>; 3]) -> (c_int, Vec<f64>) {
    let [mut values, mut rwork] = [m.min(n), 1 + 4 * m.max(n)].map(|len| vec![narrow::<T::Real>(NAN); len]);
    let info = Workspace::<T>::as_queried(|space| {
        let mut call = Call::of::<T>("gesvd");
        call.values(jobs).sizes([m, n]).matrices([&mut *a]).array(&mut values);
        call.matrices([&mut *u, &mut *vt]).workspace(space, [false; 2]);
        if T::IS_COMPLEX { call.array(&mut rwork).info() } else { call.info() }
    });
    (info, values.into_iter().map(Into::into).collect())
}

pub fn reflects<T: Scalar>(case @ Case { sizes: [m, n, _], .. }: Case<'_>) {
    let whole = integers::<T>(2, (m, n));
    let k = m.min(n);
    let mut a = case.place::<T>(0, &whole);
    let tau = &mut a.local_vector(narrow(NAN));
    assert_eq!(in_place("geqrf", &[m, n], &mut a, tau), 0);
    let r = triangle(&a.values(), b'U', |x| x, Complex::ZERO);
    for (options, given, expected) in [
        ([b'L', adjoint_letter::<T>()], &whole, &r),
        (*b"ln", &r, &whole),
        (*b"RN", &adjoint(&whole), &adjoint(&r)),
        ([b'R', adjoint_letter::<T>()], &adjoint(&r), &adjoint(&whole)),
    ] {
        let mut c = case.place::<T>(1, given);
        let info = Workspace::<T>::as_queried(|space| {
            let mut call = Call::of::<T>("unmqr");
            call.values(options).sizes([given.nrows(), given.ncols(), k]).matrices([&mut a]).array(tau);
            call.matrices([&mut c]).workspace(space, [false; 2]).info()
        });
        assert_eq!(info, 0);
        c.assert_holds("unmqr", expected, allowed::<T>(&r));
    }
    let mut q = case.place::<T>(0, &a.values());
    assert_eq!(in_place("ungqr", &[m, k, k], &mut q, tau), 0);
    let product = q.values().slice(s![.., ..k]).dot(&r.slice(s![..k, ..]));
    oracle::assert_near("Q R", &product, &whole, allowed::<T>(&r));

    // The drop-in has no unglq, and ScaLAPACK's takes no descriptor with a first block.
    let blocking = Blocking { first: case.blockings[0].blocks, ..case.blockings[0] };
    a = Distributed::new(case.grid, blocking, &whole);
    tau.fill(narrow(NAN));
    assert_eq!(in_place("gelqf", &[m, n], &mut a, tau), 0);
    let l = triangle(&a.values(), b'L', |x| x, Complex::ZERO);
    assert_eq!(in_place("unglq", &[k, n, k], &mut a, tau), 0);
    let product = l.slice(s![.., ..k]).dot(&a.values().slice(s![..k, ..]));
    oracle::assert_near("L Q", &product, &whole, allowed::<T>(&l));
}

/// Checks gels on a tall and a wide matrix, each with and without the adjoint. The normal equations give the expected
/// answers.
pub fn least_squares<T: Scalar>(case @ Case { sizes: [m, n, nrhs], .. }: Case<'_>) {
    let long = m.max(n);
    let short = m.min(n);
    let tall = oracle::shuffled(&dominant::<T>(long)).slice(s![.., ..short]).to_owned();
    let wide = adjoint(&tall);
    let given = integers::<T>(1, (long, nrhs));
    let pseudoinverse = inverse(&wide.dot(&tall)).dot(&wide);
    let tolerance = allowed::<T>(&given);
    let solve = |whole: &Dense, trans: u8, given: &Dense| {
        let mut a = case.place(0, whole);
        let mut b = case.place(1, given);
        let sizes = [whole.nrows(), whole.ncols(), nrhs];
        assert_eq!(Workspace::<T>::as_queried(|space| gels(trans, sizes, [&mut a, &mut b], space)), 0);
        b.values()
    };
    let lengths =
        |a: &Dense| a.mapv(|x| Complex::from(x.norm_sqr())).sum_axis(Axis(0)).insert_axis(Axis(0)).mapv(Complex::sqrt);
    for (whole, [over, under]) in [(&tall, [b'N', adjoint_letter::<T>()]), (&wide, [adjoint_letter::<T>(), b'n'])] {
        let found = solve(whole, over, &given);
        let x = pseudoinverse.dot(&given);
        oracle::assert_near("least squares", &found.slice(s![..short, ..]).to_owned(), &x, tolerance);
        if short > 0 {
            let [found, expected] =
                [found.slice(s![short.., ..]).to_owned(), &given - tall.dot(&x)].map(|r| lengths(&r));
            oracle::assert_near("the residuals' norms", &found, &expected, tolerance);
        }
        let x = adjoint(&pseudoinverse).dot(&given.slice(s![..short, ..]));
        oracle::assert_near("least norm", &solve(whole, under, &given), &x, tolerance);
    }
}

/// Checks gesvd on a matrix of half the full rank.
pub fn singular_values<T: Scalar>(case @ Case { sizes: [m, n, _], .. }: Case<'_>) {
    let k = m.min(n);
    let rank = m.min(n).div_ceil(2);
    let whole = integers::<T>(1, (m, rank)).dot(&integers::<T>(2, (rank, n)));
    let [mut u, mut vt] = [(m, k), (k, n)].map(|shape| case.place::<T>(1, &Dense::from_elem(shape, NAN)));
    // U and VT keep the vectors of the previous call, which must also match the singular values of the next call.
    for jobs in [*b"Vv", *b"nN", *[b"VN", b"NV"][n % 2]] {
        let (info, values) = gesvd(jobs, [m, n], [&mut case.place(0, &whole), &mut u, &mut vt]);
        assert_eq!(info, 0);
        oracle::assert_svd(&whole, &u.values(), &values, &vt.values(), epsilon::<T>());
    }
}

#[test]
fn a_bad_argument_or_nan_gives_every_rank_an_info_and_changes_nothing() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let n = 12;
        let whole = dominant::<f64>(12);
        let spoilt = Dense::from_shape_fn((n, n), |at| if at == (9, 5) { NAN } else { whole[at] });
        let [mut a, mut b, mut nan] = [&whole, &whole, &spoilt].map(|a| Distributed::<f64>::new(&grid, ALIGNED, a));
        let solve = |trans: u8, lwork: c_int, operands: [&mut Distributed<f64>; 2]| {
            Workspace::with_lengths([lwork; 3], |space| gels(trans, [n; 3], operands, space)).0
        };
        assert_eq!(solve(b'C', 1000, [&mut a, &mut b]), -1);
        assert_eq!(solve(b'N', 1, [&mut a, &mut b]), -14);
        assert_eq!(solve(b'N', 1000, [&mut nan, &mut b]), -5);
        assert_eq!(solve(b'N', 1000, [&mut a, &mut nan]), -9);
        assert_eq!(gesvd(*b"VV", [n; 2], [&mut nan, &mut a, &mut b]).0, -5);
        [(a, &whole), (b, &whole), (nan, &spoilt)]
            .iter()
            .for_each(|(a, values)| a.assert_holds("an operand", values, 0.0));
    });
    outcome.finishes(4).says(2, "forwarded: invalid").says(3, "holds NaN or Inf");
}
