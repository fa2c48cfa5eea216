use ndarray::s;
use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::Family;
use super::*;
use crate::algorithms::potrf;
use crate::algorithms::tests::{definite, triangle, uplos};
use crate::error::ErrorKind;
use crate::matrix::Uplo;
use crate::scalar::epsilon;
use crate::testing::*;

fn pencils() -> impl Strategy<Value = Pencil> {
    prop::sample::select(vec![Pencil::AxLambdaBx, Pencil::ABxLambdaX, Pencil::BAxLambdaX])
}

/// Solves for the lowest `k` eigenpairs and checks them. It passes B if `k` is even, and B's factor if `k` is odd.
fn check<T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    [a, b]: [Dense; 2],
    k: usize,
    placements: [Placement; 3],
    uplos: [Uplo; 2],
) {
    let n = a.nrows();
    let stored =
        [triangle(&a, uplos[0], |x| x, NAN), triangle(&b, uplos[1], |x| x, NAN), Dense::from_elem((n, k), NAN)];
    let [mut x, mut y, mut z] = [0, 1, 2].map(|i| Framed::<T>::new(ctx.grid(), placements[i], &stored[i]));
    let x = x.view().hermitian(uplos[0]);
    let y = y.view().hermitian(uplos[1]);
    let values = match k.is_multiple_of(2) {
        true => hegv(ctx, pencil, x, y, ..k, Some(z.view())),
        false => hegv(ctx, pencil, x, potrf(ctx, y).unwrap().view(), ..k, Some(z.view())),
    };
    let (values, z): (Vec<f64>, _) = (values.unwrap().into_iter().map(Into::into).collect(), z.values(ctx));
    assert!(values.len() == k && values.is_sorted());

    let scaled = &z * &ndarray::arr1(&values);
    let allowed = 8.0 * oracle::tolerance(n, epsilon::<T>());
    let (left, right) = match pencil {
        Pencil::AxLambdaBx => (a.dot(&z), b.dot(&scaled)),
        Pencil::ABxLambdaX => (a.dot(&b.dot(&z)), scaled),
        Pencil::BAxLambdaX => (b.dot(&a.dot(&z)), scaled),
    };
    assert_near("the residual", &left, &right, allowed * oracle::one_norm(&a));
    // The third form has `Zᴴ B⁻¹ Z = I`, so `Zᴴ A Z` is the diagonal matrix of the eigenvalues.
    let (metric, expected) = match pencil {
        Pencil::BAxLambdaX => (&a, Dense::from_diag(&ndarray::arr1(&values).mapv(Into::into))),
        _ => (&b, Dense::eye(k)),
    };
    assert_near("Zᴴ B Z", &adjoint(&z).dot(&metric.dot(&z)), &expected, allowed * oracle::one_norm(metric));
}

#[test]
fn every_form_is_solved_on_any_layouts_with_b_or_its_factor() {
    fn random_pair<T: Scalar>(
        ctx: &Context,
        pencil: Pencil,
        [n, k]: [usize; 2],
        placements: [Placement; 3],
        uplos: [Uplo; 2],
    ) {
        check::<T>(ctx, pencil, [Family::Random.matrix::<T>(n), definite::<T>(n)], k.min(n), placements, uplos);
    }
    on_ranks(RANKS, || {
        let cases = (setups(), pencils(), [0..60usize, 0..90], [(); 3].map(|()| placements()), [uplos(), uplos()]);
        for_cases(36, cases, |(setup, pencil, sizes, placements, uplos)| {
            in_precision!(setup, random_pair(&setup.context(), pencil, sizes, placements, uplos))
        });
    });
}

#[test]
fn a_cluster_of_92_in_100_has_orthogonal_vectors() {
    fn cluster<T: Scalar>(ctx: &Context, placements: [Placement; 3]) {
        // A is B plus a matrix of rank 8, so the eigenvalue 1 has multiplicity 92.
        let b = definite::<T>(100);
        let change = random::<T>(4, (100, 8));
        let sum = &b + &change.dot(&adjoint(&change));
        let a = oracle::hermitian(100, |i, j| widen(narrow::<T>(sum[(i, j)])));
        check::<T>(ctx, Pencil::AxLambdaBx, [a, b], 100, placements, [Uplo::Upper; 2]);
    }
    on_ranks(&[4, 6], || {
        for_cases(4, (setups(), [(); 3].map(|()| placements())), |(setup, placements)| {
            in_precision!(setup, cluster(&setup.context(), placements))
        });
    });
}

#[test]
fn an_indefinite_or_infinite_b_leaves_a_and_z_untouched() {
    on_ranks(&[1, 4], || {
        for_cases(6, (setups(), placements()), |(setup, placement)| {
            let ctx = &setup.context();
            let a = Family::Random.matrix::<f64>(30);
            let mut b = definite::<f64>(30);
            for (element, expected) in
                [(-2.0, (ErrorKind::NotPositiveDefinite, Some(17))), (f64::INFINITY, (ErrorKind::NotFinite, None))]
            {
                b.slice_mut(s![17, 17]).fill(element.into());
                let [mut x, mut y, mut z] =
                    [&a, &b, &a].map(|values| Framed::<f64>::new(ctx.grid(), placement, values));
                let [hermitian, metric] = [&mut x, &mut y].map(|matrix| matrix.view().hermitian(Uplo::Lower));
                let failure = hegv(ctx, Pencil::AxLambdaBx, hermitian, metric, .., Some(z.view())).unwrap_err();
                assert_eq!((failure.kind(), failure.index()), expected);
                assert_eq!([x.values(ctx), z.values(ctx)], [a.clone(), a.clone()]);
            }
        });
    });
}
