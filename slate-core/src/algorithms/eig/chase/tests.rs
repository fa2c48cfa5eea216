use slate_testkit::oracle::{self, Dense, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::super::band::BandFactors;
use super::super::start::Start;
use super::super::tests::Family;
use super::{ChaseReflectors, Hb2st, Input, Schedule, UnmtrHb2st, Windows, array_for, result_in};
use crate::comm::{Arrangement, Reduction};
use crate::context::{Arena, Context, Target};
use crate::dist::Dist;
use crate::layout::Span;
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;

/// Returns the product Q of all ranks' reflectors, formed by applying them one at a time.
fn product<T: Scalar>(ctx: &Context, schedule: Schedule, kept: &ChaseReflectors<T>) -> Dense {
    if let Some(resident) = kept.resident {
        ctx.read(kept.staged(resident), |_| ());
    }
    let reflectors = &kept.on_host;
    let Schedule { n, b, .. } = schedule;
    let all = ctx.comm(Span::All);
    let mut sweeps = Dense::zeros((n + b, n));
    for sweep in 0..schedule.sweeps() {
        let rows = schedule.steps_of(sweep, ctx.grid().seat()).start * b..;
        ctx.borrow(reflectors.all.col_range(reflectors.columns_of(sweep)), |own| {
            rows.zip(own.into_slice()).for_each(|(i, x)| sweeps[(i, sweep)] = widen(*x));
        });
    }
    all.all_reduce(sweeps.as_slice_mut().unwrap(), Reduction::Sum);
    let mut q = Dense::eye(n);
    for (sweep, top) in (0..n).flat_map(|sweep| (sweep + 1..n).step_by(b).map(move |top| (sweep, top))) {
        let mut v = Dense::from_shape_fn((b.min(n - top), 1), |(i, _)| sweeps[(top - sweep - 1 + i, sweep)]);
        let tau = ndarray::array![[std::mem::replace(&mut v[(0, 0)], 1.0.into())]];
        oracle::reflect_columns(&mut q, top, &v, tau.view());
    }
    q
}

fn check<T: Scalar>(ctx: &Context, n: usize, b: usize, width: usize) {
    let band = Family::Banded(b).matrix::<T>(n);
    let columns = random::<T>(5, (n, width));
    let size = ctx.grid().size();
    let schedule = Schedule::with_group(n, b, size.div_ceil(1 + width % 3 / 2), ctx.tuning.chase_sweeps);
    let p = (1..=size).filter(|p| size.is_multiple_of(*p)).cycle().nth(width).unwrap();
    let height = (1..=p).filter(|height| p.is_multiple_of(*height)).cycle().nth(n / 2).unwrap();
    let grid = Arrangement { p, q: size / p, height };
    let windows_of = |count: usize| match p {
        1 => Windows::single(ctx.place(), ctx.tuning, schedule, count),
        _ => Windows::on_grid(grid, ctx.grid().seat(), 1 + n % 3, ctx.tuning, schedule, count),
    };
    let plan = |arena: &mut Arena<'_>| {
        let (rows, cols) = (arena.place.cyclic(Span::Rows, n, 3), arena.place.cyclic(Span::Cols, width, 2));
        let z = Dist::reserve(arena, rows, cols);
        let chase = if n.is_multiple_of(2) { Target::Devices } else { Target::Host };
        let reflectors = ChaseReflectors::reserve(arena, schedule, chase);
        (
            z,
            BandFactors::<T>::reserve(arena, n, b),
            Hb2st::reserve(arena, schedule, chase, Some(&reflectors)),
            reflectors,
            array_for(arena, &windows_of(width)),
            UnmtrHb2st::reserve(arena, &windows_of(width)),
        )
    };
    as_routine(ctx, plan, |(z, blocks, chase, reflectors, array, back)| {
        blocks.set(ctx, &band);
        let t = chase.run(ctx, blocks, Some(&reflectors)).dense();
        let q = product(ctx, schedule, &reflectors);
        let allowed = oracle::tolerance(n, epsilon::<T>());
        assert_near("Qᴴ Q", &oracle::adjoint(&q).dot(&q), &Dense::eye(n), allowed);
        assert_near("B Q - Q T", &band.dot(&q), &q.dot(&t), allowed * oracle::one_norm(&band));

        let on_windows = ctx.on_grid(if p == 1 { ctx.grid().clone() } else { ctx.grid().rearranged(grid) });
        let multiply = |z: Dist<T>, start: Start| {
            let windows = windows_of(z.cols.len);
            let input = Input { start, z, places: Some(&on_windows.grid().places_in(ctx.grid())) };
            back.run(&on_windows, &windows, &reflectors, input, Some(array));
            result_in(array, &windows).to(z).across_grids(Some(&ctx.grid().places_in(on_windows.grid()))).run(ctx);
        };
        set(ctx, z, &columns);
        multiply(z, Start::Given);
        assert_near("Q Z", &get(ctx, z), &q.dot(&columns), allowed);

        let first = n / 3;
        let z = z.col_range(0..width.min(n - first));
        multiply(z, Start::Identity { first });
        assert_near("Q", &get(ctx, z), &q.slice(ndarray::s![.., first..first + z.cols.len]).to_owned(), allowed);
    });
}

#[test]
fn the_tridiagonal_is_unitarily_similar_and_the_back_transformation_applies_the_same_q() {
    on_ranks(RANKS, || {
        for_cases(25, (setups(), 1..90usize, 1..60usize), |(mut setup, n, width)| {
            setup.tuning.batch_sweeps = setup.tuning.batch_sweeps.div_ceil(1 + n % 4);
            in_precision!(setup, check(&setup.context(), n, setup.tuning.band.div_ceil(1 + n % 3), width))
        });
    });
}

#[test]
fn ranks_share_the_steps_evenly_and_make_each_once() {
    for (n, b, ranks) in [(4000, 64, 2), (20_000, 64, 16), (9000, 32, 9)] {
        let schedule = Schedule::new(n, b, ranks, 1, 4);
        let mut shares = vec![0; ranks];
        for sweep in 0..n - 1 {
            let end = (0..ranks).fold(0, |end, rank| {
                let steps = schedule.steps_of(sweep, rank);
                assert_eq!(steps.start, end);
                shares[rank] += steps.len();
                steps.end
            });
            assert_eq!(end, (sweep + 1..n).step_by(b).count());
        }
        assert!(shares.iter().max().unwrap() * ranks * 4 < shares.iter().sum::<usize>() * 5, "{shares:?}");
    }
}
