//! Launches the kernel that multiplies the edges of a staircase in place. It also adds the partial products that the
//! vendor's gemm has computed for the rest of the staircase.

use std::ops::Range;
use std::ptr::null_mut;

use slate_core::device::{Gemm, Masked};
use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;

use super::super::parameters::{encoded, layout};
use crate::gpu::Gpu;
use crate::gpu::launch::{TILE_THREADS, Threads, launch};
use crate::gpu::tables::MAX_TABLE_BYTES;

/// The order of the kernel's tile.
pub const SIDE: usize = 64;

/// The size of the kernel's `Edge`, in 64-bit words.
const WORDS: usize = 13;

/// A part of the result, and the terms that it gets.
pub struct Edge {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
    /// The ranges of k that the kernel sums over.
    pub inner: [Range<usize>; 2],
    /// A range of k in which no element of these rows of A is masked out.
    pub unmasked: Range<usize>,
    /// The numbers of the partial products to add. They have the part's columns.
    pub partials: Range<usize>,
    /// The row of the partial products in which the part starts.
    pub first_partial_row: usize,
}

/// Computes the masked product `gemm` in the `edges`. `partials` is the first partial product, and the others follow
/// it.
pub fn multiply<T: Scalar>(gpu: &Gpu, gemm: Gemm<T>, edges: &[Edge], partials: Option<Block<T>>) {
    let Gemm { alpha, a, b, beta, c, masked, .. } = gemm;
    let (mask, masks_c) = match masked {
        Masked::A(mask) => (encoded(mask), 0usize),
        Masked::C(mask) => (encoded(mask), 1),
        Masked::No => unreachable!("only a masked product has edges"),
    };
    let mut table = Vec::new();
    for Edge { rows, cols, inner: [before, after], unmasked, partials, first_partial_row } in edges {
        for own in panels(rows.clone(), SIDE) {
            let mut words = [first_partial_row + own.start - rows.start; WORDS];
            let ranges = [&own, cols, before, after, unmasked, partials].map(|range| [range.start, range.end]);
            words[..WORDS - 1].copy_from_slice(ranges.as_flattened());
            table.push(words);
        }
    }
    let widest = edges.iter().map(|edge| edge.cols.len()).max().unwrap_or(0);
    let (partials, partial_ld) = partials.map_or((null_mut(), 0), |first| (first.ptr(), first.ld()));
    for table in table.chunks(MAX_TABLE_BYTES / size_of::<[usize; WORDS]>()) {
        let threads = Threads::Blocks([table.len(), widest.div_ceil(SIDE)], TILE_THREADS);
        let [edges] = gpu.upload_tables([table]);
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe {
            launch!(
                gpu,
                T,
                c"multiply_edges",
                threads,
                alpha,
                a.ptr(),
                layout(a),
                b.ptr(),
                layout(b),
                beta,
                c.ptr(),
                c.ld(),
                mask,
                masks_c,
                edges,
                partials,
                partial_ld
            )
        };
    }
}
