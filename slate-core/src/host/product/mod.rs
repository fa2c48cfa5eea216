//! The embedded serial gemm, with the loop structure of Goto and van de Geijn (ACM Trans. Math. Softw. 34, 2008).
//!
//! This gemm handles cases that no BLAS offers:
//!
//! - an A or C that is masked to a staircase;
//! - conjugation without transposition;
//! - a complex product from three real ones (3M), with one pass over C;
//! - a product of few rows that reads B in place, without packing it.
//!
//! Operands are packed as *planes*, which are real matrices such as the real part and the imaginary part. The
//! microkernel multiplies planes.
//!
//! A product owns its blocks while it runs. That is the reason for every `unsafe` block in this folder.

mod kernel;
mod pack;
#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::cell::OnceCell;
use std::ops::Range;
use std::ptr::NonNull;

use pulp::Simd;

use super::memory;
use crate::device::{Accuracy, Gemm, Masked};
use crate::layout::{Block, Mask, intersect, panels, share};
use crate::scalar::simd::{WIDEST, dispatch, has_many_registers, has_widest_vectors, is_amd, prefetch, width};
use crate::scalar::{Scalar, real};
use crate::tuning::host::{
    GEMM_DEPTH, GEMM_FEW_COLUMNS, MAX_PACKED_ROWS, MAX_ROWS_FOR_UNPACKED_B, MIN_SIZE_FOR_3M, PACK_BUFFER_BYTES,
    PACKED_A_BYTES,
};
use pack::Packed;

/// Bytes in the *strip*, the buffer that holds the real products for one sliver of B until they are added to C.
const STRIP_BYTES: usize = 4 * MAX_ROWS_FOR_UNPACKED_B * WIDEST;

const B_BYTES: usize = PACK_BUFFER_BYTES - PACKED_A_BYTES - STRIP_BYTES;

/// Returns, for each real product, the planes of A and B that it multiplies. Planes 0, 1 and 2 are the real part, the
/// imaginary part and their sum.
fn pairings<T: Scalar>(product: &Gemm<T>) -> &'static [(usize, usize)] {
    let least = product.a.cols().min(product.c.rows()).min(product.c.cols());
    match T::IS_COMPLEX {
        false => &[(0, 0)],
        true if product.accuracy == Accuracy::Normwise && least >= MIN_SIZE_FOR_3M => &[(0, 0), (1, 1), (2, 2)],
        true => &[(0, 0), (1, 1), (0, 1), (1, 0)],
    }
}

/// Returns whether B should be read in place. That is the case when so few `rows` use each element of B that packing it
/// would take a tenth of the time.
pub(super) fn reads_b_in_place<T: Scalar>(product: &Gemm<T>, rows: usize) -> bool {
    let most = if has_widest_vectors() { MAX_ROWS_FOR_UNPACKED_B } else { MAX_PACKED_ROWS };
    !T::IS_COMPLEX && !product.b.is_transposed() && rows <= most && product.b.rows() >= 2 * GEMM_DEPTH
}

/// Computes a rectangle of the product's `c` on the calling thread.
///
/// # Safety
/// The blocks are in host memory, and no other thread uses that rectangle or writes the operands.
pub(super) unsafe fn multiply<T: Scalar>(product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
    let start = PackBuffer::of_thread().expect("a routine has reserved its threads' rooms").as_ptr();
    let [strip, packed_a, packed_b] =
        [0, STRIP_BYTES, STRIP_BYTES + PACKED_A_BYTES].map(|offset| start.wrapping_add(offset).cast());
    let loops = Loops {
        product,
        pairings: pairings(product),
        packs_b: !reads_b_in_place(product, rows.len()),
        strip,
        packed_a,
        packed_b,
    };
    // SAFETY: the caller guarantees access to the blocks, and the pack buffer belongs to this thread.
    dispatch!(|simd| unsafe { loops.for_registers(simd, rows, cols) });
}

/// Allocates the calling thread's pack buffer, unless it exists already. Returns false if the allocation fails.
pub(super) fn reserve_pack_buffer() -> bool {
    PackBuffer::of_thread().is_some()
}

/// A thread's buffer for packed operands.
struct PackBuffer(NonNull<u8>);

