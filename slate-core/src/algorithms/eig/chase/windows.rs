//! How Z is laid out for the back-transformation through the band, and which reflectors meet which of its rows when.
//!
//! A *window* owns a fixed range of the chase's steps, which act on h rows. Batches of g sweeps are applied from the
//! last to the first, so each window slides up Z by g rows with every batch:
//!
//! ```text
//!   Z ──▶ window 0    takes g new rows at its top, applies its steps, and passes its last g rows down
//!         window 1    takes those rows, applies its steps, and passes its last g rows down
//!         ...
//! ```
//!
//! No row moves upwards, so a window never waits for the one below it. After the last batch, window w holds the rows
//! `w h + 1` to `(w + 1) h` of the result. The process rows take the windows in turn, and a rank needs only the
//! reflectors of its own windows. With a single process row there is one window, which holds all rows from the start.

use std::ops::Range;

use crate::comm::Arrangement;
use crate::device::Sizing;
use crate::layout::{Axis, Place, Schedule, Span, intersect};
use crate::scalar::Precision;
use crate::tuning::Tuning;
use crate::tuning::algorithms::COLUMNS_FOR_DOUBLE_BATCH;

/// The number of rounds by which a window follows the one above it. Rows travel during the round in between.
pub(super) const LAG: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Windows {
    pub schedule: Schedule,
    /// The grid that the windows are on. `None` for a single window, which is on the caller's grid.
    pub grid: Option<Arrangement>,
    /// The distribution of the result's rows. Block w is where window w ends up, and block 0 also has row 0.
    pub rows: Axis,
    pub cols: Axis,
    /// The number of sweeps in a batch.
    pub batch: usize,
}

/// What a window does in one round: some steps of a batch of sweeps.
pub(super) struct Work {
    pub sweeps: Range<usize>,
    pub steps: Range<usize>,
}

impl Windows {
    /// One window, in which each rank has whole columns out of `count`.
    pub fn single(place: Place, tuning: Tuning, schedule: Schedule, count: usize) -> Self {
        let is_wide = count / place.count(Span::All) >= COLUMNS_FOR_DOUBLE_BATCH * tuning.batch_sweeps;
        let batch = (if is_wide { 2 } else { 1 } * tuning.batch_sweeps).min(schedule.n).max(1);
        Self { schedule, grid: None, rows: Axis::whole(schedule.n), cols: place.cyclic(Span::All, count, 1), batch }
    }

    /// Up to `each` windows for each of the process rows of `grid`, which has several. This rank is at `seat`.
    pub fn on_grid(
        grid: Arrangement,
        seat: usize,
        each: usize,
        tuning: Tuning,
        schedule: Schedule,
        count: usize,
    ) -> Self {
        let place = grid.place_of(seat);
        let height = schedule.sweeps().div_ceil(each * grid.p).max(1).next_multiple_of(schedule.b);
        Self {
            schedule,
            grid: Some(grid),
            rows: Axis { first: height + 1, ..place.cyclic(Span::Rows, schedule.n, height) },
            cols: place.cyclic(Span::Cols, count, 1),
            batch: tuning.batch_sweeps.min(schedule.n).max(1),
        }
    }

    /// Whether there are windows that slide, as opposed to a single one.
    pub fn slide(&self) -> bool {
        self.grid.is_some()
    }

    /// h, the number of rows in which the reflectors of a window start, for any one sweep.
    pub fn height(&self) -> usize {
        self.rows.block.next_multiple_of(self.schedule.b)
    }

    /// The windows of a process row.
    pub fn of(&self, owner: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (owner..self.rows.blocks()).step_by(self.rows.procs)
    }

    /// The position of a window among those of its process row.
    pub fn index_in_row(&self, window: usize) -> usize {
        window / self.rows.procs
    }

    fn batches(&self) -> usize {
        self.schedule.sweeps().div_ceil(self.batch)
    }

    /// The number of rounds. In a round, each window applies one batch.
    pub fn rounds(&self) -> usize {
        self.batches() + LAG * self.rows.blocks().saturating_sub(1)
    }

    /// What a window does in a `round`, if anything.
    pub(super) fn work(&self, round: usize, window: usize) -> Option<Work> {
        let first = self.batches().checked_sub(round.checked_sub(LAG * window)? + 1)? * self.batch;
        let own = self.height() / self.schedule.b;
        let steps = intersect(&(0..self.schedule.steps(first)), &(window * own..(window + 1) * own));
        (!steps.is_empty()).then_some(Work { sweeps: first..self.schedule.sweeps().min(first + self.batch), steps })
    }

    /// The rows that enter a window at its top before it does some `work`.
    pub(super) fn new_rows(&self, work: &Work) -> Range<usize> {
        let top = work.sweeps.start + 1 + work.steps.start * self.schedule.b;
        top..self.schedule.n.min(top + self.batch)
    }

    /// The elements that the fullest rank needs beyond its part of Z. They are the device's scratch, and two rounds of
    /// reflectors. A sliding window also has two batches and a band of rows more in its ring, and four in its buffers.
    pub fn workspace_len(&self, device: &dyn Sizing, precision: Precision) -> usize {
        let shape @ (rows, cols) = (self.rows.longest(), self.cols.longest());
        let scratch = device.sweeps_scratch(precision, shape, self.schedule.b, self.batch) / precision.size();
        let passed_rows = if self.slide() { self.of(0).count() * (6 * self.batch + self.schedule.b) } else { 0 };
        scratch + 2 * rows * self.batch + passed_rows * cols
    }

    /// How many times the average rank's work the busiest rank has.
    pub fn imbalance(&self) -> f64 {
        self.row_imbalance() * self.cols.imbalance()
    }

    /// How many times the average process row's work the first one has. The upper windows meet more reflectors.
    pub fn row_imbalance(&self) -> f64 {
        1.0 + ((self.rows.procs - 1) * self.rows.block) as f64 / self.rows.len as f64
    }

    /// The factor by which the rounds outnumber the batches, because the pipeline must fill and drain.
    pub fn delay(&self) -> f64 {
        self.rounds().max(1) as f64 / self.batches().max(1) as f64
    }

    /// The rows that the average process row takes into its windows. If Z starts as the identity, the rows are zero in
    /// the columns before their batch, and only the rest counts.
    pub fn rows_taken(&self, is_identity: bool) -> f64 {
        let n = self.rows.len as f64;
        let below = |window: usize| n - (window * self.rows.block) as f64;
        let taken =
            |window: usize| if is_identity { below(window) - below(window).powi(2) / (2.0 * n) } else { below(window) };
        let first = usize::from(is_identity || !self.slide());
        (first..self.rows.blocks()).map(taken).sum::<f64>() / self.rows.procs as f64
    }
}
