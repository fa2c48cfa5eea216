//! hb2st: from the band to a tridiagonal matrix, by a bulge chase on the device or through the threads of all ranks.

use super::super::band::BandFactors;
use super::super::tridiagonal::Tridiagonal;
use super::on_device::DeviceChase;
use super::{ChaseReflectors, Diagonals, HostChase};
use crate::context::host_work::BandForm;
use crate::context::{Arena, Context, Target};
use crate::layout::Schedule;
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Hb2st<T> {
    on_host: HostChase<T>,
    /// The chase on the device, if it was planned. It is tried first, and the host's chase is the fallback.
    on_device: Option<DeviceChase<T>>,
}

impl<T: Scalar> Hb2st<T> {
    pub fn reserve(
        arena: &mut Arena<'_>,
        schedule: Schedule,
        chase: Target,
        kept: Option<&ChaseReflectors<T>>,
    ) -> Self {
        let on_device = (chase == Target::Devices).then(|| DeviceChase::reserve(arena, schedule, kept));
        Self { on_host: HostChase::reserve(arena, BandForm::Hermitian, schedule), on_device }
    }

    /// Reduces the band, and returns the tridiagonal matrix on every rank. Stores this rank's reflectors in `kept`.
    /// Collective.
    pub fn run(&self, ctx: &Context, blocks: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Tridiagonal {
        let by_device = self.on_device.as_ref().and_then(|chase| chase.run(ctx, blocks, kept));
        if self.on_device.is_some() && by_device.is_none() {
            ctx.before_falling_back(
                "the GPUs cannot be relied on for the bulge chase, which SLATE_EIG_CHASE=host avoids",
            );
        }
        by_device.unwrap_or_else(|| self.on_host(ctx, blocks, kept))
    }

    fn on_host(&self, ctx: &Context, blocks: BandFactors<T>, kept: Option<&ChaseReflectors<T>>) -> Tridiagonal {
        let Diagonals { main, below } = self.on_host.run(ctx, kept.map(|kept| &kept.on_host), |mut band| {
            blocks.for_each_column(ctx, |j, column| band.col_mut(j)[..column.len()].copy_from_slice(column));
        });
        if let Some(both) = kept.and_then(|kept| Some(kept.staged(kept.resident?))) {
            ctx.upload(both);
        }
        Tridiagonal::of_first_rank(ctx, main.iter().chain(&below).map(|x| x.parts().0).collect())
    }
}
