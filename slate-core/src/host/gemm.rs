//! Splits a matrix product into chunks for the threads.

use super::Blas;
use crate::device::{Gemm, Masked};
use crate::layout::share;
use crate::scalar::{Scalar, components};
use crate::tasks::Team;

/// Real multiply-adds in the smallest chunk that is worth waking a thread for.
const LEAST_WORK: usize = 1 << 20;

/// Real multiply-adds in a chunk of deferred work, which is the bulk of an overlap. The calling thread makes no
/// progress on messages while it runs such a chunk.
const BACKLOG_WORK: usize = 1 << 29;

/// Chunks start at multiples of this number, which is a multiple of the register tile sizes of the usual kernels.
const GRAIN: usize = 24;

pub(super) fn submit<T: Scalar>(team: &Team, blas: &'static Blas, product: Gemm<T>) {
    let m = product.c.rows();
    let n = product.c.cols();
    let work = (m * n).saturating_mul(product.a.cols() * components::<T>().pow(2));
    // The chunks of a masked (staircase) product differ in cost, so more of them are needed to keep all threads busy.
    let each = if matches!(product.masked, Masked::No) { 2 } else { 6 };
    let for_threads = if team.threads() > 1 { each * team.threads() } else { 1 };
    let for_messages = if team.is_deferring() { work / BACKLOG_WORK } else { 0 };
    let chunks = for_threads.max(for_messages).min(work / LEAST_WORK).max(1);

    // Choose the grid of chunks that packs the least data. The BLAS packs `a` once for each column of chunks, and `b`
    // once for each row of chunks.
    let packed = |down: &usize| chunks.div_ceil(*down) * m + down * n;
    let down = (1..=chunks.min(m.div_ceil(GRAIN))).min_by_key(packed).unwrap_or(1);
    let across = chunks.div_ceil(down).min(n.div_ceil(GRAIN));
    let part = |len: usize, index: usize, parts: usize| {
        let grains = share(len.div_ceil(GRAIN), index, parts);
        grains.start * GRAIN..len.min(grains.end * GRAIN)
    };
    team.submit(down * across, move |chunk| {
        // SAFETY: the operation owns its blocks, and each chunk writes its own rectangle of `c`.
        unsafe { blas.gemm_within(&product, part(m, chunk % down, down), part(n, chunk / down, across)) }
    });
}
