use ndarray::s;
use slate_testkit::oracle::{self, Dense, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::{Family, families};
use super::{BandFactors, He2hb};
use crate::algorithms::qr::{Reflectors, Unmqr};
use crate::comm::Arrangement;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::{Span, Trans};
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;

fn check<T: Scalar>(ctx: &Context, family: Family, n: usize, block: usize) {
    let whole = family.matrix::<T>(n);
    let b = ctx.tuning.band.min(n - 1);
    let columns = random::<T>(5, (n, 7));
    let norm = oracle::one_norm(&whole).max(1e-300);
    let whole = whole.mapv(|x| widen(narrow::<T>(x / norm)));
    let grids = Vec::from_iter(Arrangement::all(ctx.grid().size(), 2.0));
    let own_grid = block.is_multiple_of(3).then(|| grids[n % grids.len()]);
    let plan = |arena: &mut Arena<'_>| {
        let [a, z] = [n, 7].map(|cols| {
            Dist::<T>::reserve(
                arena,
                ctx.place().cyclic(Span::Rows, n, block),
                ctx.place().cyclic(Span::Cols, cols, block),
            )
        });
        (
            [a, z],
            BandFactors::reserve(arena, n, b),
            He2hb::reserve(arena, b, a, own_grid),
            Unmqr::reserve(arena, z.rows, z.cols, Accuracy::Normwise),
            arena.block(1, n),
        )
    };
    as_routine(ctx, plan, |([a, z], blocks, reduction, back, taus)| {
        set(ctx, a, &whole);
        reduction.run(ctx, blocks, taus);
        let stored = get(ctx, a);
        let mut band = Dense::zeros((n, n));
        let mut q = Dense::eye(n);
        blocks.for_each_column(ctx, |j, column| (j..).zip(column).for_each(|(i, &x)| band[(i, j)] = widen(x)));
        for cols in blocks.panels() {
            let v = stored.slice(s![cols.end.., cols.clone()]).to_owned();
            let t = get(ctx, Dist::whole(blocks.factors(cols.clone()).t()));
            oracle::reflect_columns(&mut q, cols.end, &v, t.view());
        }
        let allowed = oracle::tolerance(n, epsilon::<T>());
        assert_near("Qᴴ Q", &oracle::adjoint(&q).dot(&q), &Dense::eye(n), allowed);
        assert_near("A Q - Q B", &whole.dot(&q), &q.dot(&oracle::hermitian(n, |i, j| band[(i, j)])), allowed);

        set(ctx, z, &columns);
        back.run(ctx, Reflectors::new(a.sub(b..n, 0..(n - 1) / b * b), taus), Trans::No, z.below(b));
        assert_near("Q Z", &get(ctx, z), &q.dot(&columns), allowed);
    });
}

#[test]
fn the_band_is_unitarily_similar_and_the_back_transformation_applies_the_same_q() {
    on_ranks(RANKS, || {
        for_cases(30, (setups(), families(), 2..80usize, 1..20usize), |(setup, family, n, block)| {
            in_precision!(setup, check(&setup.context(), family, n, block))
        });
    });
}

#[test]
fn tall_panels_of_any_rank_survive_tsqr() {
    on_ranks(&[6], || {
        for_cases(30, (setups(), families(), 1..4usize), |(mut setup, family, band)| {
            (setup.tuning.band, setup.tuning.tsqr_rows) = (band, 1);
            in_precision!(setup, check(&setup.context(), family, 50, 4))
        });
    });
}
