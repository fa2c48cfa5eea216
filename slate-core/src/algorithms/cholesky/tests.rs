use num_complex::Complex64;
use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::{definite, triangle, uplos};
use super::*;
use crate::error::ErrorKind;
use crate::matrix::Uplo;
use crate::scalar::epsilon;
use crate::testing::*;

fn for_each_case(check: impl Fn(Setup, [usize; 2], [Placement; 2], Uplo)) {
    on_ranks(RANKS, || {
        let sizes = [prop_oneof![1 => 0..5usize, 4 => 5..60usize], prop_oneof![2 => 0..3usize, 1 => 3..70usize]];
        for_cases(24, (setups(), sizes, [placements(), placements()], uplos()), |(setup, sizes, placements, uplo)| {
            check(setup, sizes, placements, uplo)
        });
    });
}

#[test]
fn the_factor_gives_the_matrix_its_solutions_and_its_inverse() {
    fn check<T: Scalar>(ctx: &Context, [n, k]: [usize; 2], placements: [Placement; 2], uplo: Uplo) {
        let whole = definite::<T>(n);
        let b = random::<T>(2, (n, k));
        let allowed = 4.0 * oracle::tolerance(n, epsilon::<T>());
        let mut a = Framed::<T>::new(
            ctx.grid(),
            placements[0],
            &triangle(&whole, uplo, |x| Complex64::new(x.re, f64::NAN), NAN),
        );
        let mut x = Framed::<T>::new(ctx.grid(), placements[1], &b);
        if k.is_multiple_of(2) {
            posv(ctx, a.view().hermitian(uplo), x.view()).unwrap();
        } else {
            potrs(ctx, potrf(ctx, a.view().hermitian(uplo)).unwrap().view(), x.view()).unwrap();
        }
        let lower = |stored: Dense| {
            assert_eq!(stored.iter().filter(|x| !x.is_nan()).count(), n * (n + 1) / 2, "the other triangle changed");
            triangle(&if uplo == Uplo::Lower { stored } else { adjoint(&stored) }, Uplo::Lower, |x| x, 0.0.into())
        };
        let l = lower(a.values(ctx));
        assert_near("L Lᴴ", &l.dot(&adjoint(&l)), &whole, allowed);
        assert_near("A X", &whole.dot(&x.values(ctx)), &b, allowed);

        potri(ctx, a.view().triangular(uplo, Diag::NonUnit)).unwrap();
        let inverse = lower(a.values(ctx));
        assert_near("A⁻¹ A", &oracle::hermitian(n, |i, j| inverse[(i, j)]).dot(&whole), &Dense::eye(n), allowed);
    }
    for_each_case(|setup, sizes, placements, uplo| {
        in_precision!(setup, check(&setup.context(), sizes, placements, uplo))
    });
}

#[test]
fn trtri_inverts_a_triangle_or_names_its_first_zero() {
    fn check<T: Scalar>(ctx: &Context, [n, k]: [usize; 2], placement: Placement, uplo: Uplo) {
        let diag = [Diag::NonUnit, Diag::Unit][k % 2];
        let zero = Complex64::ZERO;
        let with_diagonal = |a: &Dense, unit: Complex64, outside| {
            triangle(a, uplo, |x| if diag == Diag::Unit { unit } else { x }, outside)
        };
        let mut whole = with_diagonal(&definite::<T>(n), 1.0.into(), zero);
        let mut a = Framed::<T>::new(ctx.grid(), placement, &with_diagonal(&whole, NAN, NAN));
        trtri(ctx, a.view().triangular(uplo, diag)).unwrap();
        let inverse = with_diagonal(&a.values(ctx), 1.0.into(), zero);
        assert_near("A⁻¹ A", &inverse.dot(&whole), &Dense::eye(n), 4.0 * oracle::tolerance(n, epsilon::<T>()));

        if n > 0 {
            (whole[(k % n, k % n)], whole[(n - 1, n - 1)]) = (zero, zero);
            let mut a = Framed::<T>::new(ctx.grid(), placement, &whole);
            let failure = trtri(ctx, a.view().triangular(uplo, Diag::NonUnit)).unwrap_err();
            assert_eq!((failure.kind(), failure.index(), a.values(ctx)), (ErrorKind::Singular, Some(k % n), whole));
        }
    }
    for_each_case(|setup, sizes, placements, uplo| {
        in_precision!(setup, check(&setup.context(), sizes, placements[0], uplo))
    });
}

