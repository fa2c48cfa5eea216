use proptest::prelude::*;
use slate_testkit::oracle::{Dense, noise};
use slate_testkit::{for_cases, on_ranks};

use super::super::operator::{batch_within, stride, write_points};
use super::{Multipole, Planned};
use crate::context::{Arena, Context};
use crate::device::{Cauchy, Op, Point};
use crate::dist::Dist;
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;
use crate::tuning::Traversal;

#[derive(Clone, Copy, Debug)]
enum Poles {
    Uniform,
    /// Poles that span 40 orders of magnitude.
    Geometric,
    /// Clusters of 25, in steps of 1e-15.
    Clustered,
    /// Groups of 30, a million times further apart than they are wide.
    Split,
}

const ALL: [Poles; 4] = [Poles::Uniform, Poles::Geometric, Poles::Clustered, Poles::Split];

/// Returns `k` poles and `k` roots. Each root is in the middle of its gap or very near one end, and the last root lies
/// far outside.
fn points(kind: Poles, k: usize) -> [Vec<Point>; 2] {
    let pole = |i: usize| match kind {
        Poles::Uniform => i as f64 / k as f64 - 0.4,
        Poles::Geometric => 1e-40f64.powf(1.0 - i as f64 / k as f64),
        Poles::Clustered => 1.0 + (i / 25) as f64 / 64.0 + (i % 25) as f64 * 1e-15,
        Poles::Split => (i / 30) as f64 + (i % 30) as f64 * 1e-6 / 30.0,
    };
    let gap = |i: usize| if i + 1 < k { pole(i + 1) - pole(i) } else { 1e3 };
    let share = |j: usize| [0.45, 0.3, 1e-3, 1e-9][j % 4] * (1.0 + 0.1 * noise(1, j, k).re);
    let root = |j: usize| match j + 1 < k && noise(2, j, k).re > 0.0 {
        true => (pole(j + 1), -share(j) * gap(j)),
        false => (pole(j), share(j) * gap(j)),
    };
    // As in a secular equation, no element of the matrix is much over 1, though the weights alone may be out of single
    // precision's range.
    let weight = |i: usize, seed: u64| gap(i).min(gap(i.saturating_sub(1))).sqrt() * (2.0 + noise(seed, i, k).re);
    [
        (0..k).map(|i| Point { origin: pole(i), offset: 0.0, weight: 1e-60 * weight(i, 3) }).collect(),
        (0..k).map(|j| Point { origin: root(j).0, offset: root(j).1, weight: -1e60 * weight(j, 4) }).collect(),
    ]
}

/// Returns the matrix that the plan represents, by applying the plan to the identity.
fn product_with_identity<R: Scalar<Real = R>>(ctx: &Context, sizes: Multipole, planned: Planned, k: usize) -> Dense {
    assert!(planned.points.len() <= sizes.most_points(k));
    let plan = |arena: &mut Arena<'_>| {
        let columns = [k, k, sizes.most_expansions(k)];
        (
            arena.staged(planned.points.len(), 3),
            columns.map(|cols| batch_within(arena.block(stride::<R>(k), cols), k, cols)),
        )
    };
    as_routine(ctx, plan, |(table, [sources, targets, expansions])| {
        ctx.write(table, |table| write_points(&planned.points, table, 0));
        Dist::whole(sources).set_identity(ctx);
        let terms = planned.terms.clone().into();
        ctx.submit(Op::<R>::Cauchy(Cauchy { terms, points: table.device, sources, targets, expansions }));
        get(ctx, Dist::whole(targets.row_range(0..k)))
    })
}

fn check<R: Scalar<Real = R>>(ctx: &Context, leaf: usize, sources: &[Point], targets: &[Point]) {
    let sizes = Multipole::new(leaf, epsilon::<R>(), ctx.tuning.multipole_traversal);
    let found = product_with_identity::<R>(ctx, sizes, sizes.plan(sources, targets), sources.len());
    for ((i, j), found) in found.indexed_iter() {
        let (x, y) = (sources[i], targets[j]);
        let exact = x.weight * y.weight / ((x.origin - y.origin) + (x.offset - y.offset));
        let error = (found.re / exact - 1.0).abs() / epsilon::<R>();
        assert!(error <= 64.0, "element ({i}, {j}) is off by {error} roundings of its size");
    }
}

#[test]
fn every_element_is_right_to_its_own_size_for_any_poles_in_both_directions() {
    on_ranks(&[1], || {
        let leaves = prop_oneof![3 => 1..8usize, 1 => Just(40)];
        for_cases(60, (setups(), prop::sample::select(&ALL), 1..260usize, leaves), |(setup, kind, k, leaf)| {
            let [poles, roots] = points(kind, k);
            for [sources, targets] in [[&poles, &roots], [&roots, &poles]] {
                let check = if setup.precision % 2 == 0 { check::<f32> } else { check::<f64> };
                check(&setup.context(), leaf, sources, targets);
            }
        });
    });
}

#[test]
fn a_point_that_hits_a_node_is_as_good_as_any() {
    on_ranks(&[1], || {
        for_cases(2, setups(), |setup| {
            let [mut poles, mut roots] = points(Poles::Uniform, 30);
            for (i, (pole, root)) in poles.iter_mut().zip(&mut roots).enumerate() {
                *pole = Point { origin: i as f64, offset: 0.0, weight: 1.0 };
                *root = Point { offset: 0.5, ..*pole };
            }
            let sizes = Multipole::new(3, f64::EPSILON, Traversal::DepthFirst);
            // Put a root on a node of the first leaf. In the table, those nodes follow the 60 poles and roots. Moving
            // an interior point of the leaf does not move them.
            roots[0].offset = sizes.plan(&poles, &roots).points[60 + 3].offset;
            check::<f64>(&setup.context(), 3, &poles, &roots);
        });
    });
}

#[test]
fn the_work_for_an_element_does_not_grow_with_the_order() {
    let sizes = Multipole::new(40, f64::EPSILON, Traversal::DepthFirst);
    for (kind, k) in ALL.into_iter().flat_map(|kind| [(kind, 2000), (kind, 16_000)]) {
        let [poles, roots] = points(kind, k);
        let work: usize = sizes.plan(&poles, &roots).terms.iter().map(|term| term.from.len * term.to.len).sum();
        let each = work as f64 / k as f64;
        assert!(each <= 1.5 * sizes.work(k), "{kind:?}, order {k}: {each} multiply-adds");
    }
}
