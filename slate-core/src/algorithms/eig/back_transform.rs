//! The back-transformation: multiplies a matrix in place by the Q of the reduction.
//!
//! After two stages `Q = Q₁ Q₂`, where Q₁ comes from he2hb and Q₂ from the bulge chase. So Q₂ is applied first. After
//! one stage, Q₁ comes from hetrd and there is no Q₂.

use super::chase::{ChaseReflectors, Slabs, UnmtrHb2st};
use super::plan::Plan;
use super::start::Start;
use crate::algorithms::qr::{Reflectors, Unmqr};
use crate::context::{Arena, Context, Staged, Stages};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::Trans;
use crate::scalar::Scalar;

/// The Householder reflectors whose product is Q.
pub(super) struct ImplicitQ<T> {
    /// The matrix that was reduced. The reflectors of Q₁ have overwritten its lower triangle.
    a: Dist<T>,
    /// The scalar factors of the reflectors of Q₁.
    pub taus: Staged<T>,
    /// The subdiagonal on which the reflectors of Q₁ start: the bandwidth, or 1 after one stage.
    band: usize,
    /// The reflectors of Q₂. They are kept only if there are two stages and vectors are wanted.
    pub second_stage: Option<ChaseReflectors<T>>,
}

impl<T: Scalar> ImplicitQ<T> {
    pub fn reserve(arena: &mut Arena<'_>, plan: &Plan, a: Dist<T>) -> Self {
        let has_band = plan.stages == Stages::Two;
        let second_stage =
            (has_band && plan.vectors.is_some()).then(|| ChaseReflectors::reserve(arena, plan.schedule, plan.chase));
        Self { a, taus: arena.staged(1, a.rows.len), band: if has_band { plan.schedule.b } else { 1 }, second_stage }
    }

    /// The reflectors of Q₁. They act on the rows from `band` on.
    fn first_stage(&self) -> Reflectors<T> {
        let n = self.a.rows.len;
        Reflectors::new(self.a.sub(self.band.min(n)..n, 0..(n - 1) / self.band * self.band), self.taus.device)
    }
}

/// What Q multiplies. The product overwrites the matrices that are named here.
#[derive(Clone, Copy)]
pub(super) enum Multiplicand<T> {
    Matrix(Dist<T>),
    /// The identity, so that Q itself is formed. Its first columns go to `left`, and the others to `right`.
    Identity {
        left: Dist<T>,
        right: Dist<T>,
    },
}

impl<T> Multiplicand<T> {
    /// The matrices that have any columns, each with the value that it starts from.
    fn parts(self) -> impl Iterator<Item = (Dist<T>, Start)> {
        let parts = match self {
            Self::Matrix(z) => vec![(z, Start::Given)],
            Self::Identity { left, right } => {
                let first = left.cols.len;
                vec![(left, Start::Identity { first: 0 }), (right, Start::Identity { first })]
            }
        };
        parts.into_iter().filter(|(z, _)| z.cols.len > 0)
    }
}

pub(super) struct BackTransform<T> {
    /// `None` after one stage.
    unmtr_hb2st: Option<UnmtrHb2st<T>>,
    unmqr: Unmqr<T>,
    /// The name of the stage that applies Q₁.
    pub q1_stage: &'static str,
}

impl<T: Scalar> BackTransform<T> {
    /// Reserves the buffers for `z`. They also suit matrices that have the rows of `z` and fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, slabs: Option<Slabs>, z: Dist<T>) -> Self {
        let q1_stage = if slabs.is_some() { "unmtr_he2hb" } else { "unmtr" };
        Self {
            unmtr_hb2st: slabs.map(|slabs| arena.named("unmtr_hb2st", |arena| UnmtrHb2st::reserve(arena, slabs, z))),
            unmqr: arena.named(q1_stage, |arena| Unmqr::reserve(arena, z.rows, z.cols, Accuracy::Normwise)),
            q1_stage,
        }
    }

    /// Multiplies the multiplicand by Q₂. Collective.
    pub fn apply_q2(&self, ctx: &Context, q: &ImplicitQ<T>, multiplicand: Multiplicand<T>) {
        let (stage, reflectors) = self.unmtr_hb2st.as_ref().zip(q.second_stage.as_ref()).expect("there are two stages");
        multiplicand.parts().for_each(|(z, start)| stage.run(ctx, reflectors, z, start));
    }

    /// Multiplies the multiplicand by Q₁. If there is a Q₂, it must have been applied already. Collective.
    pub fn apply_q1(&self, ctx: &Context, q: &ImplicitQ<T>, multiplicand: Multiplicand<T>) {
        for (z, start) in multiplicand.parts() {
            // After Q₂, the matrix is no longer the identity.
            let start = if q.second_stage.is_some() { Start::Given } else { start };
            let count = z.cols.len;
            start.set(ctx, z, 0);
            self.unmqr.run_on_parts(ctx, q.first_stage(), Trans::No, |rows| {
                let rows = q.band + rows.start..q.band + rows.end;
                z.sub(rows.clone(), start.skipped(rows.start, count)..count)
            });
        }
    }
}
