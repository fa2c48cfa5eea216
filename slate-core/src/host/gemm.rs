//! Splits a matrix product into chunks for the threads.

use std::ops::Range;

use super::Blas;
use super::product::{Blocking, SlabBuffer, Step, reads_b_in_place};
use crate::device::{Gemm, Masked};
use crate::layout::share;
use crate::scalar::{Scalar, components};
use crate::tasks::Team;
use crate::tuning::threads::{GEMM_CHUNK_ALIGNMENT, MIN_ELEMENTWISE_CHUNK, MIN_GEMM_CHUNK, MIN_GEMM_CHUNK_ROWS};

/// Submits a product, in chunks of about `largest_chunk` real multiply-adds or fewer.
pub(super) fn submit<T: Scalar>(team: &Team, blas: &'static Blas, product: Gemm<T>, largest_chunk: usize) {
    let [rows, cols] = [0..product.c.rows(), 0..product.c.cols()];
    let count = |cols: usize, depth: usize| chunk_count(&product, cols * depth, team.threads(), largest_chunk);
    let chunks = count(cols.len(), product.a.cols());
    if chunks == 1 || !blas.leaves_to_embedded(&product) || reads_b_in_place(&product, rows.len()) {
        let split = Split::packing_least(rows, cols, chunks);
        return team.submit(split.count(), move |chunk| {
            let [rows, cols] = split.rectangle(chunk);
            // SAFETY: the operation owns its blocks, and each chunk writes its own rectangle of `c`.
            unsafe { blas.gemm_within(&product, rows, cols) }
        });
    }

    // The threads pack each slab of B together, and then each multiplies its own rows of A by it.
    let buffer = if team.is_deferring() { SlabBuffer::of_backlog() } else { SlabBuffer::of_thread() };
    let blocking = Blocking::new(&product, rows.clone(), cols);
    for slab in blocking.slabs() {
        let cols = slab.cols.clone();
        let reached = match product.masked {
            Masked::C(mask) => mask.rows_of_any(cols.clone()),
            _ => rows.clone(),
        };
        let packers = (cols.len() * slab.inner.len() / MIN_ELEMENTWISE_CHUNK).clamp(1, team.threads());
        let packing = Split::new(0..1, cols.clone(), [1, packers]);
        let split = Split::by_rows(reached, cols.clone(), count(cols.len(), slab.inner.len()));
        let step = Step { product, blocking: blocking.clone(), slab, buffer };
        let packed = step.clone();
        // SAFETY: the operation owns its blocks. A team runs its jobs in order, so no earlier one uses the buffer.
        team.submit(packing.count(), move |chunk| unsafe { packed.pack(packing.rectangle(chunk)[1].clone()) });
        team.submit(split.count(), move |chunk| {
            let [rows, cols] = split.rectangle(chunk);
            // SAFETY: the slab is packed, and each chunk writes its own rectangle of `c`.
            unsafe { step.multiply(rows, cols) }
        });
    }
}

/// Returns the number of chunks for the part of a product that uses this many `elements` of B.
fn chunk_count<T: Scalar>(product: &Gemm<T>, elements: usize, threads: usize, largest_chunk: usize) -> usize {
    let work = (product.c.rows() * components::<T>().pow(2)).saturating_mul(elements);
    // The chunks of a masked (staircase) product differ in cost, so more of them are needed to keep all threads busy.
    let each = if matches!(product.masked, Masked::No) { 2 } else { 6 };
    let for_threads = if threads > 1 { each * threads } else { 1 };
    for_threads.max(work / largest_chunk).min(work / MIN_GEMM_CHUNK).max(1)
}

/// A grid of rectangles of C.
struct Split {
    /// The rows and the columns that are split.
    ranges: [Range<usize>; 2],
    /// The number of parts of each.
    parts: [usize; 2],
}

impl Split {
    /// Cuts the rows and columns into at most these numbers of `parts`, none of which is empty.
    fn new(rows: Range<usize>, cols: Range<usize>, parts: [usize; 2]) -> Self {
        let ranges = [rows, cols];
        Self { parts: [0, 1].map(|axis| parts[axis].min(ranges[axis].len().div_ceil(GEMM_CHUNK_ALIGNMENT))), ranges }
    }

    /// The grid for chunks that each pack their own part of both operands.
    fn packing_least(rows: Range<usize>, cols: Range<usize>, chunks: usize) -> Self {
        let packed = |down: &usize| chunks.div_ceil(*down) * rows.len() + down * cols.len();
        let down = (1..=chunks.min(rows.len().div_ceil(GEMM_CHUNK_ALIGNMENT))).min_by_key(packed).unwrap_or(1);
        Self::new(rows, cols, [down, chunks.div_ceil(down)])
    }

    /// The grid for chunks that share a packed B. A is packed once for each column of chunks, so there are few.
    fn by_rows(rows: Range<usize>, cols: Range<usize>, chunks: usize) -> Self {
        let across = chunks.div_ceil((rows.len() / MIN_GEMM_CHUNK_ROWS).max(1));
        Self::new(rows, cols, [chunks.div_ceil(across), across])
    }

    fn count(&self) -> usize {
        self.parts[0] * self.parts[1]
    }

    /// Returns a chunk's rows and columns. The last rows come first, since they are the longest of a lower triangle.
    fn rectangle(&self, chunk: usize) -> [Range<usize>; 2] {
        let indices = [self.parts[0] - 1 - chunk / self.parts[1], chunk % self.parts[1]];
        [0, 1].map(|axis| {
            let Range { start, end } = self.ranges[axis];
            let grains = share((end - start).div_ceil(GEMM_CHUNK_ALIGNMENT), indices[axis], self.parts[axis]);
            start + grains.start * GEMM_CHUNK_ALIGNMENT..end.min(start + grains.end * GEMM_CHUNK_ALIGNMENT)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Deals the chunks of a slab to the least busy thread, in order. Returns the busiest thread's elements of C over
    /// an even share, and the number of times that A is packed.
    fn imbalance_and_packings(split: &Split, threads: usize, kept_in_row: impl Fn(usize) -> usize) -> (f64, usize) {
        let mut loads = vec![0; threads];
        for [rows, cols] in (0..split.count()).map(|chunk| split.rectangle(chunk)) {
            let load: usize = rows.map(|i| kept_in_row(i).clamp(cols.start, cols.end) - cols.start).sum();
            *loads.iter_mut().min().unwrap() += load;
        }
        let total: usize = split.ranges[0].clone().map(kept_in_row).sum();
        assert_eq!(loads.iter().sum::<usize>(), total);
        ((loads.iter().max().unwrap() * threads) as f64 / total as f64, split.parts[1])
    }

    #[test]
    fn many_threads_get_even_shares_and_pack_a_seldom() {
        for threads in [8, 32] {
            for (rows, cols) in [(4000, 1536), (20_000, 1536), (20_000, 48)] {
                let [plain, masked] = [2, 6].map(|each| Split::by_rows(0..rows, 0..cols, each * threads));
                for (imbalance, packings) in [
                    imbalance_and_packings(&plain, threads, |_| cols),
                    imbalance_and_packings(&masked, threads, |i| (i + 1).min(cols)),
                ] {
                    assert!(imbalance <= 1.2 && packings <= 3, "{threads}, {rows} x {cols}: {imbalance}, {packings}");
                }
            }
        }
    }
}
