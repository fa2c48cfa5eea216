//! The stages of the eigensolver, and the memory that they share.
//!
//! ```text
//!   A = Q T Qᴴ        hetrd, or in two stages he2hb and hb2st
//!   T = Z_T Λ Z_Tᵀ    stedc, which leaves Z_T as an operator; or for values alone stebz
//!   Z = Q Z_T         multipole for Z_T; and for Q unmtr, or in two stages unmtr_hb2st and unmtr_he2hb
//! ```

use super::plan::{Plan, VectorPlan, Way};
use super::problem::Problem;
use super::reduction::{Reduced, Reduction};
use super::tridiagonal::{Basis, Factors, bisect, stedc};
use super::way_back::WayBack;
use crate::context::{Arena, Context};
use crate::device::Map;
use crate::dist::{Balanced, Dist};
use crate::error::Result;
use crate::layout::Band;
use crate::scalar::{Scalar, real};

pub(super) struct Workspace<T: Scalar> {
    a: Balanced<T>,
    q: Reduced<T>,
    reduction: Reduction<T>,
    vectors: Option<Vectors<T>>,
}

struct Vectors<T: Scalar> {
    plan: VectorPlan,
    z: Dist<T>,
    /// Z itself, if its layout suits.
    work: Dist<T>,
    /// The columns of a formed Q that Z has no room for.
    rest: Dist<T>,
    basis: Basis<T>,
    way_back: WayBack<T>,
}

impl<T: Scalar> Workspace<T> {
    /// The wanted eigenvalues of `factor` times the matrix, in which no size under `floor` matters. Collective.
    pub fn solve(&self, ctx: &Context, problem: &Problem<T>, factor: f64, floor: f64) -> Result<Vec<f64>> {
        ctx.stage("scale", || self.load(ctx, factor));
        let spare = self.vectors.as_ref().filter(|_| problem.wants_all()).map(|vectors| vectors.work);
        let t = self.reduction.run(ctx, &self.q, spare);
        let wanted = problem.wanted(&t, factor);
        let with_vectors = wanted.start..wanted.end.min(wanted.start + problem.most_vectors());

        let mut values = Vec::new();
        if let Some(vectors) = self.vectors.as_ref().filter(|_| !with_vectors.is_empty()) {
            let tree = vectors.plan.basis.shape.tree;
            let find_factors = || stedc::<T::Real>(ctx, tree, &t, floor, with_vectors.clone());
            values = vectors.compute(ctx, &self.q, with_vectors.len(), find_factors)?;
        }
        if with_vectors.end < wanted.end {
            let least = values.last().copied().unwrap_or(f64::NEG_INFINITY);
            let rest = ctx.stage("stebz", || bisect::<T>(ctx, &t, with_vectors.end..wanted.end));
            values.extend(rest.into_iter().map(|value| value.max(least)));
        }
        Ok(values)
    }

    fn load(&self, ctx: &Context, factor: f64) {
        let a = self.a.load(ctx, Band::LOWER);
        a.map(ctx, Band::DIAGONAL, Map::RealPart);
        a.scale(ctx, Band::LOWER, real(factor));
    }

    pub fn reserve(arena: &mut Arena<'_>, problem: &Problem<T>, plan: &Plan) -> Self {
        // What outlives a stage comes first.
        let a = Balanced::reserve(arena, problem.a);
        let q = Reduced::reserve(arena, plan, a.dist);
        let vectors = plan.vectors.zip(problem.z).map(|(vector_plan, z)| Vectors::reserve(arena, vector_plan, z));
        Self { a, reduction: Reduction::reserve(arena, plan, &q), q, vectors }
    }
}

impl<T: Scalar> Vectors<T> {
    /// Sets a column of Z for each of the `k` values that `stedc` finds, and returns those. Collective.
    fn compute(
        &self,
        ctx: &Context,
        q: &Reduced<T>,
        k: usize,
        stedc: impl FnOnce() -> Result<Factors>,
    ) -> Result<Vec<f64>> {
        let work = self.work.col_range(0..k);
        let way = self.plan.way_for(k);
        let factors = match way {
            Way::Columns => ctx.stage("stedc", stedc)?,
            Way::Rows => self.way_back.form(ctx, q, work, self.rest, stedc)?,
        };
        let values = factors.values.clone();
        match way {
            Way::Columns => {
                ctx.stage("multipole", || self.basis.write_columns(ctx, factors, work));
                self.way_back.multiply(ctx, q, work);
            }
            Way::Rows => ctx.stage("multipole", || self.basis.multiply_rows(ctx, factors, work, self.rest)),
        }
        if !self.plan.in_place {
            work.copy_to(ctx, self.z.col_range(0..k));
        }
        Ok(values)
    }

    fn reserve(arena: &mut Arena<'_>, plan: VectorPlan, z: Dist<T>) -> Self {
        let work = if plan.in_place { z } else { Dist::reserve(arena, plan.rows, plan.cols) };
        let rest = Dist::reserve(arena, plan.rows, plan.rest);
        let basis = arena.named("multipole", |arena| Basis::reserve(arena, plan.basis, plan.rows));
        Self { plan, z, work, rest, basis, way_back: WayBack::reserve(arena, plan.slabs, work) }
    }
}
