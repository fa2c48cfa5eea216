//! The stages of the eigensolver. [`VectorMethod`] decides whether Q is applied before or after Z_T.
//!
//! ```text
//!   A = Q T Qᴴ        hetrd; or in two stages he2hb and hb2st, and then Q = Q₁ Q₂
//!   T = Z_T Λ Z_Tᵀ    stedc, which leaves Z_T as an operator; or stebz, for values without vectors
//!   Z = Q Z_T         multipole applies Z_T; unmtr applies Q, or in two stages unmtr_hb2st and unmtr_he2hb
//! ```

use super::back_transform::Multiplicand;
use super::plan::VectorMethod;
use super::problem::Problem;
use super::tridiagonal::{bisect, stedc};
use super::workspace::{Reduction, Workspace};
use crate::context::Context;
use crate::device::Map;
use crate::error::Result;
use crate::layout::Band;
use crate::scalar::{Scalar, real};

/// The size at which a matrix is solved.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    /// The power of two by which the matrix is multiplied first.
    pub factor: f64,
    /// The smallest magnitude that matters in the scaled matrix. It is infinite unless the matrix is graded.
    pub floor: f64,
}

/// Returns the wanted eigenvalues of the scaled matrix, and writes their vectors to Z, if there is one. Collective.
pub(super) fn run_stages<T: Scalar>(
    ctx: &Context,
    problem: &Problem<T>,
    scaling: Scaling,
    Workspace { a, q, reduction, vectors }: &Workspace<T>,
) -> Result<Vec<f64>> {
    // Scale A. If its blocks would leave ranks idle, `load` first copies it to smaller ones.
    ctx.stage("scale", || {
        let a = a.load(ctx, Band::LOWER);
        a.map(ctx, Band::DIAGONAL, Map::RealPart);
        a.scale(ctx, Band::LOWER, real(scaling.factor));
    });

    // A = Q T Qᴴ. Every rank gets the real tridiagonal T, and Q is left as reflectors.
    let t = match reduction {
        Reduction::OneStage(hetrd) => ctx.stage("hetrd", || hetrd.run(ctx, a.dist, q.taus)),
        Reduction::TwoStages { band, he2hb, hb2st } => {
            ctx.stage("he2hb", || he2hb.run(ctx, *band, q.taus.device));
            ctx.stage("hb2st", || hb2st.run(ctx, *band, q.second_stage.as_ref()))
        }
    };

    // An interval may hold more eigenvalues than Z has columns. Then only the lowest ones get vectors.
    let wanted = problem.wanted(&t, scaling.factor);
    let with_vectors = wanted.start..wanted.end.min(wanted.start + problem.most_vectors());
    let mut values = Vec::new();

    // T = Z_T Λ Z_Tᵀ, and Z = Q Z_T.
    if let Some(vectors) = vectors.as_ref().filter(|_| !with_vectors.is_empty()) {
        let count = with_vectors.len();
        let z = vectors.work.col_range(0..count);
        let back = &vectors.back_transform;
        let solve_t =
            || stedc::<T::Real>(ctx, vectors.plan.multipole.shape.tree, &t, scaling.floor, with_vectors.clone());
        match vectors.plan.method_for(count) {
            VectorMethod::ApplyQ => {
                let z_t = ctx.stage("stedc", solve_t)?;
                values.clone_from(&z_t.values);
                ctx.stage("multipole", || vectors.multipole.write_columns(ctx, z_t, z));
                if q.second_stage.is_some() {
                    ctx.stage("unmtr_hb2st", || back.apply_q2(ctx, q, Multiplicand::Matrix(z)));
                }
                ctx.stage(back.q1_stage, || back.apply_q1(ctx, q, Multiplicand::Matrix(z)));
            }
            VectorMethod::FormQ => {
                let identity = Multiplicand::Identity { left: z, right: vectors.rest_of_q };
                if q.second_stage.is_some() {
                    ctx.stage("unmtr_hb2st", || back.apply_q2(ctx, q, identity));
                }
                // A GPU goes on forming Q while the host solves T.
                let z_t =
                    ctx.overlapping_stages([back.q1_stage, "stedc"], || back.apply_q1(ctx, q, identity), solve_t)?;
                values.clone_from(&z_t.values);
                ctx.stage("multipole", || vectors.multipole.multiply_rows(ctx, z_t, z, vectors.rest_of_q));
            }
        }
        vectors.store(ctx, count);
    }

    // The eigenvalues without vectors come from bisection. They must not fall below those that stedc has found.
    if with_vectors.end < wanted.end {
        let least = values.last().copied().unwrap_or(f64::NEG_INFINITY);
        let rest = ctx.stage("stebz", || bisect::<T>(ctx, &t, with_vectors.end..wanted.end));
        values.extend(rest.into_iter().map(|value| value.max(least)));
    }
    Ok(values)
}
