//! The first stage of the two-stage reduction, from a full matrix to a band.
//!
//! Each panel of b columns has a diagonal block D. The part below D is factored as Q R, with Q = I - V T Vᴴ, and V
//! overwrites that part in A, with its ones and zeros. D and R make up the band, and go to `BandFactors` with T.
//!
//! ```text
//!   | D         |
//!   | V  D      |
//!   | V  V  D   |
//! ```

mod delayed;
mod form_w;
mod reduce;
#[cfg(test)]
mod tests;

pub(super) use reduce::He2hb;

use std::ops::Range;

use crate::algorithms::qr::PanelFactors;
use crate::context::{Arena, Context, Staged};
use crate::layout::{Block, panels};
use crate::scalar::Scalar;

/// The blocks D, R and T of every panel, stacked in that order in the panel's columns. Every rank has a full copy.
#[derive(Clone, Copy)]
pub(super) struct BandFactors<T> {
    pub b: usize,
    all: Staged<T>,
}

impl<T: Scalar> BandFactors<T> {
    pub fn reserve(arena: &mut Arena<'_>, n: usize, b: usize) -> Self {
        Self { b, all: arena.staged(3 * b, n) }
    }

    /// Returns the column ranges of the panels that have rows below their diagonal block.
    fn panels(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + use<T> {
        panels(0..self.all.device.cols().saturating_sub(1) / self.b * self.b, self.b)
    }

    fn d(&self, cols: Range<usize>) -> Block<T> {
        self.all.device.sub(0..cols.len(), cols)
    }

    fn factors(&self, cols: Range<usize>) -> PanelFactors<T> {
        PanelFactors(self.all.device.sub(self.b..3 * self.b, cols))
    }

    /// Returns the band on the device, in the layout that [`Chase`](crate::device::Chase) takes.
    pub fn on_device(&self) -> Block<T> {
        self.all.device.row_range(0..2 * self.b)
    }

    /// Calls `visit` on the host with the index of each column of the band, and its elements from the diagonal down.
    pub fn for_each_column(&self, ctx: &Context, mut visit: impl FnMut(usize, &[T])) {
        let b = self.b;
        let n = self.all.host.cols();
        ctx.read(self.all, |all| {
            all.chunks_exact(3 * b)
                .enumerate()
                .for_each(|(j, column)| visit(j, &column[j % b..][..(b + 1).min(n - j)]));
        });
    }
}

#[cfg(test)]
impl<T: Scalar> BandFactors<T> {
    /// Copies the band of `a` into the factors.
    pub fn set(&self, ctx: &Context, a: &slate_testkit::oracle::Dense) {
        let element = |(row, j): (usize, usize)| a.get((j - j % self.b + row, j)).copied().unwrap_or_default();
        let values = ndarray::Array2::from_shape_fn((3 * self.b, a.ncols()), element);
        crate::testing::set(ctx, crate::dist::Dist::whole(self.all.device), &values);
    }
}
