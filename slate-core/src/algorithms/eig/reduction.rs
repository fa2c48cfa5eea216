//! `A = Q T Qᴴ` for a real tridiagonal T, in one stage or two.

use super::band::{BandFactors, He2hb};
use super::chase::{ChaseReflectors, Hb2st};
use super::direct::Hetrd;
use super::plan::Plan;
use super::tridiagonal::Tridiagonal;
use crate::algorithms::qr::Reflectors;
use crate::context::{Arena, Context, Staged, Stages};
use crate::dist::Dist;
use crate::scalar::Scalar;

/// The matrix, and afterwards its Q.
pub(super) struct Reduced<T> {
    /// The reflectors of the first stage take the place of its lower triangle.
    a: Dist<T>,
    taus: Staged<T>,
    /// The subdiagonal at which they start.
    pub band: usize,
    /// Those of the second stage, if there is one and vectors are wanted.
    pub sweeps: Option<ChaseReflectors<T>>,
}

impl<T: Scalar> Reduced<T> {
    pub fn reserve(arena: &mut Arena<'_>, plan: &Plan, a: Dist<T>) -> Self {
        let has_band = plan.stages == Stages::Two;
        let sweeps =
            (has_band && plan.vectors.is_some()).then(|| ChaseReflectors::reserve(arena, plan.schedule, plan.chase));
        Self { a, taus: arena.staged(1, a.rows.len), band: if has_band { plan.schedule.b } else { 1 }, sweeps }
    }

    /// Those of the first stage. They act on the rows from `band` on.
    pub fn reflectors(&self) -> Reflectors<T> {
        let n = self.a.rows.len;
        Reflectors::new(self.a.sub(self.band.min(n)..n, 0..(n - 1) / self.band * self.band), self.taus.device)
    }
}

pub(super) enum Reduction<T> {
    Direct(Hetrd<T>),
    Banded { band: BandFactors<T>, he2hb: Box<He2hb<T>>, hb2st: Hb2st<T> },
}

impl<T: Scalar> Reduction<T> {
    pub fn reserve(arena: &mut Arena<'_>, plan: &Plan, Reduced { a, sweeps, .. }: &Reduced<T>) -> Self {
        let a = *a;
        let b = plan.schedule.b;
        arena.stage(|arena| match plan.stages {
            Stages::One => Self::Direct(arena.named("hetrd", |arena| Hetrd::reserve(arena, a))),
            Stages::Two => Self::Banded {
                band: BandFactors::reserve(arena, a.rows.len, b),
                he2hb: Box::new(arena.named("he2hb", |arena| He2hb::reserve(arena, b, a))),
                hb2st: arena.named("hb2st", |arena| Hb2st::reserve(arena, plan.schedule, plan.chase, sweeps.as_ref())),
            },
        })
    }

    /// Gives every rank T, and leaves Q in the matrix's place. It may use a `spare` matrix as [he2hb](He2hb::run) does. Collective.
    pub fn run(
        &self,
        ctx: &Context,
        Reduced { a, taus, sweeps, .. }: &Reduced<T>,
        spare: Option<Dist<T>>,
    ) -> Tridiagonal {
        match self {
            Self::Direct(hetrd) => ctx.stage("hetrd", || hetrd.run(ctx, *a, *taus)),
            Self::Banded { band, he2hb, hb2st } => {
                ctx.stage("he2hb", || he2hb.run(ctx, *a, *band, taus.device, spare));
                ctx.stage("hb2st", || hb2st.run(ctx, *band, sweeps.as_ref()))
            }
        }
    }
}
