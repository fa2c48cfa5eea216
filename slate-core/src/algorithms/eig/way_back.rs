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
}

impl<T: Scalar> WayBack<T> {
    /// For `z`, and for matrices that have its rows and fewer columns.
    pub fn reserve(arena: &mut Arena<'_>, slabs: Option<Slabs>, z: Dist<T>) -> Self {
        let last_stage = if slabs.is_some() { "unmtr_he2hb" } else { "unmtr" };
        Self {
            through_band: slabs.map(|slabs| arena.named("unmtr_hb2st", |arena| Back::reserve(arena, slabs, z))),
            unmqr: arena.named(last_stage, |arena| Unmqr::reserve(arena, z.rows, z.cols, Accuracy::Normwise)),
        }
    }

    /// Sets each of some `matrices` to Q times what it starts from. Collective.
    pub fn run(&self, ctx: &Context, q: &Reduced<T>, matrices: &[(Dist<T>, Start)]) {
        let matrices = || matrices.iter().copied().filter(|(z, _)| z.cols.len > 0);
        match self.through_band.as_ref().zip(q.sweeps.as_ref()) {
            None => ctx.stage("unmtr", || matrices().for_each(|(z, start)| self.unmtr(ctx, q, z, start))),
            Some((back, sweeps)) => {
                ctx.stage("unmtr_hb2st", || matrices().for_each(|(z, start)| back.run(ctx, sweeps, z, start)));
                ctx.stage("unmtr_he2hb", || matrices().for_each(|(z, _)| self.unmtr(ctx, q, z, Start::Given)));
            }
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
