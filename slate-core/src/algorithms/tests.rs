use ndarray::{ShapeBuilder, s};
use num_complex::Complex64;
use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::*;
use crate::context::Context;
use crate::matrix::{Diag, Layout, Matrix, Trans, Uplo};
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;

pub(super) fn factors() -> impl Strategy<Value = Complex64> {
    prop::sample::select(vec![0.0.into(), 1.0.into(), Complex64::new(-0.5, 0.25), Complex64::new(2.0, -1.0)])
}

/// Returns `values`, or all NaN if `factor` is zero, since a routine must not read the operand then.
pub(super) fn poisoned_unless_read(values: &Dense, factor: Complex64) -> Dense {
    values.mapv(|x| if factor == 0.0.into() { NAN } else { x })
}

#[test]
fn gemm_matches_the_dense_product_on_any_layouts() {
    fn check<T: Scalar>(ctx: &Context, [m, n, k]: [usize; 3], placements: [Placement; 3], factors: [Complex64; 2]) {
        let [alpha, beta] = factors.map(|factor| widen(narrow::<T>(factor)));
        let dense = [random::<T>(1, (m, k)), random::<T>(2, (k, n)), random::<T>(3, (m, n))];
        let framed = |i: usize| {
            Framed::<T>::new(ctx.grid(), placements[i], &poisoned_unless_read(&dense[i], [alpha, alpha, beta][i]))
        };
        let [mut a, mut b, mut c] = [0, 1, 2].map(framed);
        gemm(ctx, narrow(alpha), a.view().view(), b.view().view(), narrow(beta), c.view()).unwrap();
        let expected = dense[0].dot(&dense[1]) * alpha + &dense[2] * beta;
        assert_near("C", &c.values(ctx), &expected, 8.0 * (k + 2) as f64 * epsilon::<T>());
    }
    on_ranks(RANKS, || {
        let size = || prop_oneof![2 => 0..6usize, 3 => 6..50usize, 1 => 100..200usize];
        let cases = (setups(), [size(), size(), size()], [(); 3].map(|()| placements()), [factors(), factors()]);
        for_cases(120, cases, |(setup, sizes, placements, factors)| {
            in_precision!(setup, check(&setup.context(), sizes, placements, factors))
        });
    });
}

#[test]
fn add_moves_a_matrix_between_any_layouts_and_grids() {
    fn check<T: Scalar>(
        setups: [Setup; 2],
        shape: (usize, usize),
        placements: [Placement; 2],
        factors: [Complex64; 2],
    ) {
        let ctx = setups[0].context();
        let [alpha, beta] = factors.map(|factor| widen(narrow::<T>(factor)));
        let source_grid = if setups[1].precision < 2 { ctx.grid().clone() } else { setups[1].grid() };
        let a = random::<T>(1, shape);
        let b = random::<T>(2, shape);
        let mut from = Framed::<T>::new(&source_grid, placements[0], &poisoned_unless_read(&a, alpha));
        let mut to = Framed::<T>::new(ctx.grid(), placements[1], &poisoned_unless_read(&b, beta));
        add(&ctx, narrow(alpha), from.view().view(), narrow(beta), to.view()).unwrap();
        assert_near("B", &to.values(&ctx), &(a * alpha + b * beta), 16.0 * epsilon::<T>());
    }
    on_ranks(RANKS, || {
        let cases =
            ([setups(), setups()], (0..70usize, 0..70usize), [placements(), placements()], [factors(), factors()]);
        for_cases(60, cases, |(setups, shape, placements, factors)| {
            in_precision!(setups[0], check(setups, shape, placements, factors))
        });
    });
}

pub(super) fn uplos() -> impl Strategy<Value = Uplo> {
    prop::sample::select(vec![Uplo::Lower, Uplo::Upper])
}

