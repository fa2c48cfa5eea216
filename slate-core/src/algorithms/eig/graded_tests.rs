//! Tests on graded matrices, whose small eigenvalues would be lost in an error that is small relative to the norm.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::select;
use slate_testkit::oracle::{self, Dense, adjoint, assert_relative};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::uplos;
use super::{Spectrum, heev, hegv};
use crate::algorithms::Pencil;
use crate::context::Context;
use crate::matrix::Uplo;
use crate::scalar::{Scalar, epsilon, least_normal};
use crate::testing::*;

#[derive(Clone, Copy, Debug)]
enum Family {
    /// `D M D` for an M near I, where D decreases from the first row. In `Rising`, D decreases from the last row.
    Falling,
    Rising,
    /// A tridiagonal `D M D`, with the elements of D in random order.
    Mingled,
    /// A random block between two uncoupled diagonal blocks, whose elements are close to overflow.
    Padded,
}

impl Family {
    fn matrix<T: Scalar>(self, n: usize) -> Dense {
        let noise = random::<T>(1, (n, n));
        // The smallest eigenvalue is about epsilon times the largest, or far less for the tridiagonal family.
        let grade = |share: f64| epsilon::<T>().powf(share);
        let d = |i: usize| match self {
            Self::Falling => grade(0.5 * i as f64 / n as f64),
            Self::Rising => grade(0.5 * (n - i) as f64 / n as f64),
            Self::Mingled => grade(noise[(i, 0)].re.abs()),
            Self::Padded => 1.0,
        };
        let is_pad = |i: usize| i < n / 7 || i >= n - n / 5;
        oracle::hermitian(n, |i, j| {
            let m = noise[(i, j)] / (4.0 * (n as f64).sqrt()) + f64::from(i == j);
            widen(narrow::<T>(match self {
                Self::Mingled if i - j > 1 => 0.0.into(),
                Self::Padded if is_pad(i) || is_pad(j) => (f64::from(i == j) * least_normal::<T>().powf(-0.85)).into(),
                _ => m * d(i) * d(j),
            }))
        })
    }
}

/// Returns the `wanted` eigenvalues, and their eigenvectors if `for_z` gives a placement for them.
fn solve<T: Scalar>(
    ctx: &Context,
    whole: &Dense,
    uplo: Uplo,
    wanted: Range<usize>,
    (for_a, for_z): (Placement, Option<Placement>),
) -> (Vec<f64>, Option<Dense>) {
    let mut a = Framed::<T>::new(ctx.grid(), for_a, &super::super::tests::triangle(whole, uplo, |x| x, NAN));
    let unset = Dense::from_elem((whole.nrows(), wanted.len()), NAN);
    let mut z = for_z.map(|placement| Framed::<T>::new(ctx.grid(), placement, &unset));
    let values = heev(ctx, a.view().hermitian(uplo), wanted, z.as_mut().map(Framed::view)).unwrap();
    let n = whole.nrows();
    assert_eq!(a.values(ctx).iter().filter(|x| x.is_nan()).count(), n * (n - 1) / 2, "the other triangle changed");
    (values.into_iter().map(Into::into).collect(), z.map(|mut z| z.values(ctx)))
}

#[test]
fn small_eigenpairs_are_accurate_at_their_own_scale_whichever_end_is_large() {
    fn check<T: Scalar>(
        ctx: &Context,
        family: Family,
        n: usize,
        uplo: Uplo,
        share: usize,
        placements: (Placement, Option<Placement>),
    ) {
        let whole = family.matrix::<T>(n);
        let (values, z) = solve::<T>(ctx, &whole, uplo, 0..n / share, placements);
        if ctx.grid().rank() != 0 {
            return;
        }
        let allowed = 50.0 * n as f64 * epsilon::<T>();
        assert_relative("eigenvalues", &values, &oracle::graded_eigenvalues(&whole)[..n / share], allowed);
        let Some(z) = z else { return };
        oracle::assert_eigenpairs(&whole, &values, &z, epsilon::<T>());
        let projected = adjoint(&z).dot(&whole).dot(&z);
        let scaled = Dense::from_shape_fn(projected.dim(), |(i, j)| projected[(i, j)].unscale(values[i.max(j)]));
        oracle::assert_near("Zᴴ A Z", &scaled, &Dense::eye(values.len()), allowed);
    }
    on_ranks(&[1, 4, 6], || {
        let families = select(vec![Family::Falling, Family::Rising, Family::Mingled, Family::Padded]);
        let placements = (placements(), prop::option::weighted(0.7, placements()));
        let cases = (setups(), families, 64..100usize, uplos(), select(vec![1, 1, 2, 8]), placements);
        for_cases(32, cases, |(setup, family, n, uplo, share, placements)| {
            in_precision!(setup, check(&setup.context(), family, n, uplo, share, placements))
        });
    });
}

