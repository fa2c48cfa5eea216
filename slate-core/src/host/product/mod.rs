//! The embedded gemm, with the loop structure of Goto and van de Geijn (ACM Trans. Math. Softw. 34, 2008).
//!
//! This gemm handles cases that no BLAS offers:
//!
//! - an A or C that is masked to a staircase;
//! - conjugation without transposition;
//! - a complex product from three real ones (3M), with one pass over C;
//! - a product of few rows that reads B in place, without packing it.
//!
//! The microkernel is real. A complex product takes [one or three real products](method) of packed operands.
//!
//! ```text
//!   for each slab of B               packed once, for all threads; stays in the L3 cache
//!     for each block of A            packed by the thread that has its rows; stays in the L2 cache
//!       for each sliver of B         stays in the L1 cache
//!         for each sliver of A       one tile of C, in registers
//! ```
//!
//! A product owns its blocks while it runs. That is the reason for every `unsafe` block in this folder.

mod blocking;
mod buffer;
mod kernel;
mod method;
mod pack;
mod pass;
mod prefetch;
#[cfg(test)]
mod tests;

pub(super) use blocking::{Blocking, Slab, reads_b_in_place};
pub(super) use buffer::{SlabBuffer, reserve_pack_buffer};

use std::ops::Range;

use pulp::Simd;

use crate::device::{Gemm, Masked};
use crate::layout::{Mask, intersect, panels};
use crate::scalar::Scalar;
use crate::scalar::simd::{dispatch, is_amd};
use blocking::tile_shape;
use buffer::ThreadBuffers;
use kernel::Shape;
use method::Method;
use pack::Packed;
use pass::Pass;

/// Computes a rectangle of the product's `c` on the calling thread.
///
/// # Safety
/// The blocks are in host memory, and no other thread uses that rectangle or writes the operands.
pub(super) unsafe fn multiply<T: Scalar>(product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
    let blocking = Blocking::new(product, rows.clone(), cols.clone());
    for slab in blocking.slabs() {
        let step = Step { product: *product, blocking: blocking.clone(), slab, buffer: SlabBuffer::of_thread() };
        // SAFETY: the caller guarantees access to the blocks, and the buffer belongs to this thread.
        unsafe {
            step.pack(step.slab.cols.clone());
            step.multiply(rows.clone(), step.slab.cols.clone());
        }
    }
}

/// The part of a product that uses one slab of B. Threads may share both its packing and its multiplication, in ranges
/// of columns that start at whole slivers of the slab.
#[derive(Clone)]
pub(super) struct Step<T> {
    pub product: Gemm<T>,
    pub blocking: Blocking,
    pub slab: Slab,
    pub buffer: SlabBuffer,
}

impl<T: Scalar> Step<T> {
    /// Packs some `cols` of the slab, unless B is read in place.
    ///
    /// # Safety
    /// B is in host memory, and no other thread writes it or uses these columns of the buffer.
    pub unsafe fn pack(&self, cols: Range<usize>) {
        if !self.blocking.packs_b {
            return;
        }
        dispatch!(|simd| for inner in self.blocking.depths(&self.slab) {
            let b = self.product.b.sub(inner.clone(), cols.clone());
            // SAFETY: the caller guarantees access to B and the buffer, which the slab was sized to fit.
            unsafe { self.packed_b(simd, &inner, &cols).fill(simd, tile_shape::<T, _>(simd).cols, b.t()) };
        });
    }

    /// Adds the slab's terms to a rectangle of C.
    ///
    /// # Safety
    /// These `cols` are packed, the blocks are in host memory, and no other thread uses the rectangle or writes the
    /// operands.
    pub unsafe fn multiply(&self, rows: Range<usize>, cols: Range<usize>) {
        let Gemm { beta, c, masked, .. } = self.product;
        let is_first = self.slab.inner.start == self.blocking.terms.start;
        let mut beta = if is_first { beta } else { T::one() };
        if matches!(masked, Masked::A(_)) && !beta.is_one() {
            // Scale C first, because the loops skip rows in which the mask keeps no element of A.
            for j in cols.clone() {
                // SAFETY: this rectangle of `c` belongs to the calling thread.
                let column = unsafe { c.row_range(rows.clone()).col_mut(j) };
                if beta.is_zero() { column.fill(beta) } else { column.iter_mut().for_each(|x| *x *= beta) }
            }
            beta = T::one();
        }
        // SAFETY: the caller's guarantees are passed on.
        dispatch!(|simd| unsafe { self.blocks(simd, beta, rows, cols) });
    }

    #[inline(always)]
    unsafe fn blocks<S: Simd>(&self, simd: S, mut beta: T, rows: Range<usize>, cols: Range<usize>) {
        let Gemm { alpha, a, b, c, masked, .. } = self.product;
        let Blocking { method, packs_b, height, .. } = self.blocking;
        let (of_a, of_c) = match masked {
            Masked::No => (Mask::everything(a), Mask::everything(c)),
            Masked::A(mask) => (mask, Mask::everything(c)),
            Masked::C(mask) => (Mask::everything(a), mask),
        };
        let ThreadBuffers { strip, packed_a } = ThreadBuffers::get();
        let kept = Vec::from_iter(cols.clone().map(|j| intersect(&rows, &of_c.rows_of(j))));
        let rows = kept[0].start..kept[kept.len() - 1].end;
        for inner in self.blocking.depths(&self.slab) {
            let rows = intersect(&rows, &of_a.rows_of_any(inner.clone()));
            for block in panels(rows.clone(), height) {
                let used = intersect(&inner, &of_a.t().rows_of_any(block.clone()));
                let left = Packed::of_a(packed_a, method, Shape::of::<T::Real, S>().rows, used.len());
                let right = self.packed_b(simd, &inner, &cols).after(used.start - inner.start);
                // Intel's hardware prefetcher streams A better without prefetch instructions.
                let fetched = if is_amd() { height } else { 0 };
                let next = a.sub(block.end..rows.end.min(block.end + fetched), inner.clone()).stored();
                let pass = Pass {
                    method,
                    alpha,
                    left,
                    right: packs_b.then_some(right),
                    b: b.sub(used.clone(), cols.clone()),
                    beta,
                    c: c.col_range(cols.clone()),
                    rows: block.clone(),
                    kept: &kept,
                    next,
                    strip,
                };
                // SAFETY: the product owns its blocks, and the block sizes were chosen to fit the buffers.
                unsafe {
                    let part = a.sub(block.clone(), used.clone());
                    if T::IS_COMPLEX && method == Method::Expanded {
                        left.expand::<T, S>(part);
                    } else {
                        left.fill(simd, Shape::of::<T::Real, S>().rows, part);
                    }
                    left.confine(of_a, block, used);
                    pass.run(simd);
                }
            }
            beta = T::one();
        }
    }

    /// Returns the place of the slab's rows `inner`, from the first of these `cols` on.
    #[inline(always)]
    fn packed_b<S: Simd>(&self, _: S, inner: &Range<usize>, cols: &Range<usize>) -> Packed<T::Real> {
        let width = Shape::of::<T::Real, S>().cols;
        let method = self.blocking.method;
        let above = (inner.start - self.slab.inner.start) * self.slab.cols.len().next_multiple_of(width);
        let before = (cols.start - self.slab.cols.start) * inner.len();
        let start = self.buffer.start::<T::Real>().wrapping_add((above + before) * method.reals_in_b());
        Packed::of_b(start, method, width, inner.len())
    }
}
