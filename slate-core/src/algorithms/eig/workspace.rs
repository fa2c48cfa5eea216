//! The buffers of the eigensolver's stages. Stages that do not run at the same time share their memory.

use super::back_transform::{BackTransform, ImplicitQ};
use super::band::{BandFactors, He2hb};
use super::chase::Hb2st;
use super::direct::Hetrd;
use super::plan::{Plan, VectorMethod, VectorPlan, ZLayout};
use super::problem::Problem;
use super::tridiagonal::MultipoleStage;
use crate::context::{Arena, Context, Stages};
use crate::dist::{Balanced, Dist};
use crate::layout::Span;
use crate::scalar::Scalar;

pub(super) struct Workspace<T: Scalar> {
    /// The matrix that is reduced: the caller's A, or a copy with smaller blocks.
    pub a: Balanced<T>,
    pub q: ImplicitQ<T>,
    pub reduction: Reduction<T>,
    /// `None` if only eigenvalues are wanted.
    pub vectors: Option<Vectors<T>>,
}

/// The stages that reduce A to a real tridiagonal matrix.
pub(super) enum Reduction<T> {
    OneStage(Hetrd<T>),
    TwoStages { band: BandFactors<T>, he2hb: Box<He2hb<T>>, hb2st: Hb2st<T> },
}

/// The matrices and stages that compute the eigenvectors.
pub(super) struct Vectors<T: Scalar> {
    pub plan: VectorPlan,
    /// The caller's Z.
    z: Dist<T>,
    /// The matrix in which the vectors are computed: the caller's Z, or a copy in another [layout](ZLayout).
    pub work: Dist<T>,
    /// If Q is formed, its columns that do not fit in `work`.
    pub rest_of_q: Dist<T>,
    pub multipole: MultipoleStage<T>,
    pub back_transform: BackTransform<T>,
}

impl<T: Scalar> Workspace<T> {
    pub fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>, plan: &Plan) -> Self {
        // Buffers that outlive a stage must be reserved before that stage's own.
        let a = Balanced::reserve(arena, problem.a);
        let q = ImplicitQ::reserve(arena, plan, a.dist);
        let vectors = plan.vectors.zip(problem.z).map(|(vector_plan, z)| Vectors::reserve(arena, vector_plan, z));
        let reduction = arena.stage(|arena| Reduction::reserve(arena, plan, a.dist, &q));
        Self { a, q, reduction, vectors }
    }
}

impl<T: Scalar> Reduction<T> {
    fn reserve(arena: &mut Arena<'_>, plan: &Plan, a: Dist<T>, q: &ImplicitQ<T>) -> Self {
        let Plan { schedule, band_grid, chase, .. } = *plan;
        match plan.stages {
            Stages::One => Self::OneStage(arena.named("hetrd", |arena| Hetrd::reserve(arena, a))),
            Stages::Two => Self::TwoStages {
                band: BandFactors::reserve(arena, a.rows.len, schedule.b),
                he2hb: Box::new(arena.named("he2hb", |arena| He2hb::reserve(arena, schedule.b, a, band_grid))),
                hb2st: arena.named("hb2st", |arena| Hb2st::reserve(arena, schedule, chase, q.second_stage.as_ref())),
            },
        }
    }
}

impl<T: Scalar> Vectors<T> {
    fn reserve(arena: &mut Arena<'_>, plan: VectorPlan, z: Dist<T>) -> Self {
        let work = if plan.layout == ZLayout::InPlace { z } else { Dist::reserve(arena, plan.rows, plan.cols) };
        let rest_of_q = Dist::reserve(arena, plan.rows, plan.rest_of_q);
        let row_sharers = if plan.method == VectorMethod::FormQ { plan.cols.span } else { Span::None };
        let multipole =
            arena.named("multipole", |arena| MultipoleStage::reserve(arena, plan.multipole, plan.rows, row_sharers));
        Self {
            plan,
            z,
            work,
            rest_of_q,
            multipole,
            back_transform: BackTransform::reserve(arena, plan.second_stage, work),
        }
    }

    /// Copies the first `count` vectors to the caller's Z, unless they were computed there. Collective.
    pub fn store(&self, ctx: &Context, count: usize) {
        if self.plan.layout != ZLayout::InPlace {
            self.work.col_range(0..count).copy_to(ctx, self.z.col_range(0..count));
        }
    }
}
