//! A stand-in with small blocks, for a matrix whose own would leave ranks idle as the work shrinks.

use super::Dist;
use crate::context::{Arena, Context};
use crate::layout::{Axis, Band, Span};
use crate::scalar::Scalar;

/// With fewer blocks than this for each owner, a shrinking matrix leaves ranks idle.
const FEWEST_BLOCKS: usize = 4;

/// Whether a matrix's layout spreads the work about as evenly as blocks of `block` would.
pub(crate) fn is_balanced<T>(a: &Dist<T>, block: usize) -> bool {
    let suits = |axis: &Axis| axis.first.max(axis.block) <= block.max(axis.len / (FEWEST_BLOCKS * axis.procs));
    [a.rows, a.cols].iter().all(|axis| axis.procs == 1 || suits(axis))
}

#[derive(Clone, Copy)]
pub(crate) struct Balanced<T> {
    original: Option<Dist<T>>,
    /// The matrix to work in.
    pub dist: Dist<T>,
}

impl<T: Scalar> Balanced<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let place = arena.place;
        let block = arena.tuning.block;
        if is_balanced(&a, block) {
            return Self { original: None, dist: a };
        }
        let rows = place.cyclic(Span::Rows, a.rows.len, block);
        let cols = place.cyclic(Span::Cols, a.cols.len, block);
        Self { original: Some(a), dist: Dist::reserve(arena, rows, cols) }
    }

    /// The matrix to work in, with the original's elements in `band`. Collective.
    pub fn load(&self, ctx: &Context, band: Band) -> Dist<T> {
        if let Some(original) = self.original {
            original.to(self.dist).only(band).run(ctx);
            // A rank that has none of the band still starts its part afresh, as the memory rules ask.
            if self.dist.mask(band).rows_of_any(0..self.dist.local.cols()).is_empty() {
                ctx.clear(self.dist.local);
            }
        }
        self.dist
    }

    /// Gives the original the elements in `band`. Collective.
    pub fn store(&self, ctx: &Context, band: Band) {
        self.original.inspect(|&original| self.dist.to(original).only(band).run(ctx));
    }
}
