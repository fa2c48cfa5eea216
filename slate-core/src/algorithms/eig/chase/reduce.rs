//! hb2st: from the band to a tridiagonal matrix, by a bulge chase on the device or through the threads of all ranks.

use super::super::band::BandFactors;
use super::super::tridiagonal::Tridiagonal;
use super::ChaseReflectors;
use super::on_device::DeviceChase;
use crate::context::host_work::{BandForm, BulgeChase};
use crate::context::{Arena, Context, Target};
use crate::layout::{HostBlock, Schedule};
use crate::scalar::Scalar;

const FORM: BandForm = BandForm::Hermitian;

pub(in crate::algorithms::eig) struct Hb2st<T> {
    schedule: Schedule,
    band: HostBlock<T>,
    carried: HostBlock<T>,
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
        let Schedule { n, b, .. } = schedule;
        let on_device = (chase == Target::Devices).then(|| DeviceChase::reserve(arena, schedule, kept));
        Self {
            schedule,
            band: arena.host(FORM.stored_rows(T::PRECISION, b), n + b),
            carried: arena.host(b, n),
            on_device,
        }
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
        let Self { schedule, band, carried, .. } = *self;
        let diagonal = FORM.diagonal_row(T::PRECISION, schedule.b);
        ctx.borrow(band, |band| band.into_slice().fill(T::zero()));
        ctx.borrow(band, |mut band| {
            blocks
                .for_each_column(ctx, |j, column| band.col_mut(j)[diagonal..][..column.len()].copy_from_slice(column));
        });

        ctx.chase_bulges(BulgeChase { form: FORM, schedule, band, carried, kept: kept.map(|kept| &kept.on_host) });
        if let Some(both) = kept.and_then(|kept| Some(kept.staged(kept.resident?))) {
            ctx.upload(both);
        }

        let entries = ctx.borrow(band, |band| {
            let places = (0..schedule.n).map(|j| (0, j)).chain((0..schedule.sweeps()).map(|j| (1, j)));
            places.map(|(below, j)| band[(diagonal + below, j)].parts().0).collect()
        });
        Tridiagonal::of_first_rank(ctx, entries)
    }
}
