use ndarray::{Axis, s};
use num_complex::Complex64;
use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near, one_norm};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::{definite, seen, transpositions, triangle, uplos};
use super::super::{Double, Norm, gecon, gesv_mixed, pocon, posv_mixed, potrf, trcon};
use super::*;
use crate::error::ErrorKind;
use crate::matrix::{Diag, Uplo};
use crate::scalar::epsilon;
use crate::testing::*;

fn assert_factors<T: Scalar>(whole: &Dense, both: &Dense, pivots: &[usize]) {
    let m = whole.nrows();
    let k = m.min(whole.ncols());
    let l = triangle(&both.slice(s![.., ..k]).to_owned(), Uplo::Lower, |_| 1.0.into(), 0.0.into());
    let u = triangle(&both.slice(s![..k, ..]).to_owned(), Uplo::Upper, |x| x, 0.0.into());
    assert!(l.iter().all(|x| x.norm() <= 1.4143), "a pivot was not the largest");
    let mut order: Vec<usize> = (0..m).collect();
    pivots.iter().enumerate().for_each(|(i, &row)| order.swap(i, row));
    assert_near("L U", &l.dot(&u), &whole.select(Axis(0), &order), 4.0 * oracle::tolerance(k, epsilon::<T>()));
}

#[test]
fn the_factors_of_any_shape_and_rank_give_the_rows_in_pivot_order() {
    fn check<T: Scalar>(ctx: &Context, (m, n): (usize, usize), placement: Placement, zero: usize) {
        let mut whole = random::<T>(1, (m, n));
        let k = m.min(n);
        let mut pivots = vec![9];
        whole.slice_mut(s![.., zero.min(n)..(zero + 2).min(n)]).fill(0.0.into());
        let mut a = Framed::<T>::new(ctx.grid(), placement, &whole);
        let failure = getrf(ctx, a.view(), &mut pivots).err().map(|failure| (failure.kind(), failure.index()));
        assert_eq!((failure, pivots.len()), ((zero < k).then_some((ErrorKind::Singular, Some(zero))), k));
        assert_factors::<T>(&whole, &a.values(ctx), &pivots);
    }
    on_ranks(RANKS, || {
        for_cases(
            30,
            (setups(), (0..60usize, 0..60usize), placements(), 0..120usize),
            |(setup, shape, placement, zero)| in_precision!(setup, check(&setup.context(), shape, placement, zero)),
        );
    });
}

#[test]
fn ranks_agree_on_pivots_that_are_all_rounding_error() {
    fn check<T: Scalar>(ctx: &Context, n: usize, rank: usize, placement: Placement) {
        let columns = random::<T>(1, (n, rank));
        let whole = Dense::from_shape_fn((n, n), |(i, j)| columns[(i, j % rank)]);
        let mut a = Framed::<T>::new(ctx.grid(), placement, &whole);
        let mut pivots = Vec::new();
        let failure = getrf(ctx, a.view(), &mut pivots).err().map(|failure| failure.kind());
        assert!(matches!(failure, None | Some(ErrorKind::Singular)), "{failure:?}");
        assert_factors::<T>(&whole, &a.values(ctx), &pivots);
    }
    on_ranks(RANKS, || {
        for_cases(30, (setups(), 8..40usize, 1..6usize, placements()), |(setup, n, rank, placement)| {
            in_precision!(setup, check(&setup.context(), n, rank, placement))
        });
    });
}

/// Asserts that an estimate is no less than the reciprocal condition number, and not much more.
fn assert_estimates<T: Scalar>(estimate: T::Real, a: &Dense, inverse: &Dense) {
    let ratio = estimate.into() * one_norm(a) * one_norm(inverse);
    assert!(a.is_empty() || (0.99..5.0).contains(&ratio), "the estimate is {ratio} times the truth");
}

