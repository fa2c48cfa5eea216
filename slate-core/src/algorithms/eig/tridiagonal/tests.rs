use std::ops::Range;

use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, noise};
use slate_testkit::{for_cases, on_ranks};

use super::bisect::refine;
use super::{MultipoleSizes, MultipoleStage, Tridiagonal, bisect, secular, stedc};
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

/// Returns a test matrix. The kinds 0 to 6 are random, Toeplitz, Wilkinson, glued Wilkinson, graded, split, and nearly
/// the identity.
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

fn middle(n: usize, cuts: [usize; 2]) -> Range<usize> {
    n * cuts[0] / 10..n - n * cuts[1] / 10
}

/// Returns the `wanted` eigenvalues, and their eigenvectors computed in two ways: by `write_columns`, and by
/// `multiply_rows` on the identity.
fn solve(ctx: &Context, t: &Tridiagonal, floor: f64, wanted: Range<usize>) -> (Vec<f64>, [Dense; 2]) {
    let (n, k) = (t.diagonal.len(), wanted.len());
    let sizes = MultipoleSizes::new(crate::scalar::Precision::D, ctx.tuning, 1, n, n);
    let [rows, cols] = [Span::Rows, Span::Cols].map(|span| ctx.place().cyclic(span, n, ctx.tuning.block));
    let plan = |arena: &mut Arena<'_>| {
        (Dist::reserve(arena, rows, cols), MultipoleStage::<f64>::reserve(arena, sizes, rows, cols.span))
    };
    as_routine(ctx, plan, |(square, basis)| {
        let factors = || stedc::<f64>(ctx, sizes.shape.tree, t, floor, wanted.clone()).unwrap();
        let z = square.col_range(0..k);
        basis.write_columns(ctx, factors(), z);
        let as_columns = get(ctx, z);
        square.set_identity(ctx);
        basis.multiply_rows(ctx, factors(), z, square.col_range(k..n));
        (factors().values, [as_columns, get(ctx, z)])
    })
}

#[test]
fn divide_and_conquer_finds_the_wanted_pairs_either_way_and_bisection_the_values() {
    on_ranks(RANKS, || {
        let cuts = prop_oneof![Just([0, 0]), [0..5usize, 0..5]];
        let floors = prop::sample::select(vec![f64::INFINITY, 1e-20, 0.0]);
        for_cases(60, (setups(), 0..7usize, 1..70usize, cuts, floors), |(setup, kind, n, cuts, floor)| {
            let (ctx, t, wanted) = (&setup.context(), tridiagonal(kind, n), middle(n, cuts));
            let (values, vectors) = solve(ctx, &t, floor, wanted.clone());
            let bisected = as_routine(ctx, |_| (), |()| bisect::<f64>(ctx, &t, wanted.clone()));
            assert_eq!([values.len(), bisected.len()], [wanted.len(); 2]);
            if ctx.grid().rank() == 0 {
                vectors.iter().for_each(|z| oracle::assert_eigenpairs(&t.dense(), &values, z, f64::EPSILON));
                for values in [values, bisected] {
                    oracle::assert_eigenvalues(&t.dense(), wanted.start, &values, f64::EPSILON);
                }
            }
        });
    });
}

#[test]
fn bisection_and_refinement_find_values_that_are_far_under_the_norm() {
    on_ranks(&[1, 2], || {
        for_cases(6, setups(), |setup| {
            // With a zero diagonal the eigenvalues are ±σ. The product of the σ equals the product of every second
            // off-diagonal element, which is 1.
            let (ctx, n) = (&setup.context(), 400);
            let off_diagonal = (1..n).map(|i| if i % 2 == 1 { 1.0 } else { 8.0 }).collect();
            let t = Tridiagonal { diagonal: vec![0.0; n], off_diagonal };
            let (bisected, refined) = as_routine(
                ctx,
                |_| (),
                |()| {
                    let bisected = bisect::<f64>(ctx, &t, n / 2..n);
                    // Refinement must succeed even from a guess that is far off.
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

#[test]
fn two_ranges_that_cut_a_cluster_get_orthogonal_vectors() {
    on_ranks(&[1, 4], || {
        for_cases(6, (setups(), 2..12usize), |(setup, copies)| {
            let part = tridiagonal(0, 12);
            let off_diagonal = [&part.off_diagonal[..], &[1e-17]].concat().repeat(copies)[..12 * copies - 1].to_vec();
            let t = Tridiagonal { diagonal: part.diagonal.repeat(copies), off_diagonal };
            let [(_, [low, _]), (_, [_, high])] =
                [0..1, 1..2 * copies].map(|wanted| solve(&setup.context(), &t, f64::INFINITY, wanted));
            oracle::assert_near("overlap", &low.t().dot(&high), &Dense::zeros((1, 2 * copies - 1)), 1e-13);
        });
    });
}

#[test]
fn merges_that_leave_none_one_two_or_three_values_are_right() {
    on_ranks(&[1, 4], || {
        for_cases(24, (setups(), 0..4usize), |(mut setup, left)| {
            // Both leaves are diagonal, unless three values are to be left. In that case one off-diagonal element gives
            // the first leaf's last row a second nonzero.
            setup.tuning.leaf = 4;
            let diagonal = vec![3.0, 1.0, 6.0, 2.0, if left == 1 { 2.0 } else { 5.0 }, 7.0, 0.0, 4.0];
            let mut off_diagonal = vec![0.0; 7];
            off_diagonal[2] = if left == 3 { 1.0 } else { 0.0 };
            off_diagonal[3] = if left == 0 { 0.0 } else { -0.5 };
            let (ctx, t) = (&setup.context(), Tridiagonal { diagonal, off_diagonal });
            let tree = super::tree::Tree::new(8, 4);
            let factors = as_routine(ctx, |_| (), |()| stedc::<f64>(ctx, tree, &t, f64::INFINITY, 0..8).unwrap());
            assert_eq!(factors.merges[0][0].poles.len(), left);

            let (values, vectors) = solve(ctx, &t, f64::INFINITY, 0..8);
            vectors.iter().for_each(|z| oracle::assert_eigenpairs(&t.dense(), &values, z, f64::EPSILON));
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
            exact[i]
                / ((poles[i] - root[0]) - root[1])
                / secular::vector_sums(&poles, &exact, [&exact; 2], root)[0].sqrt()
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

#[test]
fn a_root_is_accurate_even_if_the_next_pole_is_many_orders_further_than_the_last() {
    for_cases(2000, [(); 5].map(|()| (-32.0..0.0f64, -15.0..-1.0f64)), |exponents| {
        let mut poles = exponents.map(|(pole, _)| 10f64.powf(pole));
        poles.sort_by(f64::total_cmp);
        let weights: [f64; 5] = std::array::from_fn(|i| poles[i] * 10f64.powf(exponents[i].1));
        for [origin, offset] in (0..5).map(|j| secular::root(&poles, &weights, j)) {
            let terms = poles.iter().zip(weights).map(|(pole, weight)| weight / ((pole - origin) - offset));
            let (f, size) = terms.fold((1.0, 1.0), |(f, size), term| (f + term, size + term.abs()));
            assert!(f.abs() <= 8.0 * f64::EPSILON * size, "f = {f}, of terms that come to {size}");
        }
    });
}
