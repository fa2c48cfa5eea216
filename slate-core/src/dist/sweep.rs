//! A pass over a matrix of any structure, a few columns at a time, each written out in full and laid as another's are.

use std::ops::Range;

use super::{Dist, Structured};
use crate::context::{Arena, Context};
use crate::device::Map;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;

/// The buffer for one such panel.
pub(crate) struct Sweep<T> {
    rows: Axis,
    cols: Axis,
    width: usize,
    buffer: Block<T>,
}

impl<T: Scalar> Sweep<T> {
    /// For panels that lie as the columns of `like` do.
    pub fn reserve(arena: &mut Arena<'_>, like: Dist<T>) -> Self {
        let Dist { rows, cols, .. } = like;
        let panel = arena.tuning.panel;
        // Where blocks are small, every process column has a panel's worth, and the first block.
        let width =
            if cols.block.max(cols.first) <= panel { panel / cols.block * cols.block * cols.procs } else { panel };
        Self { rows, cols, width, buffer: arena.block(rows.local_len(), cols.local_len().min(2 * panel)) }
    }

    /// The most columns that a rank has of a panel.
    pub fn local_width(&self) -> usize {
        self.buffer.cols()
    }

    /// The columns of each panel.
    pub fn steps(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        panels(0..self.cols.len, self.width)
    }

    /// Those columns of the matrix that `a` stands for. They last until the next call. Collective.
    pub fn load(&self, ctx: &Context, a: Structured<T>, cols: Range<usize>) -> Dist<T> {
        let panel = Dist::within(self.buffer, self.rows, self.cols.sub(cols.clone()));
        if a.kind.is_mirrored() {
            a.write_out(ctx, cols, panel);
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