impl PackBuffer {
    /// Returns the start of the calling thread's buffer, or `None` if it cannot be allocated. The buffer is allocated
    /// on first use, and lives as long as the thread.
    fn of_thread() -> Option<NonNull<u8>> {
        thread_local!(static BUFFER: OnceCell<PackBuffer> = const { OnceCell::new() });
        BUFFER.with(|buffer| match buffer.get() {
            Some(buffer) => Some(buffer.0),
            None => memory::allocate(PACK_BUFFER_BYTES).map(|start| buffer.get_or_init(|| Self(start)).0),
        })
    }
}

impl Drop for PackBuffer {
    fn drop(&mut self) {
        // SAFETY: `of_thread` allocated the buffer with this size, and it is not used after the drop.
        unsafe { memory::free(self.0, PACK_BUFFER_BYTES) };
    }
}

/// The state shared by the loops around the microkernel, for one product on one thread.
struct Loops<'a, T: Scalar> {
    product: &'a Gemm<T>,
    pairings: &'static [(usize, usize)],
    packs_b: bool,
    /// The part of the pack buffer that holds the strip of real products.
    strip: *mut T::Real,
    /// The part of the pack buffer that holds a block of A.
    packed_a: *mut T::Real,
    /// The part of the pack buffer that holds a block of B.
    packed_b: *mut T::Real,
}

/// The product of one block of A with one block of B. It updates the given `rows` of `c`, and in each column only the
/// `kept` range.
struct Pass<'a, T: Scalar> {
    left: Packed<T::Real>,
    /// The packed block of B, which is filled only if `Loops::packs_b` is set. `b` is the same block in its original
    /// storage.
    right: Packed<T::Real>,
    b: Block<T>,
    beta: T,
    c: Block<T>,
    rows: Range<usize>,
    kept: &'a [Range<usize>],
    /// The next block of A, which is prefetched during this pass.
    next: Block<T>,
}

