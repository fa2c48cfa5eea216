//! Multiplies by the Q of the reduction, in place: by that of the bulge chase if there was one, and then by that of the first stage.

use super::chase::{Back, Slabs};
use super::reduction::Reduced;
use super::start::Start;
use crate::algorithms::qr::Unmqr;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::Trans;
use crate::scalar::Scalar;

pub(super) struct WayBack<T> {
    through_band: Option<Back<T>>,
    unmqr: Unmqr<T>,
    /// The name of its stage.
    last_stage: &'static str,
}

impl<T: Scalar> WayBack<T> {
    /// For `z`, and for matrices that have its rows and fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, slabs: Option<Slabs>, z: Dist<T>) -> Self {
        let last_stage = if slabs.is_some() { "unmtr_he2hb" } else { "unmtr" };
        Self {
            through_band: slabs.map(|slabs| arena.named("unmtr_hb2st", |arena| Back::reserve(arena, slabs, z))),
            unmqr: arena.named(last_stage, |arena| Unmqr::reserve(arena, z.rows, z.cols, Accuracy::Normwise)),
            last_stage,
        }
    }

    /// Sets `z` to Q times itself. Collective.
    pub fn multiply(&self, ctx: &Context, q: &Reduced<T>, z: Dist<T>) {
        let matrices = [(z, Start::Given)];
        let last_stage = self.begin(ctx, q, &matrices);
        ctx.stage(self.last_stage, last_stage);
    }

    /// Sets `[z rest]` to Q, and runs `stedc` on the host meanwhile. Collective.
    pub fn form<R>(&self, ctx: &Context, q: &Reduced<T>, z: Dist<T>, rest: Dist<T>, stedc: impl FnOnce() -> R) -> R {
        let matrices = [(z, Start::Identity { first: 0 }), (rest, Start::Identity { first: z.cols.len })];
        let last_stage = self.begin(ctx, q, &matrices);
        ctx.overlapping_stages([self.last_stage, "stedc"], last_stage, stedc)
    }

    /// Takes each of some `matrices` from what it starts from through the band, if there is one, and returns the work that is left.
    /// Both are collective.
    fn begin(&self, ctx: &Context, q: &Reduced<T>, matrices: &[(Dist<T>, Start)]) -> impl FnOnce() {
        let matrices = matrices.iter().copied().filter(|(z, _)| z.cols.len > 0);
        let through_band = self.through_band.as_ref().zip(q.sweeps.as_ref());
        if let Some((back, sweeps)) = through_band {
            ctx.stage("unmtr_hb2st", || matrices.clone().for_each(|(z, start)| back.run(ctx, sweeps, z, start)));
        }
        move || {
            matrices
                .for_each(|(z, start)| self.unmtr(ctx, q, z, if through_band.is_some() { Start::Given } else { start }))
        }
    }

    fn unmtr(&self, ctx: &Context, q: &Reduced<T>, z: Dist<T>, start: Start) {
        let k = z.cols.len;
        start.set(ctx, z, 0);
        self.unmqr.run_on_parts(ctx, q.reflectors(), Trans::No, |rows| {
            let rows = q.band + rows.start..q.band + rows.end;
            z.sub(rows.clone(), start.skipped(rows.start, k)..k)
        });
    }
}
