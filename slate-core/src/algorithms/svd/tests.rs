use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near, assert_relative, one_norm};
use slate_testkit::{for_cases, on_ranks};

use super::*;
use crate::algorithms::eig::tests::{Family, families};
use crate::comm::Grid;
use crate::context::{Parts, latest};
use crate::scalar::epsilon;
use crate::simulated::Simulated;
use crate::testing::*;

fn check<T: Scalar>(
    ctx: &Context,
    family: Family,
    (m, n): (usize, usize),
    placements: [Placement; 3],
    alone: [bool; 2],
) {
    // The cyclic shift of the rows makes the family's matrix non-Hermitian.
    let k = m.min(n);
    let square = family.matrix::<T>(m.max(n));
    let whole = Dense::from_shape_fn((m, n), |(i, j)| square[((i + 3) % m, j)]);
    let solve = |[wants_u, wants_vh]: [bool; 2]| {
        let stored = [whole.clone(), Dense::from_elem((m, k), NAN), Dense::from_elem((k, n), NAN)];
        let [mut a, mut u, mut vh] = [0, 1, 2].map(|i| Framed::<T>::new(ctx.grid(), placements[i], &stored[i]));
        let values = gesvd(ctx, a.view(), wants_u.then(|| u.view()), wants_vh.then(|| vh.view())).unwrap();
        assert!(
            values.len() == k && values.iter().rev().is_sorted() && values.iter().all(|&value| value.into() >= 0.0)
        );
        [
            Dense::from_diag(&values.into_iter().map(widen).collect::<ndarray::Array1<_>>()),
            u.values(ctx),
            vh.values(ctx),
        ]
    };
    let [values, u, vh] = solve([true; 2]);
    let allowed = 2.0 * oracle::tolerance(m.max(n), epsilon::<T>());
    let size = one_norm(&whole).max(one_norm(&adjoint(&whole)));
    assert_near("U Σ Vᴴ", &u.dot(&values).dot(&vh), &whole, allowed * size);
    assert_near("Uᴴ U", &adjoint(&u).dot(&u), &Dense::eye(k), allowed);
    assert_near("Vᴴ V", &vh.dot(&adjoint(&vh)), &Dense::eye(k), allowed);

    let [again, u_alone, vh_alone] = solve(alone);
    assert_near("Σ", &again, &values, allowed * size);
    assert!(
        (!alone[0] || u_alone == u) && (!alone[1] || vh_alone == vh),
        "a factor depends on the other's being wanted"
    );
}

#[test]
fn any_shape_and_rank_has_orthonormal_factors_whichever_are_wanted() {
    on_ranks(RANKS, || {
        let alone = prop::sample::select(vec![[false, false], [true, false], [false, true]]);
        let cases = (setups(), families(), (0..40usize, 0..40usize), [(); 3].map(|()| placements()), alone);
        for_cases(16, cases, |(setup, family, shape, placements, alone)| {
            in_precision!(setup, check(&setup.context(), family, shape, placements, alone))
        });
    });
}

#[test]
fn values_alone_go_through_a_band_and_match_those_of_a_checked_decomposition() {
    fn check<T: Scalar>(ctx: &Context, (m, n): (usize, usize), kind: usize, [for_a, for_u, for_vh]: [Placement; 3]) {
        // The matrices are random, smooth, of rank 2, and padded with zeros.
        let element = |(i, j): (usize, usize)| match kind {
            0 => oracle::noise(1, i, j),
            1 => (1.0 / (1.0 + (i as f64 / m as f64 - j as f64 / n as f64).powi(2))).into(),
            2 => oracle::noise(2, i, 0) * oracle::noise(3, 0, j) + 2.0,
            _ => oracle::noise(4, i, j) * f64::from(3 * i >= m && j % 5 > 0),
        };
        let whole = Dense::from_shape_fn((m, n), element).mapv(|x| widen(T::from_parts(x.re, x.im)));
        let (expected, _) = decompose::<T>(ctx, &whole, for_a, Some([for_u, for_vh]));
        let (found, _) = decompose::<T>(ctx, &whole, for_a, None);
        assert!(latest(ctx).stages.iter().any(|stage| stage.name == "tb2bd"));
        let allowed = oracle::tolerance(m.max(n), epsilon::<T>()) * expected[0];
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(&expected).all(|(x, y)| (x - y).abs() <= allowed), "{found:?} {expected:?}");
    }
    on_ranks(RANKS, || {
        let cases = (setups(), (8..60usize, 8..60usize), 0..4usize, [(); 3].map(|()| placements()));
        for_cases(12, cases, |(setup, shape, kind, placements)| {
            in_precision!(setup, check(&setup.context(), shape, kind, placements))
        });
    });
}

