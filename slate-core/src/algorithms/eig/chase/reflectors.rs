//! The storage for a rank's share of the bulge chase's reflectors.

use std::ops::Range;

use super::Schedule;
use crate::context::host_work::SweepReflectors;
use crate::context::{Arena, Context, Staged, Target};
use crate::layout::{Block, Span};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct ChaseReflectors<T> {
    /// The reflectors in host memory, from where the ranks exchange them. If `resident` is in use, these pages are
    /// never touched unless the chase falls back to the host.
    pub on_host: SweepReflectors<T>,
    /// The reflectors in device memory, present when a single rank runs the chase on its device. The
    /// back-transformation then reads only this copy.
    pub resident: Option<Block<T>>,
}

impl<T: Scalar> ChaseReflectors<T> {
    pub fn reserve(arena: &mut Arena<'_>, schedule: Schedule, chase: Target) -> Self {
        let rank = arena.seat;
        let mut starts = vec![0];
        (0..schedule.sweeps()).for_each(|sweep| starts.push(starts[sweep] + schedule.steps_of(sweep, rank).len()));
        let count = starts[schedule.sweeps()];
        let is_resident = chase == Target::Devices && arena.place.count(Span::All) == 1;
        Self {
            on_host: SweepReflectors { all: arena.host(schedule.b, count), starts },
            resident: is_resident.then(|| arena.block(schedule.b, count)),
        }
    }

    /// Pairs the host's reflectors with their copy in `device`, for an upload or a download.
    pub(super) fn staged(&self, device: Block<T>) -> Staged<T> {
        Staged { device, host: self.on_host.all }
    }

    /// Copies the given `sweeps` from `resident` to `batch`, one sweep to a column.
    pub(super) fn arrange(&self, ctx: &Context, resident: Block<T>, sweeps: Range<usize>, batch: Block<T>) {
        let b = resident.rows();
        let columns = Vec::from_iter(sweeps.map(|sweep| self.on_host.columns_of(sweep)));
        let mut done = 0;
        for alike in columns.chunk_by(|x, y| x.len() == y.len()) {
            let from = resident.carve(alike[0].start * b, alike[0].len() * b, alike.len());
            ctx.assign(from, batch.sub(0..from.rows(), done..done + alike.len()));
            done += alike.len();
        }
    }
}
