//! Tests of `sums` and `scaling`, on all layouts and structures.

use ndarray::Axis;
use proptest::prelude::*;
use slate_testkit::oracle::{Dense, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::*;
use crate::context::Context;
use crate::matrix::{Diag, General, Kind, Uplo, ViewMut};
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;

const KINDS: [Kind; 7] = [
    Kind::General,
    Kind::Hermitian(Uplo::Lower),
    Kind::Hermitian(Uplo::Upper),
    Kind::Symmetric(Uplo::Upper),
    Kind::LOWER,
    Kind::UNIT_LOWER,
    Kind::Triangular(Uplo::Upper, Diag::Unit),
];

/// An operand with NaN in its unstored elements, and the full matrix that it represents.
struct Given<T: Scalar> {
    framed: Framed<T>,
    kind: Kind,
    whole: Dense,
}

impl<T: Scalar> Given<T> {
    fn new(ctx: &Context, seed: u64, shape: (usize, usize), (placement, kind): (Placement, Kind)) -> Self {
        let kind = if kind.is_mirrored() && shape.0 != shape.1 { Kind::General } else { kind };
        let x = random::<T>(seed, shape);
        let is_stored = |i: usize, j: usize| {
            if i == j { !kind.is_unit() } else { kind.uplo().is_none() || (i < j) == kind.is_upper() }
        };
        let stored = Dense::from_shape_fn(shape, |(i, j)| if is_stored(i, j) { x[(i, j)] } else { NAN });
        let whole = Dense::from_shape_fn(shape, |(i, j)| match kind {
            Kind::Hermitian(_) if i == j => x[(i, j)].re.into(),
            _ if is_stored(i, j) => x[(i, j)],
            Kind::Hermitian(_) => x[(j, i)].conj(),
            Kind::Symmetric(_) => x[(j, i)],
            _ => f64::from(i == j).into(),
        });
        Self { framed: Framed::new(ctx.grid(), placement, &stored), kind, whole }
    }

    fn view(&mut self) -> ViewMut<'_, T, General> {
        ViewMut::new(self.framed.view().operand.seen_as(self.kind))
    }
}

fn column<T: Scalar>(values: impl IntoIterator<Item = T>) -> Dense {
    ndarray::Array1::from_iter(values.into_iter().map(widen)).insert_axis(Axis(1))
}

type Case = ((usize, usize), [(Placement, Kind); 2]);

fn cases() -> impl Strategy<Value = Case> {
    let size = || prop_oneof![1 => 0..4usize, 3 => 4..70usize];
    let shapes = prop_oneof![size().prop_map(|n| (n, n)), (size(), size())];
    (shapes, [(); 2].map(|()| (placements(), prop::sample::select(&KINDS[..]))))
}

#[test]
fn elements_and_sums_are_those_of_the_matrix_that_a_view_stands_for() {
    fn check<T: Scalar>(ctx: &Context, ((m, n), [first, second]): Case) {
        let mut a = Given::<T>::new(ctx, 1, (m, n), first);
        let mut b = Given::<T>::new(ctx, 2, (n, m), second);
        let whole = a.whole.clone();
        let product = whole.dot(&b.whole);
        let [a, b] = [a.view(), b.view()];
        let near = |what: &str, found: Dense, expected: Dense, terms: usize| {
            assert_near(what, &found, &expected, 8.0 * terms as f64 * epsilon::<T>())
        };
        near("the diagonal", column(diagonal(ctx, a.view()).unwrap()), column(whole.diag().to_vec()), 0);
        near("the trace", column(trace(ctx, a.view())), column([whole.diag().sum()]), n);
        near("the sums", column(row_sums(ctx, a.view()).unwrap()), column(whole.sum_axis(Axis(1))), n);
        near("tr(A B)", column(trace_of_product(ctx, a.view(), b.view())), column([product.diag().sum()]), m * n);
        for (i, j) in [(m / 2, n / 3), (m / 3, n / 2), (m / 4, m / 4), (m, 0)] {
            assert_eq!(element(ctx, a.view(), i, j).ok().map(widen), whole.get((i, j)).copied());
        }
    }
    on_ranks(RANKS, || {
        for_cases(60, (setups(), cases()), |(setup, case)| in_precision!(setup, check(&setup.context(), case)))
    });
}

#[test]
fn scalings_and_fillings_change_a_view_and_nothing_around_it() {
    fn check<T: Scalar>(ctx: &Context, (shape, [first, (placement, _)]): Case) {
        let mut a = Given::<T>::new(ctx, 1, shape, first);
        let mut b = Given::<T>::new(ctx, 2, shape, (placement, Kind::General));
        let [down, across] = [random::<T>(3, (shape.0, 1)), random::<T>(4, (1, shape.1))];
        let factors = |x: &Dense| Vec::from_iter(x.iter().map(|&x| narrow::<T>(x)));
        scale_rows(ctx, &factors(&down), b.view()).unwrap();
        b.view().map_in_place(|i, j, old| old + T::from_parts(0.0, 0.5) + T::from_parts(f64::from(i < j), 0.0));
        scale_columns(ctx, &factors(&across), b.view()).unwrap();
        hadamard(ctx, a.view().view(), b.view()).unwrap();
        let shift = Dense::from_shape_fn(shape, |(i, j)| widen(T::from_parts(f64::from(i < j), 0.5)));
        assert_near(
            "B",
            &b.framed.values(ctx),
            &((&b.whole * &down + shift) * &across * &a.whole),
            64.0 * epsilon::<T>(),
        );

        fill_other_triangle(ctx, a.view()).unwrap();
        assert_near("A", &a.framed.values(ctx), &a.whole, 0.0);
    }
    on_ranks(RANKS, || {
        for_cases(60, (setups(), cases()), |(setup, case)| in_precision!(setup, check(&setup.context(), case)))
    });
}
