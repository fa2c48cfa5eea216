//! The indexed copy, `to = alpha from + beta to` for mapped rows and columns.
//!
//! The index arithmetic does not depend on the element type. It describes the elements to copy as [`Stretches`], a
//! batch at a time, and only the loop over those is compiled for each type and instruction set.

use std::ops::Range;

use super::elementwise::split;
use crate::device::IndexedCopy;
use crate::layout::{Mask, Run, Runs, intersect, panels};
use crate::scalar::Scalar;
use crate::scalar::simd::dispatch;
use crate::tasks::Team;
use crate::tuning::host::{COPY_BATCH, SHORT_COPY_RUN, TRANSPOSED_COPY_ROWS};

/// Elements to copy, as offsets from the first elements of the source and the destination.
enum Stretches<'a> {
    /// Runs that are contiguous in the destination. In the source, their elements lie `step` apart.
    Runs { runs: &'a [Run], step: usize },
    /// Single elements: each pair of `rows`, in each pair of `columns`.
    Scattered { columns: &'a [(usize, usize)], rows: &'a [(usize, usize)] },
}

/// The parts of an [`IndexedCopy`] that say which elements it copies.
struct Indices<'a> {
    rows: &'a Runs,
    cols: &'a Runs,
    mask: Mask,
    masks_source: bool,
    /// The distances in the source from one row to the next, and from one column to the next.
    source_steps: [usize; 2],
    destination_ld: usize,
}

pub(super) fn submit<T: Scalar>(team: &Team, op: IndexedCopy<T>) {
    split(team, op.cols.len(), op.rows.len(), move |part| {
        let IndexedCopy { from, to, mask, masks_source, .. } = op;
        let source_steps = if from.is_transposed() { [from.ld(), 1] } else { [1, from.ld()] };
        let indices =
            Indices { rows: &op.rows, cols: &op.cols, mask, masks_source, source_steps, destination_ld: to.ld() };
        // SAFETY: the operation has been checked, so the offsets lie within its blocks. It owns those, and each chunk
        // writes only its own columns.
        indices.for_each_batch(part, &|stretches| unsafe { copy(&op, stretches) });
    });
}

impl Indices<'_> {
    /// Passes all elements in a `part` of the mapped columns to `copy`, in batches.
    fn for_each_batch(&self, part: Range<usize>, copy: &dyn Fn(Stretches<'_>)) {
        let [step, column_step] = self.source_steps;
        let pairs = self.cols.pairs().skip(part.start).take(part.len());
        if step == 1 && self.mask.is_all() && self.rows.len() < SHORT_COPY_RUN * self.rows.as_slice().len() {
            let columns = Vec::from_iter(pairs.map(|(from, to)| (from * column_step, to * self.destination_ld)));
            return copy(Stretches::Scattered { columns: &columns, rows: &Vec::from_iter(self.rows.pairs()) });
        }

        let kept_rows = |from: usize, to: usize| self.mask.rows_of(if self.masks_source { from } else { to });
        let columns = Vec::from_iter(pairs.map(|(from, to)| (from, to, kept_rows(from, to))));
        let mut batch = Vec::with_capacity(COPY_BATCH.min(columns.len() * self.rows.as_slice().len()));
        let mut add = |run: &Run, (from_col, to_col, kept): &(usize, usize, Range<usize>)| {
            let start = if self.masks_source { run.from } else { run.to };
            let rows = intersect(&(start..start + run.len), kept);
            let from = (run.from + rows.start - start) * step + from_col * column_step;
            batch.push(Run { from, to: run.to + rows.start - start + to_col * self.destination_ld, len: rows.len() });
            if batch.len() == COPY_BATCH {
                copy(Stretches::Runs { runs: &batch, step });
                batch.clear();
            }
        };
        if step == 1 {
            columns.iter().for_each(|column| self.rows.as_slice().iter().for_each(|run| add(run, column)));
        } else {
            // A transposing copy takes a few rows at a time, so that the source's cache lines are used in full.
            for run in self.rows.as_slice() {
                for rows in panels(0..run.len, TRANSPOSED_COPY_ROWS) {
                    let run = Run { from: run.from + rows.start, to: run.to + rows.start, len: rows.len() };
                    columns.iter().for_each(|column| add(&run, column));
                }
            }
        }
        copy(Stretches::Runs { runs: &batch, step });
    }
}

/// # Safety
/// The offsets must lie within the operation's blocks. No other thread may write those elements of the source, or use
/// those of the destination.
unsafe fn copy<T: Scalar>(op: &IndexedCopy<T>, stretches: Stretches<'_>) {
    let &IndexedCopy { alpha, beta, from, to, .. } = op;
    let read = |x: T| if from.is_conjugated() { x.conjugate() } else { x };
    let ends = (from.ptr().cast_const(), to.ptr());
    // SAFETY: the caller's promises are those that `update_each` needs.
    dispatch!(|_simd| unsafe {
        match (alpha.is_one(), beta.is_zero(), beta.is_one()) {
            (true, true, _) => update_each(ends, stretches, |x, y| *y = read(x)),
            (true, _, true) => update_each(ends, stretches, |x, y| *y += read(x)),
            (_, true, _) => update_each(ends, stretches, |x, y| *y = alpha * read(x)),
            (_, _, true) => update_each(ends, stretches, |x, y| *y += alpha * read(x)),
            _ => update_each(ends, stretches, |x, y| *y = alpha * read(x) + beta * *y),
        }
    });
}

/// Calls `update` with each source element and its destination.
///
/// # Safety
/// The requirements are those of [`copy`], for the arrays that start at `source` and `destination`.
#[inline(always)]
unsafe fn update_each<T: Copy>(
    (source, destination): (*const T, *mut T),
    stretches: Stretches<'_>,
    update: impl Fn(T, &mut T),
) {
    // SAFETY: the caller has promised that the offsets are valid.
    let at = |from: usize, to: usize| unsafe { update(*source.add(from), &mut *destination.add(to)) };
    match stretches {
        Stretches::Runs { runs, step: 1 } => {
            for &Run { from, to, len } in runs {
                for i in 0..len {
                    at(from + i, to + i);
                }
            }
        }
        Stretches::Runs { runs, step } => {
            for &Run { from, to, len } in runs {
                for i in 0..len {
                    at(from + i * step, to + i);
                }
            }
        }
        Stretches::Scattered { columns, rows } => {
            for &(from, to) in columns {
                for &(i, k) in rows {
                    at(from + i, to + k);
                }
            }
        }
    }
}
