use ndarray::s;
use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near, one_norm};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::{seen, transpositions, triangle};
use super::*;
use crate::error::ErrorKind;
use crate::matrix::Uplo;
use crate::scalar::epsilon;
use crate::testing::*;

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![3 => (0..50usize, 0..50usize), 1 => (80..200usize, 1..8usize)]
}

#[test]
fn the_reflectors_are_lapacks_and_apply_from_either_side() {
    fn check<T: Scalar>(
        ctx: &Context,
        (m, n): (usize, usize),
        placements: [Placement; 2],
        trans: Trans,
        [lq, left, low_rank]: [bool; 3],
    ) {
        let noise = random::<T>(1, (m, n));
        let whole = Dense::from_shape_fn((m, n), |(i, j)| noise[(i, if low_rank { j % 2 } else { j })]);
        let mut a = Framed::<T>::new(ctx.grid(), placements[0], &whole);
        let taus = if lq { gelqf(ctx, a.view().adjoint()) } else { geqrf(ctx, a.view()) }.unwrap();
        let both = a.values(ctx);
        let mut q = Dense::eye(m);
        let allowed = 2.0 * oracle::tolerance(m, epsilon::<T>());
        let v = triangle(&both, Uplo::Lower, |_| 1.0.into(), 0.0.into());
        for (j, &tau) in taus.iter().enumerate() {
            oracle::reflect_columns(
                &mut q,
                j,
                &v.slice(s![j.., j..=j]).to_owned(),
                ndarray::array![[widen(tau)]].view(),
            );
        }
        assert!(taus.len() == m.min(n) && both.diag().iter().all(|x| x.im == 0.0));
        assert_near("Qᴴ A", &adjoint(&q).dot(&whole), &triangle(&both, Uplo::Upper, |x| x, 0.0.into()), allowed);
        assert_near("Q R", &q.dot(&triangle(&both, Uplo::Upper, |x| x, 0.0.into())), &whole, allowed);

        let other = random::<T>(2, if left { (m, 9) } else { (9, m) });
        let q = seen(&q, trans);
        let mut c = Framed::<T>::new(ctx.grid(), placements[1], &other);
        unmqr(ctx, if left { Side::Left } else { Side::Right }, trans, a.view().view(), &taus, c.view()).unwrap();
        assert_near("Q C", &c.values(ctx), &if left { q.dot(&other) } else { other.dot(&q) }, allowed);
    }
    on_ranks(RANKS, || {
        let cases = (setups(), shapes(), [placements(), placements()], transpositions(), any::<[bool; 3]>());
        for_cases(24, cases, |(setup, shape, placements, trans, flags)| {
            in_precision!(setup, check(&setup.context(), shape, placements, trans, flags))
        });
    });
}

#[test]
fn gels_gives_the_least_squares_or_the_least_norm_at_any_scale() {
    fn check<T: Scalar>(
        ctx: &Context,
        (m, n): (usize, usize),
        k: usize,
        placements: [Placement; 2],
        trans: Trans,
        power: f64,
    ) {
        let noise = random::<T>(1, (m, n));
        let scale = (16.0 * least_normal::<T>() / epsilon::<T>()).powf(power);
        let whole = Dense::from_shape_fn((m, n), |(i, j)| widen(narrow::<T>(noise[(i, j)] + f64::from(i == j) * 9.0)));
        let op = seen(&whole, trans);
        // The minimum-norm solution lies in the range of the adjoint.
        let least = adjoint(&op).dot(&random::<T>(3, (op.nrows(), k))).mapv(|x| x / 9.0);
        let b = if op.nrows() < op.ncols() { op.dot(&least) } else { random::<T>(2, (op.nrows(), k)) };
        let padded = Dense::from_shape_fn((m.max(n), k), |at| b.get(at).map_or(NAN, |x| x * scale));
        let mut a = Framed::<T>::new(ctx.grid(), placements[0], &whole.mapv(|x| x * scale));
        let mut x = Framed::<T>::new(ctx.grid(), placements[1], &padded);
        gels(ctx, trans, a.view(), x.view()).unwrap();

        let all = x.values(ctx);
        let allowed = 8.0 * oracle::tolerance(m.max(n), epsilon::<T>());
        let rest = all.slice(s![op.ncols().., ..]).mapv(|x| x / scale);
        let x = all.slice(s![..op.ncols(), ..]).to_owned();
        if op.nrows() < op.ncols() {
            return assert_near("X", &x, &least, allowed);
        }
        let residual = op.dot(&x) - b;
        let squares = |a: &Dense| adjoint(a).dot(a);
        assert_near("Aᴴ (A X - B)", &adjoint(&op).dot(&residual), &Dense::zeros(x.dim()), allowed * one_norm(&op));
        assert_near("the residual's norm", &squares(&rest), &squares(&residual), allowed * m.max(n) as f64);
    }
    on_ranks(RANKS, || {
        let cases = (
            setups(),
            shapes().prop_map(|(m, n)| (m + 1, n + 1)),
            1..9usize,
            [placements(), placements()],
            transpositions(),
            -1..2,
        );
        for_cases(20, cases, |(setup, shape, k, placements, trans, power)| {
            in_precision!(setup, check(&setup.context(), shape, k, placements, trans, f64::from(power)))
        });
    });
}

#[test]
fn gels_names_a_zero_column_and_leaves_b_untouched() {
    on_ranks(&[4], || {
        for_cases(4, (setups(), placements()), |(setup, placement)| {
            let ctx = &setup.context();
            let mut whole = random::<f64>(1, (20, 9));
            let b = random::<f64>(2, (20, 2));
            whole.column_mut(5).fill(0.0.into());
            let [mut a, mut x] = [&whole, &b].map(|values| Framed::<f64>::new(ctx.grid(), placement, values));
            let failure = gels(ctx, Trans::No, a.view(), x.view()).unwrap_err();
            assert_eq!((failure.kind(), failure.index(), x.values(ctx)), (ErrorKind::Singular, Some(5), b));
        });
    });
}
