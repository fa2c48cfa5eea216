use std::ops::Range;

use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, noise};
use slate_testkit::{for_cases, on_ranks};

use super::bisect::refine;
use super::deflate::deflate;
use super::merge::{Halves, Merger};
use super::tear::Tear;
use super::{Divide, Few, Tridiagonal, bisect, secular};
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::layout::Span;
use crate::testing::*;

impl Tridiagonal {
    pub fn dense(&self) -> Dense {
        let element = |i: usize, j: usize| if i == j { self.diagonal[i] } else { self.off_diagonal[j] };
        oracle::hermitian(self.diagonal.len(), |i, j| if i - j < 2 { element(i, j).into() } else { 0.0.into() })
    }
}

/// Random, Toeplitz, Wilkinson's, glued Wilkinson, graded, split, and nearly the identity.
fn tridiagonal(kind: usize, n: usize) -> Tridiagonal {
    let row = |i: usize| {
        let (x, y, grade) = (noise(7, i, n).re, noise(7, i, n).im, 1e-7f64.powi(i as i32));
        match kind {
            0 => (x, y),
            1 => (2.0, -1.0),
            2 => (i.abs_diff(n / 2) as f64, 1.0),
            3 => ((i % 11).abs_diff(5) as f64, if i % 11 == 10 { 1e-13 } else { 1.0 }),
            4 => (x * grade, y * grade),
            5 => (x, if i.is_multiple_of(3) { 0.0 } else { y }),
            _ => (1.0 + 1e-14 * x, 1e-14 * y),
        }
    };
    Tridiagonal { diagonal: (0..n).map(|i| row(i).0).collect(), off_diagonal: (1..n).map(|i| row(i - 1).1).collect() }
}

fn squares(ctx: &Context, arena: &mut Arena<'_>, n: usize) -> [Dist<f64>; 2] {
    let [rows, cols] = [Span::Rows, Span::Cols].map(|span| ctx.place().cyclic(span, n, ctx.tuning.block));
    [(); 2].map(|()| Dist::reserve(arena, rows, cols))
}

fn middle(n: usize, cuts: [usize; 2]) -> Range<usize> {
    n * cuts[0] / 10..n - n * cuts[1] / 10
}

#[test]
fn divide_and_conquer_finds_the_wanted_pairs_and_bisection_the_values() {
    on_ranks(RANKS, || {
        for_cases(
            60,
            (
                setups(),
                0..7usize,
                1..70usize,
                prop_oneof![Just([0, 0]), [0..5usize, 0..5]],
                prop::sample::select(vec![f64::INFINITY, 1e-20, 0.0]),
            ),
            |(setup, kind, n, cuts, floor)| {
                let (ctx, t, wanted) = (&setup.context(), tridiagonal(kind, n), middle(n, cuts));
                let plan = |arena: &mut Arena<'_>| {
                    let arrays = squares(ctx, arena, n);
                    Divide::reserve(arena, arrays)
                };
                let (values, z, bisected) = as_routine(ctx, plan, |divide| {
                    let pairs = divide.run(ctx, &t, floor, wanted.clone()).unwrap();
                    let z = get(ctx, pairs.vectors).select(ndarray::Axis(1), &pairs.columns);
                    (pairs.values, z, bisect::<f64>(ctx, &t, wanted.clone()))
                });
                assert_eq!([values.len(), bisected.len()], [wanted.len(); 2]);
                if ctx.grid().rank() == 0 {
                    oracle::assert_eigenpairs(&t.dense(), &values, &z, f64::EPSILON);
                    [values, bisected]
                        .iter()
                        .for_each(|values| oracle::assert_eigenvalues(&t.dense(), wanted.start, values, f64::EPSILON));
                }
            },
        );
    });
}

#[test]
fn bisection_and_refinement_find_values_that_are_far_under_the_norm() {
    on_ranks(&[1, 2], || {
        for_cases(6, setups(), |setup| {
            // With a zero diagonal the values are ±σ, and the product of the σ is that of every other coupling.
            let (ctx, n) = (&setup.context(), 400);
            let off_diagonal = (1..n).map(|i| if i % 2 == 1 { 1.0 } else { 8.0 }).collect();
            let t = Tridiagonal { diagonal: vec![0.0; n], off_diagonal };
            let (bisected, refined) = as_routine(
                ctx,
                |_| (),
                |()| {
                    let bisected = bisect::<f64>(ctx, &t, n / 2..n);
                    // A guess may be anything.
                    let mut refined = [&[1e-3], &bisected[1..]].concat();
                    refine::<f64>(ctx, &t, n / 2, &mut refined);
                    (bisected, refined)
                },
            );
            assert!(bisected[0] < 1e-170 && (bisected.iter().product::<f64>() - 1.0).abs() < 1e-12);
            assert_eq!(refined, bisected);
        });
    });
}

/// The vectors from `first` on that inverse iteration finds, if it does, checked.
fn finds_few(ctx: &Context, t: &Tridiagonal, first: usize, k: usize) -> Option<Dense> {
    let plan = |arena: &mut Arena<'_>| {
        let (rows, cols) =
            (arena.place.cyclic(Span::Rows, t.diagonal.len(), ctx.tuning.block), Few::<f64>::columns(arena, k));
        let arrays = [(); 2].map(|()| Dist::<f64>::reserve(arena, rows, cols));
        Few::reserve(arena, arrays)
    };
    let found = as_routine(ctx, plan, |few| {
        few.run(ctx, t, f64::INFINITY, first..first + k).map(|pairs| (get(ctx, pairs.vectors), pairs.values))
    });
    if let (Some((z, values)), 0) = (&found, ctx.grid().rank()) {
        oracle::assert_eigenpairs(&t.dense(), values, z, f64::EPSILON);
        oracle::assert_eigenvalues(&t.dense(), first, values, f64::EPSILON);
    }
    found.map(|(z, _)| z)
}