#[test]
fn the_factors_give_solutions_the_inverse_and_the_condition() {
    fn check<T: Scalar>(ctx: &Context, [n, k]: [usize; 2], placements: [Placement; 2], trans: Trans) {
        let whole = random::<T>(1, (n, n));
        let b = random::<T>(2, (n, k));
        let mut pivots = Vec::new();
        let [mut a, mut x, mut y] =
            [(&whole, 0), (&b, 1), (&b, 1)].map(|(values, i)| Framed::<T>::new(ctx.grid(), placements[i], values));
        let allowed = |x: &Dense| oracle::tolerance(n, epsilon::<T>()) * one_norm(x);
        gesv(ctx, a.view(), &mut pivots, x.view()).unwrap();
        getrs(ctx, trans, a.view().view(), &pivots, y.view()).unwrap();
        let x = x.values(ctx);
        let y = y.values(ctx);
        assert_near("A X", &whole.dot(&x), &b, allowed(&x));
        assert_near("op(A) X", &seen(&whole, trans).dot(&y), &b, allowed(&y));

        let turns = [(Norm::One, Trans::No), (Norm::Infinity, Trans::Adjoint)];
        let estimates = turns.map(|(which, turn)| {
            gecon(ctx, which, a.view().view(), narrow(one_norm(&seen(&whole, turn)).into())).unwrap()
        });
        getri(ctx, a.view(), &pivots).unwrap();
        let inverse = a.values(ctx);
        assert_near("A⁻¹ A", &inverse.dot(&whole), &Dense::eye(n), allowed(&adjoint(&inverse)));
        for (estimate, (_, turn)) in estimates.into_iter().zip(turns) {
            assert_estimates::<T>(estimate, &seen(&whole, turn), &seen(&inverse, turn));
        }
    }
    on_ranks(RANKS, || {
        let cases = (
            setups(),
            (0..45usize, prop_oneof![0..3usize, 3..60usize]),
            [placements(), placements()],
            transpositions(),
        );
        for_cases(20, cases, |(setup, sizes, placements, trans)| {
            in_precision!(setup, check(&setup.context(), sizes.into(), placements, trans))
        });
    });
}

#[test]
fn the_condition_of_triangles_and_definite_matrices_is_estimated() {
    fn check<T: Scalar>(ctx: &Context, n: usize, placement: Placement, uplo: Uplo) {
        // A lower triangle of ones is the Cholesky factor of `1 + min(i, j)`. Its inverse is the first-difference
        // matrix.
        let ones = triangle(&Dense::ones((n, n)), Uplo::Lower, |x| x, 0.0.into());
        let differences = Dense::from_shape_fn((n, n), |(i, j)| (f64::from(i == j) - f64::from(i == j + 1)).into());
        let mut a = Framed::<T>::new(ctx.grid(), placement, &Dense::ones((n, n)));
        let estimate = trcon(ctx, Norm::Infinity, a.view().triangular(uplo, Diag::Unit).view()).unwrap();
        assert_estimates::<T>(estimate, &ones, &differences);
        a.view().slice(n - 1.., ..).unwrap().fill_with(|_, _| T::zero());
        assert_eq!(trcon(ctx, Norm::One, a.view().triangular(uplo, Diag::NonUnit).view()).unwrap().into(), 0.0);

        let whole = ones.dot(&ones.t());
        let mut a = Framed::<T>::new(ctx.grid(), placement, &whole);
        let estimate =
            pocon(ctx, potrf(ctx, a.view().hermitian(uplo)).unwrap().view(), narrow(one_norm(&whole).into())).unwrap();
        assert_estimates::<T>(estimate, &whole, &differences.t().dot(&differences));
    }
    on_ranks(&[1, 6], || {
        for_cases(12, (setups(), 1..30usize, placements(), uplos()), |(setup, n, placement, uplo)| {
            in_precision!(setup, check(&setup.context(), n, placement, uplo))
        });
    });
}

