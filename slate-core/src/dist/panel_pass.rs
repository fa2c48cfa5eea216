//! A pass over a matrix of any structure, one panel of columns at a time. Each panel is expanded to full storage, and
//! distributed like the same columns of another matrix.

use std::ops::Range;

use super::{Dist, Structured};
use crate::context::{Arena, Context};
use crate::device::Map;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;

/// The distribution, the width and the buffer of the panels.
pub(crate) struct PanelPass<T> {
    rows: Axis,
    cols: Axis,
    width: usize,
    buffer: Block<T>,
}

impl<T: Scalar> PanelPass<T> {
    /// Reserves a buffer for panels that are distributed like the columns of `like`.
    pub fn reserve(arena: &mut Arena<'_>, like: Dist<T>) -> Self {
        let Dist { rows, cols, .. } = like;
        let panel = arena.tuning.panel;
        // If the blocks are small, each process column gets up to `panel` columns. The buffer is twice as wide, to
        // allow for an irregular first block.
        let width =
            if cols.block.max(cols.first) <= panel { panel / cols.block * cols.block * cols.procs } else { panel };
        Self { rows, cols, width, buffer: arena.block(rows.local_len(), cols.local_len().min(2 * panel)) }
    }

    /// The maximum number of local columns in a panel.
    pub fn local_width(&self) -> usize {
        self.buffer.cols()
    }

    /// The columns of each panel.
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        panels(0..self.cols.len, self.width)
    }

    /// Returns the columns `cols` of `a` in full storage. The next call overwrites them. Collective.
    pub fn load(&self, ctx: &Context, a: Structured<T>, cols: Range<usize>) -> Dist<T> {
        let panel = Dist::within(self.buffer, self.rows, self.cols.sub(cols.clone()));
        if a.kind.is_mirrored() {
            a.expand_to_full(ctx, cols, panel);
            return panel;
        }
        if a.kind.uplo().is_some() {
            ctx.clear(panel.local);
        }
        a.stored.col_range(cols.clone()).to(panel).only(a.kind.band().from(0, cols.start)).run(ctx);
        if a.kind.is_unit() {
            panel.map(ctx, Band::DIAGONAL.from(0, cols.start), Map::Fill(T::one()));
        }
        panel
    }
}
