//! The stages of the eigensolver, and the memory that they share.
//!
//! ```text
//!   one stage:    scale, hetrd,          stedc,               unmtr
//!   two stages:   scale, he2hb, hb2st,   stedc, unmtr_hb2st,  unmtr_he2hb
//! ```
//!
//! For values alone, stebz takes the place of stedc and all after it. For few vectors, stein is tried before stedc.

use std::ops::Range;

use super::chase::{Schedule, Slabs, SlabsOfZ};
use super::problem::Problem;
use super::tridiagonal::{self, Pairs, Tridiagonal};
use super::{band, chase, direct};
use crate::algorithms::qr::{Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged, Stages};
use crate::device::{Accuracy, Map, Op, Tuning};
use crate::dist::{Balanced, Dist, is_balanced};
use crate::error::Result;
use crate::layout::{Axis, Band, Block, Place, Span, Trans};
use crate::scalar::{Scalar, components, real};

pub(super) struct Workspace<T: Scalar> {
    a: Balanced<T>,
    taus: Staged<T>,
    reduction: Tridiagonalization<T>,
    vectors: Option<Vectors<T>>,
}

enum Tridiagonalization<T> {
    Direct(direct::Hetrd<T>),
    Banded(band::BandFactors<T>, Box<band::He2hb<T>>, chase::Hb2st<T>),
}

struct Vectors<T: Scalar> {
    /// Divide and conquer alternates between the two, and ends in the first. The second then takes the wanted vectors,
    /// and the first takes those as elements of `T`.
    arrays: [Block<T::Real>; 2],
    divide: tridiagonal::Divide<T::Real>,
    few: Option<tridiagonal::Few<T::Real>>,
    through_band: Option<(Slabs, chase::SweepReflectors<T>, chase::Back<T>)>,
    unmqr: Unmqr<T>,
    in_place: bool,
}

/// The layouts that the way back takes for `k` vectors.
pub(super) struct WayBack {
    pub slabs: Option<Slabs>,
    /// Whether the last stage works in the caller's Z, where a rank needs only its own rows of each reflector. Else
    /// each rank has whole columns.
    pub in_place: bool,
}

pub(super) fn schedule(arena: &Arena<'_>, n: usize) -> Schedule {
    let (b, ranks) = (arena.tuning.band.min(n.saturating_sub(1)).max(1), arena.place.count(Span::All));
    Schedule::new(n, b, ranks, arena.machine.threads, arena.tuning.chase_sweeps)
}

impl WayBack {
    pub fn new<T: Scalar>(place: Place, tuning: Tuning, schedule: Schedule, stages: Stages, z: Dist<T>) -> Self {
        let k = z.cols.len;
        let slabs = (stages == Stages::Two).then(|| Slabs::choose(place, tuning, schedule, k));
        let suits = is_balanced(&z, tuning.block) && !z.local.is_transposed() && !z.local.is_conjugated();
        let is_even = z.rows.procs == 1 && z.cols.longest() * z.cols.procs <= k + k / 32;
        let gains = (place.count(Span::All) > tuning.few_ranks && z.rows.procs > 1) || is_even;
        Self { slabs, in_place: (suits && gains) || slabs.is_some_and(|slabs| slabs.rows.procs > 1) }
    }
}

