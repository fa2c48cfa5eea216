//! Tests LU, least squares and the SVD through transposed and conjugated views, in double complex. The drop-in's tests
//! cover the other precisions on devices, and arrays that the caller owns.

use slate::ndarray::s;
use slate::*;
use slate_testkit::oracle::{self, Dense, adjoint};

use crate::dense;
use crate::structured::{Case, NAN, Placed, integers, on_machines};

type T = Complex<f64>;

/// Distributes the operands, and makes their current values resident at `origin`.
fn place<const N: usize>(case: Case<'_>, origin: Residency, operands: [&Dense; N]) -> [Placed<T>; N] {
    let mut placed = case.place::<T, N>(operands);
    for operand in placed.iter_mut().filter(|_| origin == Residency::Device) {
        (0..2).for_each(|_| scale(case.ctx, -T::ONE, operand.view()).unwrap());
    }
    placed
}

const ORIGINS: [Residency; 2] = [Residency::Host, Residency::Device];

fn systems(case @ Case { ctx, sizes: [n, nrhs], .. }: Case<'_>) {
    let whole = oracle::shuffled(&case.factor::<T>()[1]);
    let x = integers::<T>([n, nrhs]);
    let pivots = &mut Vec::new();
    for origin in ORIGINS {
        let [mut a, mut b, mut found] = place(case, origin, [&whole, &whole.dot(&x), &(&x * NAN)]);
        assert!(gesv_mixed(ctx, a.view(), pivots, b.view().view(), found.view()).unwrap().is_some());
        case.assert_values("gesv_mixed", &mut found, &x);

        let [mut a, mut b] = place(case, origin, [&whole, &whole.dot(&x)]);
        gesv(ctx, a.view(), pivots, b.view()).unwrap();
        case.assert_values("gesv", &mut b, &x);

        let mut singular = whole.clone();
        singular.column_mut(nrhs % n).fill(T::ZERO);
        let [mut a, mut b] = place(case, origin, [&singular, &x]);
        assert_eq!(gesv(ctx, a.view(), pivots, b.view()).unwrap_err().index(), Some(nrhs % n));
        case.assert_values("B", &mut b, &x);
    }
}

fn least_squares(case @ Case { ctx, sizes: [long, nrhs], .. }: Case<'_>) {
    let short = nrhs.min(long);
    let tall = oracle::shuffled(&case.factor::<T>()[1]).slice(s![.., ..short]).to_owned();
    let wide = adjoint(&tall);
    let x = integers::<T>([short, nrhs]);
    // A solution that lies in the range of the adjoint is the minimum-norm solution.
    let y = tall.dot(&x);
    let mut padded = Dense::zeros((long, nrhs));
    for (origin, whole, [over, under]) in [
        (ORIGINS[nrhs % 2], &tall, [Trans::No, Trans::Adjoint]),
        (ORIGINS[1 - nrhs % 2], &wide, [Trans::Adjoint, Trans::No]),
    ] {
        let [mut a, mut b] = place(case, origin, [whole, &y]);
        gels(ctx, over, a.view(), b.view()).unwrap();
        padded.slice_mut(s![..short, ..]).assign(&x);
        case.assert_values("least squares", &mut b, &padded);

        padded.slice_mut(s![..short, ..]).assign(&wide.dot(&y));
        let [mut a, mut b] = place(case, origin, [whole, &padded]);
        gels(ctx, under, a.view(), b.view()).unwrap();
        case.assert_values("least norm", &mut b, &y);
    }
}

fn singular_values(case @ Case { ctx, sizes: [m, n], .. }: Case<'_>) {
    let k = m.min(n);
    let rank = m.min(n).div_ceil(2);
    let whole = integers::<T>([m, rank]).dot(&integers::<T>([rank, n]));
    let unset = [(m, k), (k, n)].map(|shape| Dense::from_elem(shape, NAN));
    let [mut a, mut u, mut vh] = place(case, ORIGINS[n % 2], [&whole, &unset[0], &unset[1]]);
    let values = gesvd(ctx, a.view(), Some(u.view()), Some(vh.view())).unwrap();
    let [u, vh] = [u, vh].map(|mut side| dense(ctx, side.view().view()));
    oracle::assert_svd(&whole, &u, &values, &vh, f64::EPSILON);

    let [mut a] = place(case, ORIGINS[1 - n % 2], [&whole]);
    oracle::assert_svd(&whole, &u, &gesvd(ctx, a.view(), None, None).unwrap(), &vh, f64::EPSILON);
}

#[test]
fn systems_least_squares_and_svds_are_right_from_the_host_and_from_the_device() {
    on_machines([systems, least_squares, singular_values]);
}
