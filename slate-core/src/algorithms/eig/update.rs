//! The trailing update of both reductions, `A -= V Wᴴ + W Vᴴ`, computed as the one product `[V W] [W V]ᴴ`.

use std::ops::Range;

use crate::algorithms::level3::RankUpdate;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::Dist;
use crate::layout::{Axis, Block};
use crate::scalar::Scalar;

/// Two copies of a panel: `mc` is distributed like the trailing matrix's rows, and `mr` like its columns.
#[derive(Clone, Copy)]
pub(super) struct Spread<T> {
    pub mc: Dist<T>,
    pub mr: Dist<T>,
}

impl<T: Scalar> Spread<T> {
    pub fn row_range(self, rows: Range<usize>) -> Self {
        Self { mc: self.mc.row_range(rows.clone()), mr: self.mr.row_range(rows) }
    }

    /// Sets both copies to `from`. Collective.
    pub fn set(self, ctx: &Context, from: Dist<T>) {
        from.copy_to(ctx, self.mc);
        self.mc.copy_to(ctx, self.mr);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Her2k<T> {
    pub v: Spread<T>,
    pub w: Spread<T>,
    both: RankUpdate<T>,
}

impl<T: Scalar> Her2k<T> {
    /// Reserves the buffers for panels of `width` columns, for any trailing part of `a`.
    pub fn reserve_buffers(arena: &mut Arena<'_>, a: Dist<T>, width: usize) -> [Block<T>; 2] {
        [a.local.rows(), a.local.cols()].map(|len| arena.block(len, 2 * width))
    }

    /// Lays out the panels for the `trailing` matrix in the buffers.
    pub fn within([for_mc, for_mr]: [Block<T>; 2], trailing: Dist<T>, width: usize) -> Self {
        let x_mc = Dist::within(for_mc, trailing.rows, Axis::whole(2 * width));
        let y_mr = Dist::within(for_mr, trailing.cols, Axis::whole(2 * width));
        Self::of(RankUpdate { c: trailing, x_mc, y_mr, accuracy: Accuracy::Normwise })
    }

    /// Lays out the panels in the two factors of an update.
    pub fn of(both: RankUpdate<T>) -> Self {
        let RankUpdate { x_mc: vw_mc, y_mr: wv_mr, .. } = both;
        let width = vw_mc.cols.len / 2;
        Self {
            v: Spread { mc: vw_mc.col_range(0..width), mr: wv_mr.col_range(width..2 * width) },
            w: Spread { mc: vw_mc.col_range(width..2 * width), mr: wv_mr.col_range(0..width) },
            both,
        }
    }

    pub fn trailing(&self) -> Dist<T> {
        self.both.c
    }

    /// Updates some columns of the lower triangle.
    pub fn apply(&self, ctx: &Context, cols: Range<usize>) {
        self.both.apply(ctx, cols);
    }
}