#[test]
fn inverse_iteration_finds_few_pairs_even_of_equal_values_or_else_says_so() {
    on_ranks(RANKS, || {
        for_cases(40, (setups(), 0..7usize, 30..120usize, 0..6usize), |(setup, kind, n, sixth)| {
            let found = finds_few(&setup.context(), &tridiagonal(kind, n), sixth * n / 6, n / 6 - n % 3);
            assert!(found.is_some() || [3, 4, 6].contains(&kind));
        });
        for_cases(6, (setups(), 2..12usize), |(setup, copies)| {
            let part = tridiagonal(0, 12);
            let off_diagonal = [&part.off_diagonal[..], &[1e-17]].concat().repeat(copies)[..12 * copies - 1].to_vec();
            let t = Tridiagonal { diagonal: part.diagonal.repeat(copies), off_diagonal };
            // Two ranges that cut a cluster get different vectors of it.
            let [low, high] =
                [(0, 1), (1, 2 * copies)].map(|(first, k)| finds_few(&setup.context(), &t, first, k).unwrap());
            oracle::assert_near("overlap", &low.t().dot(&high), &Dense::zeros((1, 2 * copies)), 1e-13);
            assert!(finds_few(&setup.context(), &tridiagonal(6, 200), 0, 3).is_none(), "one cluster is too large");
        });
    });
}

#[test]
fn merges_that_leave_none_one_two_or_three_values_are_right() {
    on_ranks(&[1, 4], || {
        for_cases(24, (setups(), 0..4usize), |(setup, left)| {
            // The halves' vectors are columns of I, but for two that share the top half's last row if three are left.
            let (ctx, n, top) = (&setup.context(), 8, 4);
            let mut values = [3.0, 1.0, 6.0, 2.0, if left == 1 { 2.0 } else { 5.0 }, 7.0, 0.0, 4.0];
            let (mut q, coupling) = (Dense::eye(n), if left == 0 { 0.0 } else { -0.5 });
            if left == 3 {
                [q[(2, 2)], q[(2, 3)], q[(3, 2)], q[(3, 3)]] = [0.6, 0.8, -0.8, 0.6].map(Into::into);
            }
            let v = Dense::from_shape_fn((n, 1), |(i, _)| (f64::from(i == top - 1) - f64::from(i == top)).into());
            let whole = (&q * &ndarray::arr1(&values)).dot(&q.t()) + v.dot(&v.t()) * f64::abs(coupling);
            let mut z: Vec<f64> = q.t().dot(&v).iter().map(|x| x.re / 2f64.sqrt()).collect();
            let (tear, floor) = (Tear { above: coupling.abs(), below: coupling.abs(), coupling }, 8.0);
            assert_eq!(deflate(&mut values.clone(), &mut z, tear.rho(), top, floor, f64::EPSILON).kept.len(), left);

            let plan = |arena: &mut Arena<'_>| {
                let arrays = squares(ctx, arena, n);
                (arrays, Merger::reserve(arena, arrays[0]))
            };
            let z = as_routine(ctx, plan, |([halves, merged], merger)| {
                set(ctx, halves, &q);
                merger.run(ctx, Halves { q: halves, values: &mut values, top, tear, floor }, 0..n, merged);
                get(ctx, merged)
            });
            let mut order: Vec<usize> = (0..n).collect();
            order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
            let sorted: Vec<f64> = order.iter().map(|&j| values[j]).collect();
            oracle::assert_eigenpairs(&whole, &sorted, &z.select(ndarray::Axis(1), &order), f64::EPSILON);
        });
    });
}

#[test]
fn secular_vectors_are_orthogonal_even_for_poles_1e_13_apart() {
    let gaps = prop::sample::select(vec![1e-13, 1e-13, 1e-7, 0.1]);
    let sizes = prop::sample::select(vec![1e-14, 1e-8, 1e-3, 0.3, 0.3]);
    for_cases(400, prop::collection::vec((gaps, sizes, 1.0..2.0), 1..30), |entries| {
        let (k, z) = (entries.len(), entries.iter().map(|&(_, size, jitter)| size * jitter).collect::<Vec<f64>>());
        let poles: Vec<f64> = (1..=k).map(|i| 0.5 + entries[..i].iter().map(|entry| entry.0).sum::<f64>()).collect();
        let weights: Vec<f64> = z.iter().map(|z| z * z).collect();
        let roots: Vec<_> = (0..k).map(|j| secular::root(&poles, &weights, j)).collect();
        let exact: Vec<f64> = (0..k).map(|i| secular::exact_weight(&poles, &roots, i)).collect();

        let element = |i: usize, root: secular::Root| {
            exact[i] / ((poles[i] - root[0]) - root[1]) / secular::vector_norm(&poles, &exact, root)
        };
        let u = Dense::from_shape_fn((k, k), |(i, j)| element(i, roots[j]).into());
        let whole = oracle::hermitian(k, |i, j| (z[i] * z[j] + if i == j { poles[i] } else { 0.0 }).into());
        oracle::assert_eigenpairs(
            &whole,
            &roots.iter().map(|root| root[0] + root[1]).collect::<Vec<_>>(),
            &u,
            f64::EPSILON,
        );
    });
}