#[test]
fn every_rank_learns_the_first_bad_minor_and_b_is_untouched() {
    fn check<T: Scalar>(ctx: &Context, [n, k]: [usize; 2], placements: [Placement; 2], uplo: Uplo) {
        let bad = (7 * k + n / 2) % (n + 1);
        let n = n + 1;
        let mut whole = definite::<T>(n);
        let b = random::<T>(2, (n, 2));
        whole[(n - 1, n - 1)] = (-1.0).into();
        whole[(bad, bad)] = [-1.0, 0.0, f64::NAN][k % 3].into();
        let [mut a, mut x] =
            [(&whole, 0), (&b, 1)].map(|(values, i)| Framed::<T>::new(ctx.grid(), placements[i], values));
        let failure = posv(ctx, a.view().hermitian(uplo), x.view()).unwrap_err();
        assert_eq!((failure.kind(), failure.index(), x.values(ctx)), (ErrorKind::NotPositiveDefinite, Some(bad), b));
    }
    for_each_case(|setup, sizes, placements, uplo| {
        in_precision!(setup, check(&setup.context(), sizes, placements, uplo))
    });
}

#[test]
fn a_bad_pivot_leaves_the_columns_before_it_and_their_schur_complement() {
    fn check<T: Scalar>(ctx: &Context, [n, k]: [usize; 2], placement: Placement, uplo: Uplo) {
        // The matrix is built so that continuing past the bad pivot would overflow.
        let bad = k % (n + 1);
        let n = n + 1;
        let good = definite::<T>(n);
        let noise = random::<T>(3, (n, n));
        let whole = oracle::hermitian(n, |i, j| match (i, j) {
            _ if j < bad => good[(i, j)],
            _ if i == j => (-1.0).into(),
            _ => noise[(i, j)] * 8.0,
        });
        let mut a = Framed::<T>::new(ctx.grid(), placement, &whole);
        assert_eq!(potrf(ctx, a.view().hermitian(uplo)).unwrap_err().index(), Some(bad));
        let stored = if uplo == Uplo::Lower { a.values(ctx) } else { adjoint(&a.values(ctx)) };
        let l = Dense::from_shape_fn((n, bad), |(i, j)| if i >= j { stored[(i, j)] } else { 0.0.into() });
        let rest = oracle::hermitian(n, |i, j| if j >= bad { stored[(i, j)] } else { 0.0.into() });
        assert_near("L Lᴴ + S", &(l.dot(&adjoint(&l)) + rest), &whole, 8.0 * oracle::tolerance(n, epsilon::<T>()));
    }
    for_each_case(|setup, sizes, placements, uplo| {
        in_precision!(setup, check(&setup.context(), sizes, placements[0], uplo))
    });
}

#[test]
fn the_inverse_of_an_ill_conditioned_triangle_has_a_small_left_residual() {
    for_each_case(|setup, [n, _], placements, uplo| {
        let ctx = &setup.context();
        let zero = Complex64::ZERO;
        // L is the Cholesky factor of a smooth kernel matrix, which is typical of overlap matrices.
        let mut l = Dense::from_shape_fn((n, n), |(i, j)| {
            ((-((i as f64 - j as f64) / 6.0).powi(2)).exp() + f64::from(i == j) * 1e-13).into()
        });
        for j in 0..n {
            let column = &l.column(j) - &l.slice(ndarray::s![.., ..j]).dot(&l.slice(ndarray::s![j, ..j]));
            l.column_mut(j).assign(&(&column / column[j].sqrt()));
            l.slice_mut(ndarray::s![..j, j]).fill(zero);
        }
        let whole = if uplo == Uplo::Lower { l } else { adjoint(&l) };
        let mut a = Framed::<f64>::new(ctx.grid(), placements[0], &whole);
        trtri(ctx, a.view().triangular(uplo, Diag::NonUnit)).unwrap();
        let inverse = a.values(ctx);
        let allowed = oracle::tolerance(n, f64::EPSILON) * oracle::one_norm(&inverse) * oracle::one_norm(&whole);
        assert_near("A⁻¹ A", &inverse.dot(&whole), &Dense::eye(n), allowed);
    });
}
