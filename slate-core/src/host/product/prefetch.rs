//! Spreads the prefetches of a block over the microkernel's loops, so that the memory traffic overlaps the arithmetic.

use crate::layout::Block;
use crate::scalar::simd::{LINE, prefetch_line};

/// What one tile prefetches: a stretch of two adjacent columns, in equal steps.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    at: *const u8,
    step: usize,
    apart: usize,
}

impl Stretch {
    #[inline(always)]
    pub fn step(&mut self) {
        prefetch_line(self.at);
        prefetch_line(self.at.wrapping_add(self.apart));
        self.at = self.at.wrapping_add(self.step);
    }
}

/// Deals out a block in stretches. All lengths are in bytes.
pub(super) struct Prefetcher {
    next: Stretch,
    /// The distance from one stretch to the next in the same columns.
    len: usize,
    stretches_in_column: usize,
    /// The number of stretches that have been dealt out in the current columns.
    dealt: usize,
    pairs_left: usize,
    /// The number of tiles that prefetch nothing yet, so that the block is not evicted before its use.
    delay: usize,
    /// What is dealt out when there is nothing to prefetch.
    idle: Stretch,
}

impl Prefetcher {
    /// Plans to prefetch `block` during some `tiles`, each of which takes this many `steps`.
    #[inline(always)]
    pub fn new<T>(block: Block<T>, tiles: usize, steps: usize) -> Self {
        let steps = steps.max(1);
        // A column seldom starts at a cache line, so its last elements may be in one more line.
        let column = block.rows() * size_of::<T>() + LINE;
        let stretches_in_column = column.div_ceil(steps * LINE);
        let step = column.div_ceil(stretches_in_column * steps);
        let pairs = if block.is_empty() { 0 } else { block.cols().div_ceil(2) };
        let next = Stretch { at: block.ptr().cast_const().cast(), step, apart: block.ld() * size_of::<T>() };
        static CACHED: u8 = 0;
        Self {
            next,
            len: step * steps,
            stretches_in_column,
            dealt: 0,
            pairs_left: pairs,
            delay: tiles.saturating_sub(2 * pairs * stretches_in_column),
            idle: Stretch { at: &CACHED, step: 0, apart: 0 },
        }
    }

    #[inline(always)]
    pub fn next_stretch(&mut self) -> Stretch {
        if self.delay > 0 || self.pairs_left == 0 {
            self.delay = self.delay.saturating_sub(1);
            return self.idle;
        }
        let stretch = Stretch { at: self.next.at.wrapping_add(self.dealt * self.len), ..self.next };
        self.dealt += 1;
        if self.dealt == self.stretches_in_column {
            self.next.at = self.next.at.wrapping_add(2 * self.next.apart);
            self.dealt = 0;
            self.pairs_left -= 1;
        }
        stretch
    }
}
