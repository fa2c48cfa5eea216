use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense};
use slate_testkit::{for_cases, on_ranks};

use super::{Spectrum, heev, stev};
use crate::context::{Context, Stages};
use crate::matrix::Uplo;
use crate::scalar::{Scalar, epsilon, least_normal};
use crate::testing::*;

/// Matrices on which other solvers have failed, among others.
#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms) enum Family {
    Random,
    Zero,
    RankOne,
    DescendingDiagonal,
    Banded(usize),
    BlockDiagonal(usize),
    /// Three values, each many times over, slightly perturbed.
    Clustered,
    Graded,
    Huge,
    Tiny,
}

pub(in crate::algorithms) fn families() -> impl Strategy<Value = Family> {
    use Family::*;
    let fixed = prop::sample::select(vec![Zero, RankOne, DescendingDiagonal, Clustered, Graded, Huge, Tiny]);
    prop_oneof![3 => Just(Random), 5 => fixed, 1 => (1..12usize).prop_map(Banded), 1 => (1..20usize).prop_map(BlockDiagonal)]
}

impl Family {
    pub fn matrix<T: Scalar>(self, n: usize) -> Dense {
        let noise = random::<T>(n as u64, (n, n));
        let when = |condition: bool| f64::from(u8::from(condition));
        oracle::hermitian(n, |i, j| {
            let x = noise[(i, j)];
            widen(narrow::<T>(match self {
                Self::Random => x,
                Self::Zero => 0.0.into(),
                Self::RankOne => noise[(i, 0)] * noise[(j, 0)].conj(),
                Self::DescendingDiagonal => (when(i == j) * (n - i) as f64).into(),
                Self::Banded(width) => x * when(i - j <= width),
                Self::BlockDiagonal(size) => x * when(i / size == j / size),
                Self::Clustered => x * 30.0 * epsilon::<T>() + when(i == j) * (i % 3) as f64,
                Self::Graded => x * least_normal::<T>().powf((i + j) as f64 / (2 * n) as f64),
                Self::Huge => x * 1e-4 / least_normal::<T>(),
                Self::Tiny => x * 1e4 * least_normal::<T>(),
            }))
        })
    }
}

/// Solves for the middle of the spectrum that `cuts` leaves, in tenths.
fn check<T: Scalar>(
    ctx: &Context,
    family: Family,
    n: usize,
    placements: [Placement; 2],
    [upper, vectors]: [bool; 2],
    cuts: [usize; 2],
) {
    let whole = family.matrix::<T>(n);
    let wanted = n * cuts[0] / 10..n - n * cuts[1] / 10;
    let is_stored = |(i, j): (usize, usize)| i == j || (i < j) == upper;
    let stored = Dense::from_shape_fn((n, n), |at| if is_stored(at) { whole[at] } else { NAN });
    let mut a = Framed::<T>::new(ctx.grid(), placements[0], &stored);
    let mut z = Framed::<T>::new(ctx.grid(), placements[1], &Dense::from_elem((n, wanted.len()), NAN));

    let uplo = if upper { Uplo::Upper } else { Uplo::Lower };
    let values = heev(ctx, a.view().hermitian(uplo), wanted.clone(), vectors.then(|| z.view())).unwrap();
    let values: Vec<f64> = values.into_iter().map(Into::into).collect();
    assert_eq!(values.len(), wanted.len());
    assert!(a.values(ctx).indexed_iter().all(|(at, x)| is_stored(at) || x.is_nan()), "the other triangle changed");
    assert!(
        ctx.comm(crate::layout::Span::All).collect(&values).chunks(values.len().max(1)).all(|theirs| theirs == values)
    );

    let z = z.values(ctx);
    if ctx.grid().rank() == 0 {
        if vectors {
            oracle::assert_eigenpairs(&whole, &values, &z, epsilon::<T>());
        }
        if !vectors || wanted.len() < n {
            oracle::assert_eigenvalues(&whole, wanted.start, &values, epsilon::<T>());
        }
    }
}