/// Returns the triangle `uplo` of `a`, with the function `diagonal` applied to the diagonal, and the value `outside`
/// elsewhere.
pub(super) fn triangle(a: &Dense, uplo: Uplo, diagonal: impl Fn(Complex64) -> Complex64, outside: Complex64) -> Dense {
    let element = |(i, j)| if (i > j) == (uplo == Uplo::Lower) { a[(i, j)] } else { outside };
    Dense::from_shape_fn(a.dim(), |(i, j)| if i == j { diagonal(a[(i, j)]) } else { element((i, j)) })
}

pub(super) fn transpositions() -> impl Strategy<Value = Trans> {
    prop::sample::select(vec![Trans::No, Trans::Transpose, Trans::Adjoint])
}

pub(super) fn seen(a: &Dense, trans: Trans) -> Dense {
    match trans {
        Trans::No => a.clone(),
        Trans::Transpose => a.t().to_owned(),
        Trans::Adjoint => oracle::adjoint(a),
    }
}

/// Returns a positive definite matrix that is exactly representable in `T`, with eigenvalues between 1/2 and 7/2.
pub(super) fn definite<T: Scalar>(n: usize) -> Dense {
    let values = random::<T>(9, (n, n));
    oracle::hermitian(n, |i, j| if i == j { 2.0.into() } else { values[(i, j)] / n.next_power_of_two() as f64 })
}

#[test]
fn copy_and_scale_touch_only_the_stored_triangle() {
    fn check<T: Scalar>(ctx: &Context, n: usize, placements: [Placement; 2], [from, to]: [Uplo; 2]) {
        let values = random::<T>(1, (n, n));
        let seven = Complex64::from(7.0);
        let whole = oracle::hermitian(n, |i, j| values[(i, j)]);
        let mut a = Framed::<T>::new(ctx.grid(), placements[0], &triangle(&whole, from, |x| x, NAN));
        let mut b = Framed::<T>::new(ctx.grid(), placements[1], &Dense::from_elem((n, n), seven));
        copy(ctx, a.view().hermitian(from).view(), b.view().hermitian(to)).unwrap();
        scale(ctx, narrow(2.0.into()), b.view().triangular(to, Diag::Unit)).unwrap();
        assert_near("B", &b.values(ctx), &triangle(&whole.mapv(|x| 2.0 * x), to, |x| x / 2.0, seven), 0.0);
    }
    on_ranks(RANKS, || {
        for_cases(
            30,
            (setups(), 0..50usize, [placements(), placements()], [uplos(), uplos()]),
            |(setup, n, placements, uplos)| in_precision!(setup, check(&setup.context(), n, placements, uplos)),
        );
    });
}

#[test]
fn norms_match_their_definitions_and_propagate_nan() {
    fn check<T: Scalar>(ctx: &Context, (m, n): (usize, usize), placement: Placement, uplo: Uplo, structure: usize) {
        let values = random::<T>(1, (m, if structure == 1 { m } else { n }));
        let (meant, stored) = match structure {
            0 => (values.clone(), values),
            1 => {
                let whole = oracle::hermitian(m, |i, j| values[(i, j)]);
                (whole.clone(), triangle(&whole, uplo, |x| x + Complex64::I, NAN))
            }
            2 => (triangle(&values, uplo, |x| x, 0.0.into()), triangle(&values, uplo, |x| x, NAN)),
            _ => (triangle(&values, uplo, |_| 1.0.into(), 0.0.into()), triangle(&values, uplo, |_| NAN, NAN)),
        };
        let measure = |stored: &Dense, which: Norm| -> f64 {
            let mut a = Framed::<T>::new(ctx.grid(), placement, stored);
            let found = match structure {
                0 => norm(ctx, which, a.view().view()),
                1 => norm(ctx, which, a.view().hermitian(uplo).view()),
                _ => norm(ctx, which, a.view().triangular(uplo, [Diag::NonUnit, Diag::Unit][structure - 2]).view()),
            };
            found.unwrap().into()
        };
        for (which, expected) in [
            (Norm::Max, oracle::greatest(meant.iter().map(|x| x.norm()))),
            (Norm::One, oracle::one_norm(&meant)),
            (Norm::Infinity, oracle::one_norm(&oracle::adjoint(&meant))),
            (Norm::Frobenius, meant.iter().map(|x| x.norm_sqr()).sum::<f64>().sqrt()),
        ] {
            let found = measure(&stored, which);
            assert!((found - expected).abs() <= 50.0 * epsilon::<T>() * expected, "{which:?}: {found}, not {expected}");
            let mut spoilt = stored.clone();
            if let Some(element) = spoilt.iter_mut().filter(|x| !x.is_nan()).last() {
                *element = NAN;
                assert!(measure(&spoilt, which).is_nan(), "{which:?} hides NaN");
            }
        }
    }
    on_ranks(RANKS, || {
        for_cases(
            40,
            (setups(), (0..40usize, 0..40usize), placements(), uplos(), 0..4usize),
            |(setup, shape, placement, uplo, structure)| {
                in_precision!(setup, check(&setup.context(), shape, placement, uplo, structure))
            },
        );
    });
}

