//! Prepares a standard eigenproblem for its [stages](super::stages), and undoes the preparations afterwards.
//!
//! The matrix is reversed if its large end is the last, and scaled if it is tiny or huge. A small problem moves to the
//! first few ranks, if the cost model finds that faster.

use super::model::{Estimate, Model};
use super::phase::Phases;
use super::problem::Problem;
use super::reverse::Reversal;
use super::spectrum::Spectrum;
use super::stages::{Scaling, run_stages};
use super::workspace::Workspace;
use crate::algorithms::grading::{End, Grading};
use crate::algorithms::norm::NormWorkspace;
use crate::comm::{Arguments, resting};
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::error::Result;
use crate::layout::{Axis, Band, Kind, Span, Uplo};
use crate::progress::Expected;
use crate::scalar::order::sort_ascending;
use crate::scalar::{Scalar, equilibrating_factor, least_normal, real};

/// A matrix whose largest element is under this is scaled up.
const LEAST_UNSCALED: f64 = 1e-6;

pub(in crate::algorithms) struct Solver<T: Scalar> {
    problem: Problem<T>,
    norms: NormWorkspace<T>,
    reversal: Reversal<T>,
    /// `None` unless complex vectors are wanted.
    phases: Option<Phases<T>>,
    /// `None` if all ranks solve the problem.
    subgrid: Option<Subgrid<T>>,
    /// `None` on a rank outside the subgrid, which only waits.
    participant: Option<Participant<T>>,
}

/// The first ranks of the grid, which solve a small problem by themselves.
struct Subgrid<T> {
    size: usize,
    /// The problem's copy on those ranks, as the whole grid sees it.
    copy: Problem<T>,
}

/// What a rank needs to take part in the stages.
struct Participant<T: Scalar> {
    /// The problem, as the ranks that solve it see it.
    problem: Problem<T>,
    workspace: Workspace<T>,
    model: Model,
}

impl<T: Scalar> Participant<T> {
    fn reserve(arena: &mut Arena<'_>, problem: Problem<T>, model: Model) -> Self {
        Self { workspace: Workspace::reserve(arena, &problem, &model.plan), problem, model }
    }
}

impl<T: Scalar> Solver<T> {
    /// Reserves a solver for use inside another routine, which provides the lower triangle `a` and a `z` that fits it.
    pub fn within_routine(arena: &mut Arena<'_>, a: Dist<T>, which: &Spectrum, z: Option<Dist<T>>) -> Self {
        Self::reserve(arena, &Problem::new(a, End::First, which, z))
    }