#[test]
fn heev_solves_any_family_on_any_layout() {
    on_ranks(RANKS, || {
        let sizes = prop_oneof![1 => 0..5usize, 4 => 5..70usize];
        let cuts = prop_oneof![Just([0, 0]), [0..=5usize, 0..=5]];
        let cases = (
            setups(),
            families(),
            sizes,
            [placements(), placements()],
            [prop::bool::weighted(0.5), prop::bool::weighted(0.8)],
            cuts,
        );
        for_cases(100, cases, |(setup, family, n, placements, flags, cuts)| {
            in_precision!(setup, check(&setup.context(), family, n, placements, flags, cuts))
        });
    });
}

#[test]
fn nearly_all_vectors_come_back_through_the_band_in_any_layout() {
    on_ranks(&[2, 6], || {
        for_cases(40, (setups(), 40..70usize, [placements(), placements()]), |(mut setup, n, placements)| {
            setup.stages = Some(Stages::Two);
            setup.tuning.subgrid_columns = 1;
            in_precision!(setup, check(&setup.context(), Family::Random, n, placements, [false, true], [0, 1]))
        });
    });
}

#[test]
fn the_public_failures_of_other_solvers_pass_with_the_real_block_sizes() {
    on_ranks(&[1, 4], || {
        for_cases(4, (setups(), [placements(), placements()]), |(mut setup, placements)| {
            setup.tuning = crate::tuning::Tuning::HOST;
            use Family::*;
            for (family, n) in [
                (DescendingDiagonal, 33),
                (Banded(64), 150),
                (Banded(1), 130),
                (BlockDiagonal(64), 192),
                (Clustered, 200),
            ] {
                in_precision!(setup, check(&setup.context(), family, n, placements, [false, true], [0, 0]));
            }
        });
    });
}

#[test]
fn an_interval_gives_all_its_values_and_the_vectors_that_z_has_room_for() {
    fn check<T: Scalar>(ctx: &Context, n: usize, placements: [Placement; 2], [first, count, room]: [usize; 3]) {
        let whole = Family::Random.matrix::<T>(n);
        let wanted = first.min(n)..(first + count).min(n);
        let all = [vec![f64::NEG_INFINITY], oracle::eigenvalues(&whole), vec![f64::INFINITY]].concat();
        let [above, up_to] = [wanted.start, wanted.end].map(|index| (all[index] + all[index + 1]) / 2.0);
        let mut a = Framed::<T>::new(ctx.grid(), placements[0], &whole);
        let mut z = Framed::<T>::new(ctx.grid(), placements[1], &Dense::from_elem((n, room), NAN));
        let values =
            heev(ctx, a.view().hermitian(Uplo::Upper), Spectrum::Values { above, up_to }, Some(z.view())).unwrap();
        let (values, z, filled): (Vec<f64>, _, _) =
            (values.into_iter().map(Into::into).collect(), z.values(ctx), room.min(wanted.len()));
        assert_eq!(values.len(), wanted.len());
        oracle::assert_eigenvalues(&whole, wanted.start, &values, epsilon::<T>());
        oracle::assert_eigenpairs(
            &whole,
            &values[..filled],
            &z.slice(ndarray::s![.., ..filled]).to_owned(),
            epsilon::<T>(),
        );
        assert!(z.slice(ndarray::s![.., filled..]).iter().all(|x| x.is_nan()));
    }
    on_ranks(&[1, 4, 6], || {
        let cases = (setups(), 1..36usize, [placements(), placements()], [0..12usize, 0..20, 0..40]);
        for_cases(30, cases, |(setup, n, placements, counts)| {
            in_precision!(setup, check(&setup.context(), n, placements, counts))
        });
    });
}