#[test]
fn an_interval_finds_the_small_values_of_a_graded_matrix() {
    on_ranks(&[2], || {
        for_cases(4, (setups(), placements(), uplos()), |(setup, placement, uplo)| {
            let ctx = &setup.context();
            let whole = Family::Rising.matrix::<f64>(40);
            let all = oracle::graded_eigenvalues(&whole);
            let which = Spectrum::Values { above: all[1].midpoint(all[2]), up_to: all[6].midpoint(all[7]) };
            let mut a = Framed::<f64>::new(ctx.grid(), placement, &whole);
            assert_relative("values", &heev(ctx, a.view().hermitian(uplo), which, None).unwrap(), &all[2..7], 1e-12);
        });
    });
}

#[test]
fn complex_vectors_have_a_real_first_element_or_for_an_upper_triangle_a_real_last_one() {
    on_ranks(&[1, 4], || {
        let families = select(vec![None, Some(Family::Falling), Some(Family::Rising)]);
        let cases = (setups(), families, 1..40usize, uplos(), [placements(), placements()]);
        for_cases(24, cases, |(setup, family, n, uplo, [for_a, for_z])| {
            type Z = num_complex::Complex64;
            let whole =
                family.map_or_else(|| super::tests::Family::Random.matrix::<Z>(n), |family| family.matrix::<Z>(n));
            let (values, z) = solve::<Z>(&setup.context(), &whole, uplo, 0..n, (for_a, Some(for_z)));
            let z = z.unwrap();
            oracle::assert_eigenpairs(&whole, &values, &z, f64::EPSILON);
            assert!(z.row(if uplo == Uplo::Lower { 0 } else { n - 1 }).iter().all(|x| x.im == 0.0));
        });
    });
}

#[test]
fn hydrogen_has_its_ground_state_in_a_steep_gaussian_basis() {
    on_ranks(&[1, 4], || {
        let cases = (setups(), uplos(), any::<[bool; 2]>(), [(); 3].map(|()| placements()));
        for_cases(12, cases, |(setup, uplo, [is_rising, wants_vectors], placements)| {
            let ctx = &setup.context();
            let n = 56;
            let exponent = |i: usize| 0.02 * 5e13f64.powf(if is_rising { i } else { n - 1 - i } as f64 / 55.0);
            let overlap = |a: f64, b: f64| (2.0 * (a * b).sqrt() / (a + b)).powf(1.5);
            let energy = |a: f64, b: f64| 3.0 * a * b / (a + b) - 2.0 * ((a + b) / std::f64::consts::PI).sqrt();
            let s = oracle::hermitian(n, |i, j| overlap(exponent(i), exponent(j)).into());
            let h = oracle::hermitian(n, |i, j| s[(i, j)] * energy(exponent(i), exponent(j)));
            let [mut a, mut b, mut z] =
                [0, 1, 2].map(|i| Framed::<f64>::new(ctx.grid(), placements[i], [&h, &s, &h][i]));
            let a = a.view().hermitian(uplo);
            let b = b.view().hermitian(uplo);
            let values = hegv(ctx, Pencil::AxLambdaBx, a, b, .., wants_vectors.then(|| z.view())).unwrap();
            assert!((values[0] + 0.5).abs() < 1e-7, "{}", values[0]);
            if wants_vectors {
                let ground = z.values(ctx).column(0).to_owned();
                assert!((ground.dot(&h.dot(&ground)).re + 0.5).abs() < 1e-7);
            }
        });
    });
}
