//! Stores a rank's sliding [windows](super::windows) in ring buffers, so that sliding moves no rows.
//!
//! All rings are in one matrix, one below the other. A ring has the h + g rows of its window, and an *overflow* of b +
//! g rows. Reflectors that would wrap round the ring's end act on a temporary copy of its first rows in the overflow.

use std::ops::Range;

use super::Windows;
use crate::context::Context;
use crate::device::{Op, PackedZ, Sweeping, Sweeps};
use crate::layout::{Block, panels};
use crate::scalar::Scalar;

/// The rings of one rank.
#[derive(Clone, Copy)]
pub(super) struct Rings<T> {
    pub windows: Windows,
    pub z: PackedZ<T>,
    /// A buffer for b + g rows.
    pub wrapped: Block<T>,
}

/// The number of rows in a ring, without its overflow.
fn ring_len(windows: &Windows) -> usize {
    windows.height() + windows.batch
}

/// The number of rows in an overflow.
pub(super) fn overflow_len(windows: &Windows) -> usize {
    windows.schedule.b + windows.batch
}

/// The first row of this rank's ring number `index`. The first process row keeps a row free for row 0 of Z.
fn ring_start(windows: &Windows, index: usize) -> usize {
    usize::from(windows.rows.me == 0) + index * (ring_len(windows) + overflow_len(windows))
}

/// The number of rows in all of this rank's rings.
pub(super) fn rows_of_rings(windows: &Windows) -> usize {
    ring_start(windows, windows.of(windows.rows.me).count())
}

impl<T: Scalar> Rings<T> {
    fn start_of(&self, window: usize) -> usize {
        ring_start(&self.windows, self.windows.index_in_row(window))
    }

    /// The position of a row of Z in the ring of a window. After the last batch, the window's first row is at position
    /// 0.
    fn position(&self, window: usize, row: usize) -> usize {
        (row - 1 - window * self.windows.height()) % ring_len(&self.windows)
    }

    /// Splits the `rows` of Z, which are in the block `plain`, where they wrap. Returns each part with its first row in
    /// the rings' matrix.
    fn parts(&self, window: usize, rows: Range<usize>, plain: Block<T>) -> impl Iterator<Item = (usize, Block<T>)> {
        let start = self.start_of(window);
        let position = self.position(window, rows.start);
        let before_end = rows.len().min(ring_len(&self.windows) - position);
        [(start + position, plain.row_range(0..before_end)), (start, plain.row_range(before_end..rows.len()))]
            .into_iter()
            .filter(|(_, part)| !part.is_empty())
    }

    /// Copies the `rows` of Z into a window.
    pub fn put(&self, ctx: &Context, window: usize, rows: Range<usize>, from: Block<T>) {
        for (first, from) in self.parts(window, rows, from) {
            ctx.submit(Op::Sweeping(Sweeping::SetRows { from, z: self.z, first }));
        }
    }

    /// Copies the `rows` of Z out of a window.
    pub fn get(&self, ctx: &Context, window: usize, rows: Range<usize>, to: Block<T>) {
        for (first, to) in self.parts(window, rows, to) {
            ctx.submit(Op::Sweeping(Sweeping::GetRows { z: self.z, first, to }));
        }
    }

    /// Applies `sweeps` to a window. Their `first_row` is a row of Z.
    pub fn apply(&self, ctx: &Context, window: usize, sweeps: Sweeps<T>) {
        let Sweeps { reflectors, band, .. } = sweeps;
        let start = self.start_of(window);
        let len = ring_len(&self.windows);
        let position = self.position(window, sweeps.first_row);
        let apply = |rows: Range<usize>, position: usize| {
            let part = Sweeps { reflectors: reflectors.row_range(rows), first_row: start + position, ..sweeps };
            ctx.submit(Op::Sweeping(Sweeping::Apply(part)));
        };

        // The steps that start before the ring's end come first, and may reach beyond it.
        let split = (len - position).next_multiple_of(band).min(reflectors.rows());
        let beyond = (position + split + reflectors.cols() - 1).saturating_sub(len);
        self.copy_rows(ctx, start, start + len, beyond);
        apply(0..split, position);
        self.copy_rows(ctx, start + len, start, beyond);
        if split < reflectors.rows() {
            apply(split..reflectors.rows(), position + split - len);
        }
    }

    fn copy_rows(&self, ctx: &Context, from: usize, to: usize, count: usize) {
        if count > 0 {
            let rows = self.wrapped.carve(0, count, self.z.cols());
            ctx.submit(Op::Sweeping(Sweeping::GetRows { z: self.z, first: from, to: rows }));
            ctx.submit(Op::Sweeping(Sweeping::SetRows { from: rows, z: self.z, first: to }));
        }
    }

    /// Moves the finished windows up until they touch, so that the matrix starts with this rank's rows of the result.
    /// The matrix must be column-major again.
    pub fn close_gaps(&self, ctx: &Context) {
        let Self { windows, z, .. } = *self;
        for window in windows.of(windows.rows.me).skip(1) {
            let to = windows.rows.local(windows.rows.block_range(window));
            let gap = self.start_of(window) - to.start;
            for rows in panels(to, gap) {
                ctx.assign(z.plain.row_range(rows.start + gap..rows.end + gap), z.plain.row_range(rows));
            }
        }
    }
}