#[test]
fn vectors_of_one_cluster_from_separate_calls_are_orthogonal() {
    fn check<T: Scalar>(ctx: &Context, n: usize, placements: [Placement; 2], cut: usize) {
        let whole = Family::Clustered.matrix::<T>(n);
        let mut values: Vec<f64> = Vec::new();
        let mut vectors = Dense::zeros((n, n));
        for wanted in [0..cut, cut..n] {
            let mut a = Framed::<T>::new(ctx.grid(), placements[0], &whole);
            let mut z = Framed::<T>::new(ctx.grid(), placements[1], &Dense::from_elem((n, wanted.len()), NAN));
            let found = heev(ctx, a.view().hermitian(Uplo::Lower), wanted.clone(), Some(z.view())).unwrap();
            values.extend(found.into_iter().map(Into::<f64>::into));
            vectors.slice_mut(ndarray::s![.., wanted]).assign(&z.values(ctx));
        }
        values.sort_by(f64::total_cmp);
        oracle::assert_eigenpairs(&whole, &values, &vectors, epsilon::<T>());
    }
    on_ranks(&[1, 4], || {
        let stages = prop::sample::select(vec![Stages::One, Stages::Two]);
        let cases = (setups(), stages, 30..60usize, [placements(), placements()], 1..30usize);
        for_cases(12, cases, |(mut setup, stages, n, placements, cut)| {
            setup.stages = Some(stages);
            in_precision!(setup, check(&setup.context(), n, placements, cut))
        });
    });
}

#[test]
fn the_values_for_an_interval_lie_in_it_even_if_its_ends_are_values() {
    fn check<T: Scalar>(ctx: &Context, placement: Placement, wants_vectors: bool) {
        // A ring of this length has the values -2, -1, 0, 1 and 2.
        let n = 48;
        let ring = oracle::hermitian(n, |i, j| f64::from(i == j + 1 || i == j + n - 1).into());
        let mut found = 0;
        for [above, up_to] in [[-3.0, -2.0], [-2.0, -1.0], [-1.0, 0.0], [0.0, 1.0], [1.0, 2.0], [2.0, 3.0]] {
            let [mut a, mut z] = [(); 2].map(|()| Framed::<T>::new(ctx.grid(), placement, &ring));
            let which = Spectrum::Values { above, up_to };
            let values = heev(ctx, a.view().hermitian(Uplo::Lower), which, wants_vectors.then(|| z.view())).unwrap();
            assert!(values.is_sorted() && values.iter().all(|&x| above < x.into() && x.into() <= up_to), "{values:?}");
            found += values.len();
        }
        assert_eq!(found, n);
    }
    on_ranks(&[1, 4], || {
        for_cases(8, (setups(), placements(), any::<bool>()), |(setup, placement, wants_vectors)| {
            in_precision!(setup, check(&setup.context(), placement, wants_vectors))
        });
    });
}

#[test]
fn stev_solves_the_tridiagonal_part_of_any_family() {
    fn check<T: Scalar>(ctx: &Context, family: Family, n: usize, count: usize, for_z: Placement) {
        let whole = family.matrix::<T::Real>(n);
        let t = Dense::from_shape_fn((n, n), |(i, j)| whole[(i, j)] * f64::from(i.abs_diff(j) <= 1));
        let [d, e] = [0, 1].map(|k| Vec::from_iter((k..n).map(|i| narrow::<T::Real>(t[(i, i - k)]))));
        let mut z = Framed::<T>::new(ctx.grid(), for_z, &Dense::zeros((n, count)));
        let values = Vec::from_iter(stev(ctx, &d, &e, z.view()).unwrap().into_iter().map(Into::into));
        assert_eq!(values.len(), n);
        oracle::assert_eigenvalues(&t, 0, &values, epsilon::<T>());
        oracle::assert_eigenpairs(&t, &values[..count], &z.values(ctx), epsilon::<T>());
    }
    on_ranks(&[1, 4], || {
        for_cases(
            16,
            (setups(), families(), 1..70usize, 0..90usize, placements()),
            |(setup, family, n, count, for_z)| {
                in_precision!(setup, check(&setup.context(), family, n, count.min(n), for_z))
            },
        );
    });
}
