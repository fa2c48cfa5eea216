//! How Z is laid out for the back-transformation through the band, and which reflectors meet which of its rows when.
//!
//! With one slab, each rank has whole columns and needs every reflector. With more, the process rows take slabs of
//! rows in turn, and a rank needs only the reflectors that start in its own. Those reach into a *halo*: the first rows
//! of the next slab.
//!
//! ```text
//!   slab s      | top half    |   At step t, slab s applies batch t - s. It does its top half, and lends the halo to
//!               | bottom half |   the slab above. It then does its bottom half with the halo of the slab below, which
//!   slab s + 1  | halo ...    |   is one batch behind, and returns that.
//! ```

use std::ops::Range;

use crate::context::{Arena, Machine};
use crate::layout::{Axis, Place, Schedule, Span, intersect};
use crate::scalar::Precision;
use crate::tuning::Tuning;
use crate::tuning::algorithms::COLUMNS_FOR_DOUBLE_BATCH;
use crate::tuning::model::{GPU_SWEEP_FRACTION, HOST_SWEEP_FRACTION};

#[derive(Clone, Copy, Debug)]
pub(in crate::algorithms::eig) struct Slabs {
    pub schedule: Schedule,
    /// A block is a slab.
    pub rows: Axis,
    pub cols: Axis,
    /// Sweeps in a batch.
    pub batch: usize,
}

/// How many slabs there are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    One,
    /// So many for each process row. The upper rows of Z meet fewer reflectors: more slabs even that out, but have more halos.
    Each(usize),
}

/// Some sweeps, and some of the reflectors of each.
pub(super) struct SlabWork {
    pub sweeps: Range<usize>,
    pub steps: Range<usize>,
}

/// A half of a slab.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    Top,
    Bottom,
}

impl Slabs {
    /// The layout for `k` vectors that takes the least time.
    pub fn choose(
        &Arena { place, tuning, machine, .. }: &Arena<'_>,
        precision: Precision,
        schedule: Schedule,
        k: usize,
    ) -> Self {
        let flops = 2.0 * (precision.components() as f64 * schedule.n as f64).powi(2) * k as f64
            / place.count(Span::All) as f64;
        let seconds =
            |slabs: &Self| flops / slabs.rate(machine) + slabs.received() * precision.size() as f64 / machine.network;
        let all = [Cut::One, Cut::Each(2), Cut::Each(4)].map(|cut| Self::new(place, tuning, schedule, k, cut));
        all.into_iter().min_by(|x, y| seconds(x).total_cmp(&seconds(y))).expect("there are three")
    }

    /// The flops that the average rank does in a second, while it keeps step with the busiest.
    pub fn rate(&self, machine: Machine) -> f64 {
        machine.flops * if machine.is_on_host() { HOST_SWEEP_FRACTION } else { GPU_SWEEP_FRACTION } / self.imbalance()
    }

    /// How many times the average rank's reflectors the busiest one meets.
    pub fn imbalance(&self) -> f64 {
        1.0 + ((self.rows.procs - 1) * self.rows.block) as f64 / self.rows.len as f64
    }

    pub(super) fn new(place: Place, tuning: Tuning, schedule: Schedule, k: usize, cut: Cut) -> Self {
        let n = schedule.n;
        let is_wide = cut == Cut::One && k / place.count(Span::All) >= COLUMNS_FOR_DOUBLE_BATCH * tuning.batch_sweeps;
        let batch = (if is_wide { 2 } else { 1 } * tuning.batch_sweeps).min(schedule.n).max(1);
        let (rows, span) = match cut {
            Cut::Each(count) if place.p > 1 => {
                let height = n.div_ceil(count * place.p).max(2 * (schedule.b + batch));
                (place.cyclic(Span::Rows, n, height), Span::Cols)
            }
            _ => (Axis::whole(n), Span::All),
        };
        Self { schedule, rows, cols: place.cyclic(span, k, 1), batch }
    }

    /// The same for a matrix with these axes. If that has whole columns too, they stay with their ranks.
    pub fn over(self, rows: Axis, cols: Axis) -> Self {
        let cols = if self.rows.procs == 1 && rows.procs == 1 { cols } else { Axis { len: cols.len, ..self.cols } };
        Self { cols, ..self }
    }

    /// The elements of reflectors and halos that a rank receives, on average.
    pub fn received(&self) -> f64 {
        let [n, r, sharers] = [self.rows.len, self.rows.procs, self.cols.procs].map(|count| count as f64);
        let reflectors = n * (n + self.schedule.b as f64) / 2.0 / r;
        let loans: usize = (1..self.rows.blocks()).map(|slab| self.rows.block_range(slab).start / self.batch).sum();
        reflectors * (1.0 - 1.0 / (r * sharers))
            + 2.0 * (loans * self.halo()) as f64 / r * self.cols.len as f64 / sharers
    }

    pub fn halo(&self) -> usize {
        if self.rows.procs > 1 { self.schedule.b + self.batch } else { 0 }
    }

    /// The slabs of a process row.
    pub fn of(&self, owner: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (owner..self.rows.blocks()).step_by(self.rows.procs)
    }

    /// The rows of a slab with its halo.
    pub fn extent(&self, slab: usize) -> Range<usize> {
        let own = self.rows.block_range(slab);
        own.start..self.rows.len.min(own.end + self.halo())
    }

    /// If there is one slab, it is all top.
    pub(super) fn half(&self, slab: usize, half: Half) -> Range<usize> {
        let own = self.rows.block_range(slab);
        let middle = if self.rows.procs > 1 { own.end.min(own.start + self.rows.block / 2) } else { own.end };
        if half == Half::Top { own.start..middle } else { middle..own.end }
    }

    /// Steps in all.
    pub fn duration(&self) -> usize {
        (self.schedule.sweeps().div_ceil(self.batch) + self.rows.blocks()).saturating_sub(1)
    }

    /// The sweeps that a slab applies at step `t`, and which of their reflectors start in some of its `rows`.
    pub(super) fn work(&self, t: usize, slab: usize, rows: Range<usize>) -> Option<SlabWork> {
        let schedule = self.schedule;
        let b = self.schedule.b;
        let first = schedule.sweeps().div_ceil(self.batch).checked_sub(t.checked_sub(slab)? + 1)? * self.batch;
        let step_from = |row: usize| row.saturating_sub(first + 1).div_ceil(b);
        let steps = intersect(&(0..schedule.steps(first)), &(step_from(rows.start)..step_from(rows.end)));
        (!steps.is_empty()).then_some(SlabWork { sweeps: first..schedule.sweeps().min(first + self.batch), steps })
    }

    /// Whether a slab lends its first rows at step `t`.
    pub fn lends(&self, t: usize, slab: usize) -> bool {
        (1..self.rows.blocks()).contains(&slab) && self.work(t, slab - 1, self.half(slab - 1, Half::Bottom)).is_some()
    }
}