    /// Lets the cost model choose the method and the ranks, and reserves the workspace for that choice.
    #[inline(never)]
    pub(super) fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>) -> Self {
        let place = arena.place;
        let n = problem.a.rows.len;
        let reversal = arena.stage(|arena| Reversal::reserve(arena, n));
        let phases = problem.z.filter(|_| T::IS_COMPLEX).map(|z| arena.stage(|arena| Phases::reserve(arena, z)));
        let model = Model::on_best_ranks(arena, &problem.shapes());
        let size = model.ranks();
        let subgrid = (size < place.count(Span::All)).then(|| Subgrid::reserve(arena, problem, size));
        let participant = match &subgrid {
            None => Some(Participant::reserve(arena, problem.clone(), model)),
            Some(subgrid) => subgrid.reserve_participant(arena),
        };
        let norms = arena.stage(|arena| NormWorkspace::reserve(arena, problem.a, Kind::Hermitian(Uplo::Lower)));
        Self { problem: problem.clone(), norms, reversal, phases, subgrid, participant }
    }

    /// The stages that this rank will go through, with their estimated costs, for progress reports.
    pub fn expected(&self) -> Vec<Expected> {
        let estimates = self.participant.iter().flat_map(|participant| participant.model.estimates());
        estimates.map(|Estimate { stage, flops, seconds, .. }| Expected { stage, flops, seconds }).collect()
    }

    /// The magnitude of A's largest element. Collective.
    pub fn max_norm(&self, ctx: &Context) -> f64 {
        self.norms.max_norm(ctx)
    }

    /// Measures how the sizes of A's rows vary. The result's `largest` is not finite if any element is not. Collective.
    pub fn grading(&self, ctx: &Context) -> Grading {
        Grading::of(&self.norms.largest_in_all_columns(ctx))
    }

    /// Returns the wanted eigenvalues of a finite matrix, and writes their vectors to Z, if there is one. Collective.
    #[inline(never)]
    pub fn solve(&self, ctx: &Context, grading: Grading) -> Result<Vec<T::Real>> {
        let Problem { a, z, usual_start, .. } = self.problem;

        // The reductions start at the first column, and are accurate for a graded matrix only from its large end.
        let start = grading.start(usual_start);
        if start == End::Last {
            self.reversal.of_hermitian(ctx, a);
        }

        let factor = scaling_factor::<T>(grading.largest);
        let scaling = Scaling { factor, floor: grading.floor() * factor };
        let scaled_values = match &self.subgrid {
            None => self.run_stages(ctx, scaling)?,
            Some(subgrid) => self.run_stages_on(ctx, subgrid, scaling)?,
        };
        let confine = |value: &f64| self.problem.which.round_into_interval::<T::Real>(value / factor).into();
        let mut values = Vec::from_iter(scaled_values.iter().map(confine));
        // A value that has been moved into an interval may have passed its neighbour.
        sort_ascending(&mut values);

        if let Some(z) = z.map(|z| z.col_range(0..values.len().min(z.cols.len))) {
            if start == End::Last {
                self.reversal.of_rows(ctx, z);
            }
            if let Some(phases) = self.phases.as_ref().filter(|_| start != usual_start) {
                phases.make_real(ctx, z, if usual_start == End::First { 0 } else { z.rows.len - 1 });
            }
        }
        Ok(values.into_iter().map(real).collect())
    }

    /// Runs the stages, if this rank takes part in them.
    fn run_stages(&self, ctx: &Context, scaling: Scaling) -> Result<Vec<f64>> {
        match &self.participant {
            Some(Participant { problem, workspace, .. }) => run_stages(ctx, problem, scaling, workspace),
            None => Ok(Vec::new()),
        }
    }

    /// Moves A to the subgrid, runs the stages there, and returns the results to all ranks. Collective.
    fn run_stages_on(&self, ctx: &Context, Subgrid { size, copy }: &Subgrid<T>, scaling: Scaling) -> Result<Vec<f64>> {
        let all = ctx.comm(Span::All);
        self.problem.a.to(copy.a).only(Band::LOWER).run(ctx);
        let outcome = self.run_stages(&ctx.on_grid(ctx.grid().subgrid(*size)), scaling);
        // The ranks outside the subgrid rest until it has finished.
        all.broadcast_working(&mut [0u8], 0, &resting());
        let mut values = all.agree(&Arguments::of("heev"), outcome)?;
        all.broadcast_vec(&mut values, 0);
        if let Some((from, to)) = copy.z.zip(self.problem.z) {
            let filled = 0..values.len().min(to.cols.len);
            from.col_range(filled.clone()).copy_to(ctx, to.col_range(filled));
        }
        Ok(values)
    }
}

impl<T: Scalar> Subgrid<T> {
    fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>, size: usize) -> Self {
        let n = problem.a.rows.len;
        let mut copy = |cols: usize| {
            Dist::reserve(arena, Axis::whole(n), arena.place.cyclic(Span::All, cols, cols.div_ceil(size).max(1)))
        };
        Self { size, copy: problem.moved_to(copy(n), problem.z.map(|z| copy(z.cols.len))) }
    }

    /// Reserves the stages' workspace, if this rank is in the subgrid.
    fn reserve_participant(&self, arena: &mut Arena<'_>) -> Option<Participant<T>> {
        let place = arena.place.in_subgrid(self.size)?;
        let locals = [self.copy.a, self.copy.z.unwrap_or(self.copy.a)].map(|x| x.local);
        let problem = self.copy.in_subgrid(place, arena.tuning.block, locals);
        Some(arena.in_subgrid(place, |arena| {
            let model = Model::cheapest(arena, &problem.shapes());
            Participant::reserve(arena, problem, model)
        }))
    }
}

/// A power of two that brings a matrix with this `largest` element into the safe range. A huge matrix is scaled down no
/// further than necessary, since its small elements may be the ones that matter.
fn scaling_factor<T: Scalar>(largest: f64) -> f64 {
    let most = least_normal::<T>().powf(-0.25);
    if largest > most {
        equilibrating_factor::<T>(largest / most)
    } else if largest < LEAST_UNSCALED {
        equilibrating_factor::<T>(largest)
    } else {
        1.0
    }
}
