//! Chooses the block sizes of a product, from its shape and the processor's caches.

use std::ops::Range;
use std::sync::LazyLock;

use pulp::Simd;

use super::buffer::{MAX_PACKED_A_BYTES, SLAB_BYTES};
use super::kernel::Shape;
use super::method::Method;
use crate::device::{Gemm, Masked};
use crate::layout::{intersect, panels};
use crate::scalar::Scalar;
use crate::scalar::simd::{dispatch, has_widest_vectors};
use crate::tuning::host::{
    GEMM_FEW_COLUMNS, L1_BYTES_PER_TERM, MAX_PACKED_ROWS, MAX_ROWS_FOR_UNPACKED_B, MIN_DEPTH_FOR_UNPACKED_B,
    PACKED_A_EIGHTHS, SMALLEST_CACHES,
};

/// The bytes in one core's L1 data cache and in its L2 cache.
static CACHES: LazyLock<[usize; 2]> = LazyLock::new(|| {
    // SAFETY: `sysconf` only returns a number, which is not positive if the size is unknown.
    let sizes = [libc::_SC_LEVEL1_DCACHE_SIZE, libc::_SC_LEVEL2_CACHE_SIZE].map(|name| unsafe { libc::sysconf(name) });
    [0, 1].map(|level| SMALLEST_CACHES[level].max(sizes[level].max(0) as usize))
});

/// Returns whether B should be read in place. That is the case when so few `rows` use each element of B that packing it
/// would take a tenth of the time.
pub fn reads_b_in_place<T: Scalar>(product: &Gemm<T>, rows: usize) -> bool {
    let most = if has_widest_vectors() { MAX_ROWS_FOR_UNPACKED_B } else { MAX_PACKED_ROWS };
    let Gemm { b, .. } = product;
    let method = Method::of(product);
    let is_plain = !b.is_transposed() && !b.is_conjugated() && method.products() == 1;
    is_plain && method.expansion() * rows <= most && b.rows() >= MIN_DEPTH_FOR_UNPACKED_B
}

#[inline(always)]
pub(super) fn tile_shape<T: Scalar, S: Simd>(_: S) -> Shape {
    Shape::of::<T::Real, S>()
}

/// A part of B that fits in a buffer when it is packed.
#[derive(Clone)]
pub struct Slab {
    pub inner: Range<usize>,
    pub cols: Range<usize>,
}

/// How a rectangle of a product is cut into blocks.
#[derive(Clone)]
pub struct Blocking {
    pub(super) method: Method,
    pub(super) packs_b: bool,
    /// The range of k in which the rectangle's rows of A have any element.
    pub(super) terms: Range<usize>,
    /// The number of rows in a block of A.
    pub(super) height: usize,
    /// The number of columns in a block of A.
    depth: usize,
    cols: Range<usize>,
    /// The numbers of rows and columns in a slab.
    slab: (usize, usize),
}

impl Blocking {
    pub fn new<T: Scalar>(product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) -> Self {
        let method = Method::of(product);
        let packs_b = !reads_b_in_place(product, rows.len());
        let tile = dispatch!(|simd| tile_shape::<T, _>(simd));
        let terms = match product.masked {
            Masked::A(mask) => intersect(&(0..product.a.cols()), &mask.t().rows_of_any(rows.clone())),
            _ => 0..product.a.cols(),
        };
        let [l1, l2] = *CACHES;
        let in_a = (l2 * PACKED_A_EIGHTHS / 8).min(MAX_PACKED_A_BYTES) / (method.reals_in_a() * size_of::<T::Real>());
        let in_slab = SLAB_BYTES / (method.reals_in_b() * size_of::<T::Real>());
        let tile_rows = tile.rows / method.expansion();

        let deepest = l1 / L1_BYTES_PER_TERM / method.expansion() / if cols.len() <= GEMM_FEW_COLUMNS { 2 } else { 1 };
        // An unpacked B should be read only once, so all rows must then fit in one block of A.
        let least_rows = if packs_b { tile_rows } else { rows.len().next_multiple_of(tile_rows) };
        let even = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
        let depth = even(terms.len().max(1), deepest.min(in_a / least_rows));
        let tallest = if packs_b { MAX_PACKED_ROWS } else { MAX_ROWS_FOR_UNPACKED_B } / method.expansion();
        let height = (in_a / depth).min(tallest) / tile_rows * tile_rows;
        let width = even(cols.len(), in_slab / depth / tile.cols * tile.cols).next_multiple_of(tile.cols);
        Self { method, packs_b, terms, height, depth, cols, slab: (in_slab / width / depth * depth, width) }
    }

    /// Returns the slabs, in the order in which they must be applied. Even with no terms there is a slab for all
    /// columns, in which C is scaled.
    pub fn slabs(&self) -> impl Iterator<Item = Slab> {
        let Range { start, end } = self.terms;
        let (depth, width) = self.slab;
        panels(self.cols.clone(), width).flat_map(move |cols| {
            let inners = (start..end.max(start + 1)).step_by(depth).map(move |first| first..end.min(first + depth));
            inners.map(move |inner| Slab { inner, cols: cols.clone() })
        })
    }

    /// Cuts a slab's rows to the depth of A's blocks.
    pub(super) fn depths(&self, slab: &Slab) -> impl Iterator<Item = Range<usize>> + use<> {
        panels(slab.inner.clone(), self.depth)
    }
}