/// Returns the singular values. If `for_sides` gives placements for U and Vᴴ, also checks and returns those factors.
fn decompose<T: Scalar>(
    ctx: &Context,
    whole: &Dense,
    for_a: Placement,
    for_sides: Option<[Placement; 2]>,
) -> (Vec<f64>, Option<[Dense; 2]>) {
    let (m, n) = whole.dim();
    let mut a = Framed::<T>::new(ctx.grid(), for_a, whole);
    let mut sides = for_sides.map(|[for_u, for_vh]| {
        [(for_u, (m, m.min(n))), (for_vh, (m.min(n), n))]
            .map(|(placement, shape)| Framed::<T>::new(ctx.grid(), placement, &Dense::from_elem(shape, NAN)))
    });
    let (u, vh) = sides.as_mut().map(|[u, vh]| (u.view(), vh.view())).unzip();
    let values: Vec<f64> = gesvd(ctx, a.view(), u, vh).unwrap().into_iter().map(Into::into).collect();
    let sides = sides.map(|sides| sides.map(|mut side| side.values(ctx)));
    sides.iter().for_each(|[u, vh]| oracle::assert_svd(whole, u, &values, vh, epsilon::<T>()));
    (values, sides)
}

#[test]
fn the_factors_of_a_smooth_matrix_multiply_back_to_it() {
    fn check<T: Scalar>(ctx: &Context, kind: usize, n: usize, shift: f64, [for_a, for_u, for_vh]: [Placement; 3]) {
        let whole = Dense::from_shape_fn((n, n), |(i, j)| {
            let [x, y] = [i, j].map(|index| index as f64 / n as f64);
            let element = [(-20.0 * (x - y).powi(2)).exp(), 1.0 / (1 + i + j) as f64, x.powi(j as i32)][kind];
            widen(narrow::<T>((element + f64::from(i == j) * shift).into()))
        });
        decompose::<T>(ctx, &whole, for_a, Some([for_u, for_vh]));
    }
    on_ranks(&[1, 4], || {
        let shifts = prop::sample::select(vec![0.0, 0.0, 1e-9, 1e-5, 1e-2]);
        let cases = (setups(), 0..3usize, 20..70usize, shifts, [(); 3].map(|()| placements()));
        for_cases(20, cases, |(setup, kind, n, shift, placements)| {
            in_precision!(setup, check(&setup.context(), kind, n, shift, placements))
        });
    });
}

#[test]
fn scaled_rows_or_columns_keep_their_small_values_and_vectors_in_any_order() {
    fn check<T: Scalar>(
        ctx: &Context,
        (m, n): (usize, usize),
        order: usize,
        is_adjoint: bool,
        (for_a, for_sides): (Placement, Option<[Placement; 2]>),
    ) {
        // Orthonormal columns scaled to these lengths form U Σ, so V is a permutation.
        let sizes: Vec<f64> = (0..n).map(|i| epsilon::<T>().powf(1.5 * i as f64 / n as f64)).collect();
        let rank_of = |j: usize| [j, n - 1 - j, if j.is_multiple_of(2) { j / 2 } else { n - 1 - j / 2 }][order];
        let q = oracle::orthonormal(random::<T>(1, (m, n)));
        let tall = Dense::from_shape_fn((m, n), |(i, j)| widen(narrow::<T>(q[(i, j)] * sizes[rank_of(j)])));
        let whole = if is_adjoint { adjoint(&tall) } else { tall };

        let (values, sides) = decompose::<T>(ctx, &whole, for_a, for_sides);
        let allowed = 50.0 * m as f64 * epsilon::<T>();
        assert_relative("Σ", &values, &sizes, allowed);
        if let Some([u, vh]) = sides {
            let v = if is_adjoint { u } else { adjoint(&vh) };
            let permutation = Dense::from_shape_fn((n, n), |(j, k)| f64::from(rank_of(j) == k).into());
            assert_near("|V|", &v.mapv(|x| x.norm().into()), &permutation, allowed);
        }
    }
    on_ranks(&[1, 4, 6], || {
        let shapes = (2..40usize, prop_oneof![Just(0), 1..20usize]).prop_map(|(n, more)| (n + more, n));
        let placements = (placements(), prop::option::of([placements(), placements()]));
        let cases = (setups(), shapes, 0..3usize, any::<bool>(), placements);
        for_cases(24, cases, |(setup, shape, order, is_adjoint, placements)| {
            in_precision!(setup, check(&setup.context(), shape, order, is_adjoint, placements))
        });
    });
}

#[test]
fn a_companion_matrix_and_a_bidiagonal_one_keep_their_small_values() {
    on_ranks(&[1, 4], || {
        let cases = (setups(), placements(), prop::option::of([placements(), placements()]));
        for_cases(6, cases, |(setup, for_a, for_sides)| {
            let ctx = &setup.context();
            let n = 26;
            let coefficient = |j: usize| -(n - j..=n).map(|factor| factor as f64).product::<f64>();
            let companion = Dense::from_shape_fn((n, n), |(i, j)| {
                if i == 0 { coefficient(j) } else { f64::from(i == j + 1) }.into()
            });
            let (values, _) = decompose::<f64>(ctx, &companion, for_a, for_sides);
            assert_relative("the companion's", &values[1..n - 1], &vec![1.0; n - 2], 1e-13);

            // The product of the values is the determinant.
            let element =
                |i: usize, j: usize| 1e-6f64.powf(oracle::noise(1, i, j).re.abs()) * f64::from(i == j || i + 1 == j);
            let bidiagonal = Dense::from_shape_fn((n, n), |(i, j)| element(i, j).into());
            let (values, _) = decompose::<f64>(ctx, &bidiagonal, for_a, for_sides);
            let determinant = (0..n).map(|i| element(i, i)).product();
            assert_relative("the determinant", &[values.iter().product()], &[determinant], 1e-13);
        });
    });
}