#[test]
fn mixed_precision_reaches_double_precision_or_falls_back() {
    fn check<T: Double>(
        ctx: &Context,
        [n, k]: [usize; 2],
        placements: [Placement; 3],
        uplo: Option<Uplo>,
        is_hard: bool,
        scale: f64,
    ) {
        // In the hard case, the first two rows are equal in single precision.
        let mut whole = definite::<T>(n);
        if is_hard {
            whole = oracle::hermitian(n, |i, j| whole[(i.max(1), j.max(1))] + f64::from(i + j == 0) * 1e-11);
        }
        let whole = whole * Complex64::from(scale);
        let b = random::<T>(2, (n, k));
        let stored =
            [uplo.map_or(whole.clone(), |uplo| triangle(&whole, uplo, |x| x, NAN)), b.clone(), b.mapv(|_| NAN)];
        let [mut a, mut y, mut x] = [0, 1, 2].map(|i| Framed::<T>::new(ctx.grid(), placements[i], &stored[i]));
        let steps = match uplo {
            Some(uplo) => posv_mixed(ctx, a.view().hermitian(uplo), y.view().view(), x.view()).unwrap(),
            None => gesv_mixed(ctx, a.view(), &mut Vec::new(), y.view().view(), x.view()).unwrap(),
        };
        let x = x.values(ctx);
        let kept = a.values(ctx).iter().zip(&stored[0]).all(|(now, old)| now == old || old.is_nan());
        assert!(steps.is_none() == is_hard && (is_hard || kept), "{steps:?}");
        assert_near("A X", &whole.dot(&x), &b, oracle::tolerance(n, f64::EPSILON) * scale * one_norm(&x));
    }
    on_ranks(&[1, 4, 6], || {
        let scales = prop::sample::select(vec![1.0, 1e100, 1e-100]);
        let cases = (
            setups(),
            [3..40usize, 1..9],
            [(); 3].map(|()| placements()),
            prop::option::of(uplos()),
            prop::bool::weighted(0.3),
            scales,
        );
        for_cases(16, cases, |(setup, sizes, placements, uplo, is_hard, scale)| {
            [check::<f64>, check::<Complex64>][setup.precision % 2](
                &setup.context(),
                sizes,
                placements,
                uplo,
                is_hard,
                scale,
            );
        });
    });
}

#[test]
fn mixed_precision_is_not_misled_by_huge_rows_or_columns() {
    on_ranks(&[1, 4], || {
        for_cases(9, (setups(), [(); 3].map(|()| placements()), 0..3usize), |(setup, placements, kind)| {
            let ctx = &setup.context();
            let n = 30;
            let size = |i: usize, is_scaled: bool| if is_scaled && i >= 25 { 2f64.powi(40) } else { 1.0 };
            let rows = |i: usize| size(i, kind != 0);
            let cols = |j: usize| size(j, kind != 1);
            let plain = definite::<f64>(n);
            let solution = random::<f64>(2, (n, 1));
            let whole = Dense::from_shape_fn((n, n), |(i, j)| plain[(i, j)] * rows(i) * cols(j));
            let image = plain.dot(&solution);
            let b = Dense::from_shape_fn((n, 1), |(i, _)| image[(i, 0)] * rows(i));
            let [mut a, mut y, mut x] =
                [0, 1, 2].map(|i| Framed::<f64>::new(ctx.grid(), placements[i], [&whole, &b, &b][i]));
            match kind {
                2 => posv_mixed(ctx, a.view().hermitian(Uplo::Lower), y.view().view(), x.view()).unwrap(),
                _ => gesv_mixed(ctx, a.view(), &mut Vec::new(), y.view().view(), x.view()).unwrap(),
            };
            let x = x.values(ctx);
            assert_near("X", &Dense::from_shape_fn((n, 1), |(i, _)| x[(i, 0)] * cols(i)), &solution, 1e-13);
        });
    });
}