impl<T: Scalar> Loops<'_, T> {
    /// Chooses the register tile for the instruction set, and runs the product. The tile is `V` vectors by `N` columns,
    /// and fills three quarters of the registers.
    #[inline(always)]
    unsafe fn for_registers<S: Simd>(&self, simd: S, rows: Range<usize>, cols: Range<usize>) {
        // SAFETY: the product owns its blocks, and this rectangle of `c` belongs to the calling thread.
        unsafe {
            if const { has_many_registers::<T::Real, S>() } {
                self.blocks::<S, 3, 8>(simd, rows, cols)
            } else {
                self.blocks::<S, 2, 6>(simd, rows, cols)
            }
        }
    }

    #[inline(always)]
    unsafe fn blocks<S: Simd, const V: usize, const N: usize>(&self, simd: S, rows: Range<usize>, cols: Range<usize>) {
        let &Gemm { a, b, c, masked, .. } = self.product;
        let tile_rows = V * width::<T::Real, S>();
        let planes = 1 + self.pairings.iter().map(|pair| pair.0).max().unwrap_or(0);
        let mut beta = self.product.beta;
        let (of_a, of_c) = match masked {
            Masked::No => (Mask::everything(a), Mask::everything(c)),
            Masked::A(mask) => (mask, Mask::everything(c)),
            Masked::C(mask) => (Mask::everything(a), mask),
        };
        if matches!(masked, Masked::A(_)) && !beta.is_one() {
            // Scale C first, because the loops below skip rows in which the mask keeps no element of A.
            // SAFETY: the product owns its blocks, and this rectangle of `c` belongs to the calling thread.
            let elements = cols.clone().flat_map(|j| unsafe { c.row_range(rows.clone()).col_mut(j) });
            elements.for_each(|x| *x = if beta.is_zero() { beta } else { beta * *x });
            beta = T::one();
        }

        let terms = intersect(&(0..a.cols()), &of_a.t().rows_of_any(rows.clone()));
        let a_bytes = if V > 2 { PACKED_A_BYTES } else { PACKED_A_BYTES / 2 };
        let term_bytes = planes * size_of::<T::Real>();
        // An unpacked B should be read only once, so the depth is chosen for all rows to fit in one block of A.
        let deepest =
            if self.packs_b { GEMM_DEPTH } else { a_bytes / term_bytes / rows.len().next_multiple_of(tile_rows) };
        let deepest = deepest.min(if cols.len() <= GEMM_FEW_COLUMNS { GEMM_DEPTH / 2 } else { GEMM_DEPTH });
        let even = |len: usize, most: usize, unit: usize| len.div_ceil(len.div_ceil(most)).next_multiple_of(unit);
        let depth = even(terms.len().max(1), deepest, 1);
        let fitting = |bytes: usize, unit: usize| bytes / (depth * term_bytes) / unit * unit;
        let height =
            fitting(a_bytes, tile_rows).min(if self.packs_b { MAX_PACKED_ROWS } else { MAX_ROWS_FOR_UNPACKED_B });
        for cols in panels(cols.clone(), even(cols.len(), fitting(B_BYTES, N), N)) {
            let kept: Vec<Range<usize>> = cols.clone().map(|j| intersect(&rows, &of_c.rows_of(j))).collect();
            for inner in panels(terms.clone(), depth) {
                let rows = intersect(&(kept[0].start..kept[kept.len() - 1].end), &of_a.rows_of_any(inner.clone()));
                let beta = if inner.start == terms.start { beta } else { T::one() };
                // SAFETY: the product owns its blocks, and the block sizes were chosen to fit the pack buffer.
                unsafe {
                    let right = Packed::new(self.packed_b, N, planes, inner.len());
                    if self.packs_b {
                        right.fill(simd, b.sub(inner.clone(), cols.clone()).t());
                    }
                    for block in panels(rows.clone(), height) {
                        let used = intersect(&inner, &of_a.t().rows_of_any(block.clone()));
                        let left = Packed::new(self.packed_a, tile_rows, planes, used.len());
                        left.fill(simd, a.sub(block.clone(), used.clone()));
                        left.confine(of_a, block.clone(), used.clone());
                        // Intel cores stall on this many prefetch instructions, and their hardware prefetcher streams A
                        // better without them.
                        let fetched = if is_amd() { height } else { 0 };
                        let next = a.sub(block.end..rows.end.min(block.end + fetched), inner.clone()).stored();
                        let right = right.after(used.start - inner.start);
                        let b = b.sub(used, cols.clone());
                        let c = c.col_range(cols.clone());
                        self.strips::<S, V, N>(simd, Pass { left, right, b, beta, c, rows: block, kept: &kept, next });
                    }
                }
            }
        }
    }

    /// Runs one pass, `N` columns of C at a time.
    #[inline(always)]
    unsafe fn strips<S: Simd, const V: usize, const N: usize>(&self, simd: S, pass: Pass<'_, T>) {
        let Pass { left, right, b, beta, c, rows, kept, next } = pass;
        let tile_rows = V * width::<T::Real, S>();
        let strip = self.strip;
        let height = rows.len().next_multiple_of(tile_rows);
        let calls = self.pairings.len() * height / tile_rows * c.cols().div_ceil(N);
        let mut prefetch_a = Prefetcher::new(next, calls);
        for (sliver, kept) in kept.chunks(N).enumerate() {
            let some = intersect(&rows, &(kept[0].start..kept[kept.len() - 1].end));
            if some.is_empty() {
                continue;
            }
            let tiles = (some.start - rows.start) / tile_rows..(some.end - rows.start).div_ceil(tile_rows);
            let cols = sliver * N..sliver * N + kept.len();
            let next_b = b.col_range(cols.end..if self.packs_b { cols.end } else { b.cols().min(cols.end + N) });
            let mut prefetch_b = Prefetcher::new(next_b, self.pairings.len() * tiles.len());

            // A real tile that lies wholly inside the mask is added directly to C. Other tiles are stored in the strip
            // first.
            let every = intersect(&rows, &(kept[kept.len() - 1].start..kept[0].end));
            let first = (every.start - rows.start).div_ceil(tile_rows);
            let is_direct = !T::IS_COMPLEX && beta.is_one() && kept.len() == N;
            let direct = first..first.max(if is_direct { (every.end - rows.start) / tile_rows } else { 0 });
            for (index, &(of_a, of_b)) in self.pairings.iter().enumerate() {
                for tile in tiles.clone() {
                    prefetch_a.step();
                    prefetch_b.step();
                    // Prefetch the tile of C while its products are computed.
                    for j in share(cols.len(), index, self.pairings.len()) {
                        prefetch(c.at(rows.start + tile * tile_rows, cols.start + j), tile_rows);
                    }
                    // SAFETY: the packed slivers are padded to full width, and the tile is written within C or within
                    // the strip.
                    unsafe {
                        let depth = left.depth;
                        let a = left.sliver(tile, of_a);
                        let sums = if T::IS_COMPLEX || self.packs_b {
                            let b = from_fn(|j| right.sliver(sliver, of_b).add(j));
                            kernel::product::<T::Real, S, V, N, N>(simd, depth, a, b)
                        } else {
                            let b = from_fn(|j| b.at(0, (cols.start + j).min(cols.end - 1)).cast_const().cast());
                            kernel::product::<T::Real, S, V, N, 1>(simd, depth, a, b)
                        };
                        if direct.contains(&tile) {
                            let out = c.at(rows.start + tile * tile_rows, cols.start).cast();
                            kernel::add(simd, self.product.alpha.reals().0, sums, out, c.ld());
                        } else {
                            let out = strip.add(index * N * height + tile * tile_rows);
                            kernel::store::<T::Real, S, V, N>(sums, out, height);
                        }
                    }
                }
            }
            let [top, bottom] = [direct.start, direct.end].map(|tile| rows.end.min(rows.start + tile * tile_rows));
            for part in [rows.start..top, bottom..rows.end].iter().filter(|part| !part.is_empty()) {
                for (j, kept) in kept.iter().enumerate() {
                    let kept = intersect(part, kept);
                    // SAFETY: the product owns its blocks, and this rectangle of `c` belongs to the calling thread.
                    unsafe {
                        let column = c.row_range(kept.clone()).col_mut(cols.start + j);
                        self.combine_products(
                            strip.add(j * height + kept.start - rows.start),
                            N * height,
                            beta,
                            column,
                        );
                    }
                }
            }
        }
    }

    /// Combines the real products in the strip, and updates one column of C with the result. The products start at
    /// `first` and lie `stride` apart.
    #[inline(always)]
    unsafe fn combine_products(&self, first: *const T::Real, stride: usize, beta: T, column: &mut [T]) {
        // SAFETY: each product is as long as the column.
        let term = |product: usize, i: usize| unsafe { *first.add(product * stride + i) };
        let alpha = self.product.alpha;
        let join = T::from_reals;
        match self.pairings.len() {
            _ if !T::IS_COMPLEX => update(alpha, beta, column, |i| join(term(0, i), real(0.0))),
            3 => update(alpha, beta, column, |i| join(term(0, i) - term(1, i), term(2, i) - term(0, i) - term(1, i))),
            _ => update(alpha, beta, column, |i| join(term(0, i) - term(1, i), term(2, i) + term(3, i))),
        }
    }
}