#[test]
fn a_bidiagonal_matrix_has_the_small_values_and_vectors_that_lapack_finds() {
    use slate_testkit::lapack::Argument::*;
    fn check<T: Scalar>(ctx: &Context, kind: usize, (m, n): (usize, usize), [for_a, for_u, for_vh]: [Placement; 3]) {
        // The four kinds are: decreasing sizes, increasing sizes, random sizes, and similar sizes with a tiny singular
        // value.
        let size = |i: usize, j: usize| {
            let depth =
                [i as f64 / n as f64, 1.0 - i as f64 / n as f64, oracle::noise(1, i, j).re.abs() / 4.0, 0.0][kind];
            epsilon::<T>().powf(1.5 * depth) * if kind == 3 && i == j { 0.4 } else { 1.0 }
        };
        let element = |i: usize, j: usize| {
            let unit = widen(crate::scalar::phase(narrow::<T>(oracle::noise(2, i, j))));
            widen(narrow::<T>(
                unit * (1.0 + 0.2 * oracle::noise(3, i, j).re) * size(i, j) * f64::from(i == j || i + 1 == j),
            ))
        };
        let whole = Dense::from_shape_fn((m, n), |(i, j)| element(i, j));
        let (values, sides) = decompose::<T>(ctx, &whole, for_a, Some([for_u, for_vh]));
        assert_eq!(decompose::<T>(ctx, &whole, for_a, None).0, values);

        // LAPACK gets the elements' absolute values. Removing the phases does not change the magnitudes in the vectors.
        let sizes = |a: &Dense| a.slice(ndarray::s![..n, ..]).mapv(|x| x.norm().into());
        let [mut a, mut u, mut vh] = [(); 3].map(|()| sizes(&whole));
        let mut expected = vec![0.0; n];
        let jobs = [Letter(b'S'), Letter(b'S'), Size(n), Size(n)];
        let arrays = [Matrix(&mut a), Reals(&mut expected), Matrix(&mut u), Matrix(&mut vh), Work];
        let lapack = slate_testkit::lapack::Lapack { is_complex: false, is_double: true };
        assert_eq!(lapack.call("gesvd", jobs.into_iter().chain(arrays).collect()), 0);

        let allowed = 10.0 * n as f64 * epsilon::<T>();
        assert_relative("Σ", &values, &expected, allowed);
        let gap = expected.windows(2).map(|pair| 1.0 - pair[1] / pair[0]).fold(1.0, f64::min);
        for (found, expected) in sides.unwrap().iter().zip([u, vh]) {
            assert_near("the vectors", &sizes(found), &sizes(&expected), allowed / gap);
        }
    }
    on_ranks(&[1, 4, 6], || {
        let shapes = (1..45usize, prop_oneof![Just(0), 1..9usize]).prop_map(|(n, more)| (n + more, n));
        for_cases(
            20,
            (setups(), 0..4usize, shapes, [(); 3].map(|()| placements())),
            |(setup, kind, shape, placements)| in_precision!(setup, check(&setup.context(), kind, shape, placements)),
        );
    });
}

#[test]
fn a_polar_iteration_that_has_gone_wrong_is_noticed_and_repeated() {
    on_ranks(&[1], || {
        for_cases(1, [(); 3].map(|()| placements()), |[for_a, for_u, for_vh]| {
            let device = Simulated::new();
            let ctx = &Parts { device: Some(device.clone()), verify: Some(false), ..Parts::default() }
                .assemble(&Grid::world().unwrap())
                .unwrap();
            let attempts = |products_before_fault: usize| {
                device.products_before_fault.set(products_before_fault);
                let whole = random::<f64>(1, (70, 70)) + Dense::eye(70) * widen(8.0);
                let [mut a, mut u, mut vh] =
                    [for_a, for_u, for_vh].map(|at| Framed::<f64>::new(ctx.grid(), at, &whole));
                let values = gesvd(ctx, a.view(), Some(u.view()), Some(vh.view())).unwrap();
                let attempts = latest(ctx).stages.iter().filter(|stage| stage.name == "polar").count();
                oracle::assert_svd(&whole, &u.values(ctx), &values, &vh.values(ctx), f64::EPSILON);
                attempts
            };
            assert_eq!(attempts(usize::MAX), 1);
            assert_eq!(attempts((usize::MAX - device.products_before_fault.get()) / 2), 2);
        });
    });
}