#[test]
fn the_frobenius_norm_neither_overflows_nor_underflows() {
    on_ranks(&[2], || {
        for_cases(8, (setups(), prop::sample::select(vec![1e300, 1e-300, 0.0, f64::INFINITY])), |(setup, size)| {
            let ctx = setup.context();
            let a = Matrix::from_fn(ctx.grid(), Layout::new(4, 4).blocks(1, 1), |_, _| size).unwrap();
            let found = norm(&ctx, Norm::Frobenius, a.view()).unwrap();
            assert!(found == 4.0 * size || (found / size - 4.0).abs() < 1e-14, "{found}");
        });
    });
}

#[test]
fn arrays_of_any_strides_survive_scatter_and_gather() {
    on_ranks(RANKS, || {
        for_cases(
            24,
            (setups(), (0..40usize, 0..40usize), placements(), [0..6usize, 0..6, 0..3]),
            |(setup, shape, placement, [from, to, order])| {
                let ctx = setup.context();
                let values = random::<Complex64>(1, shape);
                let rank = ctx.grid().rank();
                let [from, to] = [from, to].map(|root| root % ctx.grid().size());
                let mut holder = Dense::zeros((shape.0 * (1 + order / 2), shape.1).set_f(order == 1));
                let mut array = holder.slice_mut(s![..;[1, 1, -2][order], ..]);
                array.assign(&values);
                let mut a = Framed::<Complex64>::new(ctx.grid(), placement, &Dense::zeros(shape));
                scatter(&ctx, (rank == from).then(|| array.view()), from, a.view()).unwrap();
                assert_eq!(a.values(&ctx), values);
                assert_eq!(gather(&ctx, a.view().view(), to).unwrap(), (rank == to).then_some(values));
            },
        );
    });
}

#[test]
fn a_tile_reaches_exactly_the_ranks_in_scope() {
    on_ranks(&[6], || {
        for_cases(12, (setups(), 0..5usize, 0..4usize), |(setup, i, j)| {
            let ctx = setup.context();
            let (p, q) = ctx.grid().shape();
            let (row, col) = ctx.grid().position();
            let a = Matrix::from_fn(ctx.grid(), Layout::new(10, 12).blocks(2, 3), |i, j| (100 * i + j) as f32).unwrap();
            let tile = ndarray::Array2::from_shape_fn((2, 3), |(r, c)| (100 * (2 * i + r) + 3 * j + c) as f32);
            for (scope, reached) in [(Scope::Row, i % p == row), (Scope::Column, j % q == col), (Scope::Grid, true)] {
                assert_eq!(broadcast_tile(&ctx, &a, i, j, scope).unwrap(), reached.then(|| tile.clone()));
            }
        });
    });
}
