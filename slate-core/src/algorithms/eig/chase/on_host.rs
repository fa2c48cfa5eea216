//! The bulge chase through the threads of all ranks, for the eigensolver and for the SVD.

use crate::context::host_work::{BandForm, BulgeChase, HostMatrix, SweepReflectors};
use crate::context::{Arena, Context};
use crate::layout::{HostBlock, Schedule};
use crate::scalar::Scalar;

pub(in crate::algorithms) struct HostChase<T> {
    form: BandForm,
    schedule: Schedule,
    band: HostBlock<T>,
    carried: HostBlock<T>,
}

/// What the chase leaves of a band. Only the first rank's elements are up to date.
pub(in crate::algorithms) struct Diagonals<T> {
    pub main: Vec<T>,
    pub below: Vec<T>,
}

impl<T: Scalar> HostChase<T> {
    pub fn reserve(arena: &mut Arena<'_>, form: BandForm, schedule: Schedule) -> Self {
        let Schedule { n, b, .. } = schedule;
        Self { form, schedule, band: arena.host(form.stored_rows(T::PRECISION, b), n + b), carried: arena.host(b, n) }
    }

    /// Reduces a lower band to one subdiagonal, and stores this rank's reflectors in `kept`. `load` must write the band
    /// into an array of zeros, in which column j starts with the diagonal element j. Collective.
    pub fn run(
        &self,
        ctx: &Context,
        kept: Option<&SweepReflectors<T>>,
        load: impl FnOnce(HostMatrix<'_, T>),
    ) -> Diagonals<T> {
        let Self { form, schedule: schedule @ Schedule { n, b, .. }, band, carried } = *self;
        let diagonal = form.diagonal_row(T::PRECISION, b);
        ctx.borrow(band, |band| band.into_slice().fill(T::zero()));
        ctx.borrow(band, |mut band| load(band.sub(diagonal..band.rows(), 0..n)));
        ctx.chase_bulges(BulgeChase { form, schedule, band, carried, kept });
        ctx.borrow(band, |band| Diagonals {
            main: (0..n).map(|j| band[(diagonal, j)]).collect(),
            below: (0..schedule.sweeps()).map(|j| band[(diagonal + 1, j)]).collect(),
        })
    }
}
