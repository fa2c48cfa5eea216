//! A working copy with small blocks, for a matrix whose own blocks would leave ranks idle as the trailing matrix
//! shrinks.

use super::Dist;
use crate::context::{Arena, Context};
use crate::layout::{Axis, Band, Span};
use crate::scalar::Scalar;
use crate::tuning::algorithms::MIN_BLOCKS_PER_OWNER;

/// Whether a matrix's layout spreads the work about as evenly as blocks of `block` would.
pub(crate) fn is_balanced(axes: [Axis; 2], block: usize) -> bool {
    let suits = |axis: &Axis| axis.first.max(axis.block) <= block.max(axis.len / (MIN_BLOCKS_PER_OWNER * axis.procs));
    axes.iter().all(|axis| axis.procs == 1 || suits(axis))
}

/// A matrix in a well-balanced layout: the caller's matrix if that is balanced, and else a copy in the workspace.
#[derive(Clone, Copy)]
pub(crate) struct Balanced<T> {
    /// The caller's matrix, if `dist` is a copy of it.
    original: Option<Dist<T>>,
    /// The matrix to work in.
    pub dist: Dist<T>,
}

impl<T: Scalar> Balanced<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let place = arena.place;
        let block = arena.tuning.block;
        if is_balanced([a.rows, a.cols], block) {
            return Self { original: None, dist: a };
        }
        let rows = place.cyclic(Span::Rows, a.rows.len, block);
        let cols = place.cyclic(Span::Cols, a.cols.len, block);
        Self { original: Some(a), dist: Dist::reserve(arena, rows, cols) }
    }

    /// Returns the matrix to work in. If that is a copy, it first receives the original's elements in `band`.
    /// Collective.
    pub fn load(&self, ctx: &Context, band: Band) -> Dist<T> {
        if let Some(original) = self.original {
            original.to(self.dist).only(band).run(ctx);
            // Buffers of different stages share memory, so a buffer must be overwritten before it is read. This also
            // holds on a rank that owns no element of the band.
            if self.dist.mask(band).rows_of_any(0..self.dist.local.cols()).is_empty() {
                ctx.clear(self.dist.local);
            }
        }
        self.dist
    }

    /// Copies the elements in `band` back to the original matrix, if the work was done in a copy. Collective.
    pub fn store(&self, ctx: &Context, band: Band) {
        self.original.inspect(|&original| self.dist.to(original).only(band).run(ctx));
    }
}