/// `column[i] = alpha value(i) + beta column[i]`.
#[inline(always)]
fn update<T: Scalar>(alpha: T, beta: T, column: &mut [T], value: impl Fn(usize) -> T) {
    let elements = column.iter_mut().enumerate();
    let (factor, imaginary) = alpha.reals();
    if beta.is_zero() {
        elements.for_each(|(i, x)| *x = alpha * value(i));
    } else if beta.is_one() && imaginary == real(0.0) {
        elements.for_each(|(i, x)| *x += T::from_reals(factor * value(i).reals().0, factor * value(i).reals().1));
    } else {
        elements.for_each(|(i, x)| *x = alpha * value(i) + beta * *x);
    }
}

/// Prefetches a block in equal steps, so that the memory traffic overlaps the microkernel's arithmetic.
struct Prefetcher<T> {
    block: Block<T>,
    column: usize,
    row: usize,
    each: usize,
}

impl<T> Prefetcher<T> {
    #[inline(always)]
    fn new(block: Block<T>, steps: usize) -> Self {
        Self { block, column: 0, row: 0, each: block.len().div_ceil(steps.max(1)) }
    }

    #[inline(always)]
    fn step(&mut self) {
        let mut left = self.each;
        while left > 0 && self.column < self.block.cols() {
            let len = left.min(self.block.rows() - self.row);
            prefetch(self.block.at(self.row, self.column), len);
            (left, self.row) = (left - len, self.row + len);
            if self.row == self.block.rows() {
                (self.row, self.column) = (0, self.column + 1);
            }
        }
    }
}
