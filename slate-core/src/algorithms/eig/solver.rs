//! Chooses the method and the ranks for a standard eigenproblem, and scales it.

use super::Spectrum;
use super::model::{Estimate, Model};
use super::problem::Problem;
use super::stages::Workspace;
use crate::algorithms::norm::Gauge;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::Tuning;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Band, Kind, Place, Span, Uplo};
use crate::progress::Expected;
use crate::scalar::{Scalar, equilibrating_factor, real};

/// A matrix whose largest element is within this factor of 1 is not scaled.
const SAFE_RANGE: f64 = 1e6;

/// A crew is one process row, which suits no more ranks than this.
const LARGEST_CREW: usize = 16;

pub(in crate::algorithms) struct Solver<T: Scalar> {
    problem: Problem<T>,
    gauge: Gauge<T>,
    /// How many ranks solve the problem, and its copy on them, unless all do.
    crew: Option<(usize, Problem<T>)>,
    /// Absent on the ranks that only wait.
    own: Option<(Problem<T>, Workspace<T>, Model<T>)>,
}

/// The first ranks, if the others would cost more in messages than they save. It is a power of two, so that a grid
/// needs few communicators for its crews.
pub(super) fn crew_size(place: Place, tuning: Tuning, n: usize) -> Option<usize> {
    let size = 1 << (n / tuning.crew_columns).max(1).ilog2();
    (2 * size <= place.count(Span::All) && size <= LARGEST_CREW).then_some(size)
}

impl<T: Scalar> Solver<T> {
    /// For a routine that has made the lower triangle `a`, and a `z` that fits it.
    pub fn within_routine(arena: &mut Arena<'_>, a: Dist<T>, which: &Spectrum, z: Option<Dist<T>>) -> Self {
        Self::take(arena, &Problem::new(a, which, z).expect("the routine's own operands fit"))
    }

    pub(super) fn take(arena: &mut Arena<'_>, problem: &Problem<T>) -> Self {
        let (place, n) = (arena.place, problem.a.rows.len);
        let stages = |arena: &mut Arena<'_>, problem: Problem<T>| {
            let model = Model::new(arena, &problem);
            let workspace = Workspace::take(arena, &problem, model.choice());
            (problem, workspace, model)
        };
        let (crew, own) = match crew_size(place, arena.tuning, n) {
            None => (None, Some(stages(arena, problem.clone()))),
            Some(size) => {
                let mut copy = |cols: usize| {
                    Dist::take(arena, Axis::whole(n), place.cyclic(Span::All, cols, cols.div_ceil(size).max(1)))
                };
                let copy = problem.moved_to(copy(n), problem.z.map(|z| copy(z.cols.len)));
                let within = place.in_crew(size).map(|within| {
                    let seen = |x: Dist<T>| Dist {
                        rows: within.cyclic(Span::Rows, n, arena.tuning.block),
                        cols: within.cyclic(Span::Cols, x.cols.len, x.cols.block),
                        ..x
                    };
                    (within, copy.moved_to(seen(copy.a), copy.z.map(seen)))
                });
                (Some((size, copy)), within.map(|(within, problem)| arena.at(within, |arena| stages(arena, problem))))
            }
        };
        let gauge = arena.stage(|arena| Gauge::take(arena, problem.a, Kind::Hermitian(Uplo::Lower)));
        Self { problem: problem.clone(), gauge, crew, own }
    }

    /// The stages that this rank will go through.
    pub fn expected(&self) -> Vec<Expected> {
        let estimates = self.own.iter().flat_map(|(.., model)| model.estimates(model.choice()));
        estimates.map(|Estimate { stage, flops, seconds, .. }| Expected { stage, flops, seconds }).collect()
    }

    /// The size of A's largest element, which must be finite. `what` names the routine and the matrix. Collective.
    pub fn measure(&self, ctx: &Context, what: &str) -> Result<f64> {
        let largest = self.gauge.largest_element(ctx);
        ensure!(largest.is_finite(), NotFinite, "{what} holds NaN or Inf");
        Ok(largest)
    }

    /// The wanted eigenvalues, given the size of the `largest` element. Collective.
    pub fn solve(&self, ctx: &Context, largest: f64) -> Result<Vec<T::Real>> {
        let factor =
            if (1.0 / SAFE_RANGE..SAFE_RANGE).contains(&largest) { 1.0 } else { equilibrating_factor::<T>(largest) };
        let solve = |ctx: &Context| {
            self.own.as_ref().map_or(Ok(Vec::new()), |(problem, work, _)| work.solve(ctx, problem, factor))
        };
        let values = match &self.crew {
            None => solve(ctx)?,
            Some((size, copy)) => {
                self.problem.a.to(copy.a).only(Band::LOWER).run(ctx);
                let mut values = ctx.comm(Span::All).agree(&Arguments::of("heev"), solve(&ctx.crew(*size)))?;
                ctx.comm(Span::All).broadcast_vec(&mut values, 0);
                if let Some((from, to)) = copy.z.zip(self.problem.z) {
                    let filled = 0..values.len().min(to.cols.len);
                    from.col_range(filled.clone()).copy_to(ctx, to.col_range(filled));
                }
                values
            }
        };
        Ok(values.into_iter().map(|value| real(value / factor)).collect())
    }
}
