use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near, one_norm};
use slate_testkit::{for_cases, on_ranks};

use super::*;
use crate::algorithms::eig::tests::{Family, families};
use crate::scalar::epsilon;
use crate::testing::*;

fn check<T: Scalar>(
    ctx: &Context,
    family: Family,
    (m, n): (usize, usize),
    placements: [Placement; 3],
    alone: [bool; 2],
) {
    // The shift makes a family's matrix other than Hermitian.
    let (k, square) = (m.min(n), family.matrix::<T>(m.max(n)));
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
    let ([values, u, vh], allowed) = (solve([true; 2]), 2.0 * oracle::tolerance(m.max(n), epsilon::<T>()));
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
