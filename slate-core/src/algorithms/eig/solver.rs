//! Chooses the method and the ranks for a standard eigenproblem, scales it, and puts its large end first.

use super::Spectrum;
use super::model::{Estimate, Model};
use super::phase::Phases;
use super::problem::Problem;
use super::reverse::Reversal;
use super::stages::Workspace;
use crate::algorithms::grading::{End, Grading};
use crate::algorithms::norm::NormWorkspace;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::error::Result;
use crate::layout::{Axis, Band, Kind, Span, Uplo};
use crate::progress::Expected;
use crate::scalar::{Scalar, equilibrating_factor, least_normal};

/// A matrix whose largest element is under this is scaled up.
const LEAST_UNSCALED: f64 = 1e-6;

pub(in crate::algorithms) struct Solver<T: Scalar> {
    problem: Problem<T>,
    norms: NormWorkspace<T>,
    reversal: Reversal<T>,
    /// Present for complex vectors.
    phases: Option<Phases<T>>,
    /// Absent if all ranks solve the problem.
    subgrid: Option<Subgrid<T>>,
    /// Absent on the ranks that only wait.
    own: Option<Solving<T>>,
}

/// The first ranks, and the problem's copy on them.
struct Subgrid<T> {
    size: usize,
    copy: Problem<T>,
}

/// What a rank that takes part has.
struct Solving<T: Scalar> {
    problem: Problem<T>,
    workspace: Workspace<T>,
    model: Model<T>,
}

impl<T: Scalar> Solver<T> {
    /// For a routine that has made the lower triangle `a`, and a `z` that fits it.
    pub fn within_routine(arena: &mut Arena<'_>, a: Dist<T>, which: &Spectrum, z: Option<Dist<T>>) -> Self {
        Self::reserve(arena, &Problem::new(a, End::First, which, z))
    }

    pub(super) fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>) -> Self {
        let place = arena.place;
        let n = problem.a.rows.len;
        let reversal = arena.stage(|arena| Reversal::reserve(arena, n));
        let phases = problem.z.filter(|_| T::IS_COMPLEX).map(|z| arena.stage(|arena| Phases::reserve(arena, z)));
        let stages = |arena: &mut Arena<'_>, problem: Problem<T>, model: Model<T>| {
            let workspace = Workspace::reserve(arena, &problem, &model.plan);
            Solving { problem, workspace, model }
        };
        let model = Model::on_best_ranks(arena, problem);
        let size = model.ranks();
        let (subgrid, own) = if size == place.count(Span::All) {
            (None, Some(stages(arena, problem.clone(), model)))
        } else {
            let mut copy = |cols: usize| {
                Dist::reserve(arena, Axis::whole(n), place.cyclic(Span::All, cols, cols.div_ceil(size).max(1)))
            };
            let copy = problem.moved_to(copy(n), problem.z.map(|z| copy(z.cols.len)));
            let own = place.in_subgrid(size).map(|within| {
                let locals = [copy.a, copy.z.unwrap_or(copy.a)].map(|x| x.local);
                let problem = problem.in_subgrid(within, arena.tuning.block, locals);
                arena.at(within, |arena| stages(arena, problem.clone(), Model::cheapest(arena, &problem)))
            });
            (Some(Subgrid { size, copy }), own)
        };
        let norms = arena.stage(|arena| NormWorkspace::reserve(arena, problem.a, Kind::Hermitian(Uplo::Lower)));
        Self { problem: problem.clone(), norms, reversal, phases, subgrid, own }
    }

    /// The stages that this rank will go through.
    pub fn expected(&self) -> Vec<Expected> {
        let estimates = self.own.iter().flat_map(|Solving { model, .. }| model.estimates());
        estimates.map(|Estimate { stage, flops, seconds, .. }| Expected { stage, flops, seconds }).collect()
    }

    /// The size of A's largest element. Collective.
    pub fn max_norm(&self, ctx: &Context) -> f64 {
        self.norms.max_norm(ctx)
    }

    /// The grading of A's rows. Its largest size is not finite if an element is not. Collective.
    pub fn grading(&self, ctx: &Context) -> Grading {
        Grading::of(&self.norms.largest_in_all_columns(ctx))
    }

    /// The wanted eigenvalues of a finite matrix. Collective.
    pub fn solve(&self, ctx: &Context, grading: Grading) -> Result<Vec<T::Real>> {
        let Problem { a, z, usual_start, .. } = self.problem;
        let start = grading.start(usual_start);
        if start == End::Last {
            self.reversal.of_hermitian(ctx, a);
        }
        let values = self.solve_from_first_column(ctx, grading)?;
        if let Some(z) = z.map(|z| z.col_range(0..values.len().min(z.cols.len))) {
            if start == End::Last {
                self.reversal.of_rows(ctx, z);
            }
            if let Some(phases) = self.phases.as_ref().filter(|_| start != usual_start) {
                phases.make_real(ctx, z, if usual_start == End::First { 0 } else { z.rows.len - 1 });
            }
        }
        Ok(values)
    }

    fn solve_from_first_column(&self, ctx: &Context, grading: Grading) -> Result<Vec<T::Real>> {
        let factor = scaling_factor::<T>(grading.largest);
        let solve = |ctx: &Context| match &self.own {
            Some(Solving { problem, workspace, .. }) => workspace.solve(ctx, problem, factor, grading.floor() * factor),
            None => Ok(Vec::new()),
        };
        let values = match &self.subgrid {
            None => solve(ctx)?,
            Some(Subgrid { size, copy }) => {
                self.problem.a.to(copy.a).only(Band::LOWER).run(ctx);
                let mut values = ctx.comm(Span::All).agree(&Arguments::of("heev"), solve(&ctx.subgrid(*size)))?;
                ctx.comm(Span::All).broadcast_vec(&mut values, 0);
                if let Some((from, to)) = copy.z.zip(self.problem.z) {
                    let filled = 0..values.len().min(to.cols.len);
                    from.col_range(filled.clone()).copy_to(ctx, to.col_range(filled));
                }
                values
            }
        };
        let mut values = Vec::from_iter(values.into_iter().map(|value| self.problem.which.confine(value / factor)));
        // A value that has been moved into an interval may have passed its neighbour.
        values.sort_by(|&x: &T::Real, &y| x.into().total_cmp(&y.into()));
        Ok(values)
    }
}

/// A power of two that brings a matrix with this `largest` element into the safe range. A huge one is brought no further
/// down than that, since its small elements may be the ones that matter.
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
