//! Splits a matrix product into chunks for the threads.

use super::Blas;
use crate::device::{Gemm, Masked};
use crate::layout::share;
use crate::scalar::{Scalar, components};
use crate::tasks::Team;
use crate::tuning::threads::{GEMM_CHUNK_ALIGNMENT, MIN_GEMM_CHUNK};

/// Submits a product, in chunks of about `largest_chunk` real multiply-adds or fewer.
pub(super) fn submit<T: Scalar>(team: &Team, blas: &'static Blas, product: Gemm<T>, largest_chunk: usize) {
    let m = product.c.rows();
    let n = product.c.cols();
    let work = (m * n).saturating_mul(product.a.cols() * components::<T>().pow(2));
    // The chunks of a masked (staircase) product differ in cost, so more of them are needed to keep all threads busy.
    let each = if matches!(product.masked, Masked::No) { 2 } else { 6 };
    let for_threads = if team.threads() > 1 { each * team.threads() } else { 1 };
    let chunks = for_threads.max(work / largest_chunk).min(work / MIN_GEMM_CHUNK).max(1);

    // Choose the grid of chunks that packs the least data. The BLAS packs `a` once for each column of chunks, and `b`
    // once for each row of chunks.
    let packed = |down: &usize| chunks.div_ceil(*down) * m + down * n;
    let down = (1..=chunks.min(m.div_ceil(GEMM_CHUNK_ALIGNMENT))).min_by_key(packed).unwrap_or(1);
    let across = chunks.div_ceil(down).min(n.div_ceil(GEMM_CHUNK_ALIGNMENT));
    let part = |len: usize, index: usize, parts: usize| {
        let grains = share(len.div_ceil(GEMM_CHUNK_ALIGNMENT), index, parts);
        grains.start * GEMM_CHUNK_ALIGNMENT..len.min(grains.end * GEMM_CHUNK_ALIGNMENT)
    };
    team.submit(down * across, move |chunk| {
        // SAFETY: the operation owns its blocks, and each chunk writes its own rectangle of `c`.
        unsafe { blas.gemm_within(&product, part(m, chunk % down, down), part(n, chunk / down, across)) }
    });
}
