//! hb2st: from the band to a tridiagonal matrix, by the host's bulge chase.

use super::super::band::BandFactors;
use super::super::tridiagonal::Tridiagonal;
use crate::context::host_work::{BulgeChase, SweepReflectors, band_column, stored_rows};
use crate::context::{Arena, Context};
use crate::layout::{Block, Schedule, Span};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Hb2st<T> {
    schedule: Schedule,
    band: Block<T>,
    carried: Block<T>,
}

impl<T: Scalar> Hb2st<T> {
    pub fn reserve(arena: &mut Arena<'_>, schedule: Schedule) -> Self {
        let Schedule { n, b, .. } = schedule;
        Self { schedule, band: arena.host(stored_rows::<T>(b), n + b), carried: arena.host(b, n) }
    }

    /// About how many elements cross the borders between all ranks.
    pub fn traffic(schedule: &Schedule) -> f64 {
        schedule.traffic(stored_rows::<T>(schedule.b))
    }

    /// Gives every rank the tridiagonal matrix, and keeps this rank's reflectors in `kept`. Collective.
    pub fn run(&self, ctx: &Context, blocks: BandFactors<T>, kept: Option<&SweepReflectors<T>>) -> Tridiagonal {
        let Self { schedule, band, carried } = *self;
        ctx.borrow(band, |band| band.into_slice().fill(T::zero()));
        ctx.borrow(band, |mut band| {
            blocks.for_each_column(ctx, |j, column| band_column(&mut band, j)[..column.len()].copy_from_slice(column));
        });

        ctx.chase_bulges(BulgeChase { schedule, band, carried, kept });

        let entries = ctx.borrow(band, |mut band| {
            let places = (0..schedule.n).map(|j| (0, j)).chain((0..schedule.sweeps()).map(|j| (1, j)));
            places.map(|(below, j)| band_column(&mut band, j)[below].parts().0).collect()
        });
        Tridiagonal::of_first_rank(ctx, entries)
    }
}

impl<T> SweepReflectors<T> {
    /// They stay on the host.
    pub fn reserve(arena: &mut Arena<'_>, schedule: Schedule) -> Self {
        let rank = arena.place.index(Span::All);
        let mut starts = vec![0];
        (0..schedule.sweeps()).for_each(|sweep| starts.push(starts[sweep] + schedule.steps_of(sweep, rank).len()));
        Self { all: arena.host(schedule.b, starts[schedule.sweeps()]), starts }
    }
}