impl<T: Scalar> Workspace<T> {
    pub fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>, stages: Stages) -> Self {
        let (place, tuning, n) = (arena.place, arena.tuning, problem.a.rows.len);
        let [rows, cols] = [Span::Rows, Span::Cols].map(|span| place.cyclic(span, n, tuning.block));
        let schedule = schedule(arena, n);
        let few = tridiagonal::Few::<T::Real>::columns(arena, problem.most_of_few());

        // What outlives a stage comes first, and the largest first of all, to make the most of a loan.
        let lasting = problem.z.map(|z| {
            let route = WayBack::new(place, tuning, schedule, stages, z);
            let last = if route.in_place {
                [z.rows, z.cols]
            } else {
                [Axis::whole(n), place.in_pieces(Span::All, z.cols.len)]
            };
            let size = |[rows, cols]: [Axis; 2]| rows.local_len().saturating_mul(cols.longest());
            let sizes = match &route.slabs {
                Some(slabs) => {
                    [SlabsOfZ::<T>::room(arena.device, slabs) * components::<T>(), size([slabs.rows, slabs.cols])]
                }
                None => [if route.in_place { 0 } else { size(last) * components::<T>() }, size(last)],
            };
            let least = rows.local_len().saturating_mul(cols.local_len().max(few.local_len()));
            let arrays = sizes.map(|size| arena.block(size.max(least), 1));
            (
                route.slabs.map(|slabs| (slabs, chase::SweepReflectors::reserve(arena, schedule))),
                route.in_place,
                last,
                arrays,
            )
        });
        let (a, taus) = (Balanced::reserve(arena, problem.a), arena.staged(1, n));

        let laid_out = |arrays: [Block<T::Real>; 2], cols: Axis| arrays.map(|array| Dist::within(array, rows, cols));
        let vectors = lasting.map(|(slabs, in_place, last, arrays)| Vectors {
            arrays,
            divide: arena.named("stedc", |arena| tridiagonal::Divide::reserve(arena, laid_out(arrays, cols))),
            few: (few.len > 0)
                .then(|| arena.named("stein", |arena| tridiagonal::Few::reserve(arena, laid_out(arrays, few)))),
            through_band: slabs.map(|(slabs, kept)| {
                (slabs, kept, arena.named("unmtr_hb2st", |arena| chase::Back::reserve(arena, &slabs)))
            }),
            unmqr: arena.named(last_stage(stages), |arena| Unmqr::reserve(arena, last[0], last[1], Accuracy::Normwise)),
            in_place,
        });
        let reduction = arena.stage(|arena| match stages {
            Stages::One => {
                Tridiagonalization::Direct(arena.named("hetrd", |arena| direct::Hetrd::reserve(arena, a.dist)))
            }
            Stages::Two => Tridiagonalization::Banded(
                band::BandFactors::reserve(arena, n, schedule.b),
                Box::new(arena.named("he2hb", |arena| band::He2hb::reserve(arena, schedule.b, a.dist))),
                arena.named("hb2st", |arena| chase::Hb2st::reserve(arena, schedule)),
            ),
        });
        Self { a, taus, reduction, vectors }
    }

    /// The wanted eigenvalues of `factor` times the matrix, in which no size under `floor` matters. Collective.
    pub fn solve(&self, ctx: &Context, problem: &Problem<T>, factor: f64, floor: f64) -> Result<Vec<f64>> {
        let a = ctx.stage("scale", || {
            let a = self.a.load(ctx, Band::LOWER);
            a.map(ctx, Band::DIAGONAL, Map::RealPart);
            a.scale(ctx, Band::LOWER, real(factor));
            a
        });
        let (t, band) = self.reduce(ctx, a);
        let wanted = problem.wanted(&t, factor);
        let with_vectors = wanted.start..wanted.end.min(wanted.start + problem.most_vectors());

        let mut values = Vec::new();
        if let (Some(z), Some(vectors), false) = (problem.z, &self.vectors, with_vectors.is_empty()) {
            let few = vectors.few.as_ref().filter(|_| with_vectors.len() <= problem.most_of_few());
            let pairs = match few.and_then(|few| ctx.stage("stein", || few.run(ctx, &t, floor, with_vectors.clone()))) {
                Some(pairs) => pairs,
                None => ctx.stage("stedc", || vectors.divide.run(ctx, &t, floor, with_vectors.clone()))?,
            };
            let (n, z) = (a.rows.len, z.col_range(0..with_vectors.len()));
            let reflected = (n - 1) / band * band;
            let q = Reflectors::new(a.sub(band.min(n)..n, 0..reflected), self.taus.device);
            vectors.transform_back(ctx, &pairs, q, z);
            values = pairs.values;
        }
        if with_vectors.end < wanted.end {
            let least = values.last().copied().unwrap_or(f64::NEG_INFINITY);
            let rest = ctx.stage("stebz", || tridiagonal::bisect::<T>(ctx, &t, with_vectors.end..wanted.end));
            values.extend(rest.into_iter().map(|value| value.max(least)));
        }
        Ok(values)
    }

    /// The tridiagonal matrix, and the subdiagonal of `a` at which the reflectors now start.
    fn reduce(&self, ctx: &Context, a: Dist<T>) -> (Tridiagonal, usize) {
        match &self.reduction {
            Tridiagonalization::Direct(direct) => (ctx.stage("hetrd", || direct.run(ctx, a, self.taus)), 1),
            Tridiagonalization::Banded(blocks, band, chase) => {
                let kept =
                    self.vectors.as_ref().and_then(|vectors| vectors.through_band.as_ref()).map(|(_, kept, _)| kept);
                ctx.stage("he2hb", || band.run(ctx, a, *blocks, self.taus.device));
                (ctx.stage("hb2st", || chase.run(ctx, *blocks, kept)), blocks.b)
            }
        }
    }
}

fn last_stage(stages: Stages) -> &'static str {
    if stages == Stages::One { "unmtr" } else { "unmtr_he2hb" }
}

impl<T: Scalar> Vectors<T> {
    /// Sets `z` to the matrix's vectors, from those of the tridiagonal one.
    fn transform_back(&self, ctx: &Context, pairs: &Pairs<T::Real>, q: Reflectors<T>, z: Dist<T>) {
        let (n, k) = z.shape();
        let pick = |rows: Axis, cols: Axis| {
            let picked = Dist::within(self.arrays[1], rows, cols);
            pairs.vectors.to(picked).picking(&pairs.columns).run(ctx);
            picked.local
        };
        let finish = |work: Dist<T>| {
            self.unmqr.run(ctx, q, Trans::No, work.below(n - q.v.rows.len));
            if !self.in_place {
                work.copy_to(ctx, z);
            }
        };
        let columns = || Dist::within(self.arrays[0].cast(), Axis::whole(n), ctx.place().in_pieces(Span::All, k));

        let Some((slabs, kept, back)) = &self.through_band else {
            return ctx.stage(last_stage(Stages::One), || {
                let work = if self.in_place { z } else { columns() };
                let from = pick(work.rows, work.cols);
                if !from.is_empty() {
                    ctx.submit(Op::Widen { from, to: work.local });
                }
                finish(work);
            });
        };
        let slabs = Slabs { cols: ctx.place().in_pieces(slabs.cols.span, k), ..*slabs };
        let striped = SlabsOfZ::within(self.arrays[0].cast(), &*ctx.device, slabs);
        ctx.stage("unmtr_hb2st", || back.run(ctx, kept, pick(slabs.rows, slabs.cols), striped));
        ctx.stage(last_stage(Stages::Two), || {
            let rows = |top: usize, part: Dist<T>| -> Range<usize> { top..top + part.rows.len };
            if self.in_place {
                striped.parts().for_each(|(top, part)| part.copy_to(ctx, z.row_range(rows(top, part))));
            }
            finish(if self.in_place { z } else { columns() });
        });
    }
}
