//! The second stage, from a band to a tridiagonal matrix, and the way back.

mod back;
mod link;
mod reduce;
mod schedule;
mod slabs;
mod stream;
#[cfg(test)]
mod tests;

pub(super) use back::{Back, Striped};
pub(super) use reduce::Chase;
pub(super) use schedule::Schedule;
pub(super) use slabs::Slabs;

use std::ops::Range;

use crate::context::Arena;
use crate::layout::{Block, Span};

/// The reflectors that this rank made: one a column, sweep after sweep. They stay on the host.
pub(super) struct Reflectors<T> {
    all: Block<T>,
    /// Where each sweep starts, and where the last ends.
    starts: Vec<usize>,
}

impl<T> Reflectors<T> {
    pub fn take(arena: &mut Arena<'_>, schedule: Schedule) -> Self {
        let (rank, mut starts) = (arena.place.index(Span::All), vec![0]);
        (0..schedule.sweeps()).for_each(|sweep| starts.push(starts[sweep] + schedule.steps_of(sweep, rank).len()));
        Self { all: arena.host(schedule.b, starts[schedule.sweeps()]), starts }
    }

    fn of(&self, sweeps: Range<usize>) -> Block<T> {
        self.all.col_range(self.starts[sweeps.start]..self.starts[sweeps.end])
    }
}
