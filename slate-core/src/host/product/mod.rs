//! The library's own serial gemm, in the loops of Goto and van de Geijn (ACM Trans. Math. Softw. 34, 2008).
//!
//! It does what no BLAS offers: staircases, conjugation without transposition, a complex product from three
//! real ones with one pass over C, and a product of few rows that reads B where it lies. Operands are packed as
//! *planes* of reals, and the kernel multiplies planes.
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
use pack::Packed;

/// Terms of a sum that the kernel takes at once. A sliver of B then stays in the first cache.
const DEPTH: usize = 256;

/// With no more columns than this, packing A is a quarter of the time, and goes faster in blocks of half the depth.
const FEW_COLUMNS: usize = 96;

/// Bytes in the packed block of A, which stays in the second cache. Processors with 16 registers have half as much of that.
const A_BYTES: usize = 384 << 10;

/// Bytes in the strip of real products.
const STRIP_BYTES: usize = 4 * MOST_FLAT_ROWS * WIDEST;

/// Bytes for both and for the block of B: two huge pages, which spare the kernel its misses of the TLB.
const ROOM_BYTES: usize = 4 << 20;
const B_BYTES: usize = ROOM_BYTES - A_BYTES - STRIP_BYTES;

/// The most rows in a block of A. Their products with a sliver of B stay in the first cache too.
const MOST_ROWS: usize = 192;

/// The same for the one block of a product that does not pack B, with AVX-512: a whole panel of reflectors.
const MOST_FLAT_ROWS: usize = 288;

/// With fewer terms, the third plane costs more than the fourth product.
const LEAST_FOR_3M: usize = 16;

/// The planes of A and B in each real product. Planes 0, 1 and 2 are the real part, the imaginary part and their sum.
fn pairings<T: Scalar>(product: &Gemm<T>) -> &'static [(usize, usize)] {
    let least = product.a.cols().min(product.c.rows()).min(product.c.cols());
    match T::IS_COMPLEX {
        false => &[(0, 0)],
        true if product.accuracy == Accuracy::Normwise && least >= LEAST_FOR_3M => &[(0, 0), (1, 1), (2, 2)],
        true => &[(0, 0), (1, 1), (0, 1), (1, 0)],
    }
}

/// Whether B is better left unpacked: so few `rows` use each of its elements that a copy would be a tenth of the time.
pub(super) fn reads_b_in_place<T: Scalar>(product: &Gemm<T>, rows: usize) -> bool {
    let most = if has_widest_vectors() { MOST_FLAT_ROWS } else { MOST_ROWS };
    !T::IS_COMPLEX && !product.b.is_transposed() && rows <= most && product.b.rows() >= 2 * DEPTH
}

/// Computes a rectangle of the product's `c` on the calling thread.
///
/// # Safety
/// The blocks are in host memory, and no other thread uses that rectangle or writes the operands.
pub(super) unsafe fn multiply<T: Scalar>(product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
    let start = Room::of_thread().expect("a routine has reserved its threads' rooms").as_ptr();
    let [strip, packed_a, packed_b] =
        [0, STRIP_BYTES, STRIP_BYTES + A_BYTES].map(|offset| start.wrapping_add(offset).cast());
    let loops = Loops {
        product,
        pairings: pairings(product),
        packs_b: !reads_b_in_place(product, rows.len()),
        strip,
        packed_a,
        packed_b,
    };
    // SAFETY: passed on to the caller.
    dispatch!(|simd| unsafe { loops.for_registers(simd, rows, cols) });
}

/// Whether the calling thread has its memory for packing, or has now been given it.
pub(super) fn reserve_room() -> bool {
    Room::of_thread().is_some()
}

/// A thread's memory for packing.
struct Room(NonNull<u8>);

impl Room {
    /// The start of the calling thread's, which lasts as long as the thread.
    fn of_thread() -> Option<NonNull<u8>> {
        thread_local!(static ROOM: OnceCell<Room> = const { OnceCell::new() });
        ROOM.with(|room| match room.get() {
            Some(room) => Some(room.0),
            None => memory::allocate(ROOM_BYTES).map(|start| room.get_or_init(|| Self(start)).0),
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // SAFETY: the allocation made above.
        unsafe { memory::free(self.0, ROOM_BYTES) };
    }
}

struct Loops<'a, T: Scalar> {
    product: &'a Gemm<T>,
    pairings: &'static [(usize, usize)],
    packs_b: bool,
    /// The thread's room for a strip of real products.
    strip: *mut T::Real,
    /// That for a block of A.
    packed_a: *mut T::Real,
    /// That for a block of B.
    packed_b: *mut T::Real,
}

/// The product of a block of A with one of B, which updates the `kept` elements in some `rows` of `c`.
struct Pass<'a, T: Scalar> {
    left: Packed<T::Real>,
    /// The block of B, if it is packed, and as it lies.
    right: Packed<T::Real>,
    b: Block<T>,
    beta: T,
    c: Block<T>,
    rows: Range<usize>,
    kept: &'a [Range<usize>],
    /// The block of A that is fetched meanwhile.
    next: Block<T>,
}

impl<T: Scalar> Loops<'_, T> {
    /// The kernel's tile is `V` vectors by `N` columns, and fills three quarters of the registers.
    #[inline(always)]
    unsafe fn for_registers<S: Simd>(&self, simd: S, rows: Range<usize>, cols: Range<usize>) {
        // SAFETY: see the module's note.
        unsafe {
            if has_many_registers::<T::Real, S>() {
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
            // Some rows may meet no kept element.
            // SAFETY: see the module's note.
            let elements = cols.clone().flat_map(|j| unsafe { c.row_range(rows.clone()).col_mut(j) });
            elements.for_each(|x| *x = if beta.is_zero() { beta } else { beta * *x });
            beta = T::one();
        }

        let terms = intersect(&(0..a.cols()), &of_a.t().rows_of_any(rows.clone()));
        let a_bytes = if V > 2 { A_BYTES } else { A_BYTES / 2 };
        let term_bytes = planes * size_of::<T::Real>();
        // An unpacked B is read once, so all rows make one block.
        let deepest = if self.packs_b { DEPTH } else { a_bytes / term_bytes / rows.len().next_multiple_of(tile_rows) };
        let deepest = deepest.min(if cols.len() <= FEW_COLUMNS { DEPTH / 2 } else { DEPTH });
        let even = |len: usize, most: usize, unit: usize| len.div_ceil(len.div_ceil(most)).next_multiple_of(unit);
        let depth = even(terms.len().max(1), deepest, 1);
        let fitting = |bytes: usize, unit: usize| bytes / (depth * term_bytes) / unit * unit;
        let height = fitting(a_bytes, tile_rows).min(if self.packs_b { MOST_ROWS } else { MOST_FLAT_ROWS });
        for cols in panels(cols.clone(), even(cols.len(), fitting(B_BYTES, N), N)) {
            let kept: Vec<Range<usize>> = cols.clone().map(|j| intersect(&rows, &of_c.rows_of(j))).collect();
            for inner in panels(terms.clone(), depth) {
                let rows = intersect(&(kept[0].start..kept[kept.len() - 1].end), &of_a.rows_of_any(inner.clone()));
                let beta = if inner.start == terms.start { beta } else { T::one() };
                // SAFETY: see the module's note. The blocks were sized to fit the room.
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
                        // Intel's cores stall on so many hints, and stream A better by themselves.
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

    /// Takes `N` columns at a time.
    #[inline(always)]
    unsafe fn strips<S: Simd, const V: usize, const N: usize>(&self, simd: S, pass: Pass<'_, T>) {
        let Pass { left, right, b, beta, c, rows, kept, next } = pass;
        let tile_rows = V * width::<T::Real, S>();
        let strip = self.strip;
        let height = rows.len().next_multiple_of(tile_rows);
        let calls = self.pairings.len() * height / tile_rows * c.cols().div_ceil(N);
        let mut ahead = Fetcher::new(next, calls);
        for (sliver, kept) in kept.chunks(N).enumerate() {
            let some = intersect(&rows, &(kept[0].start..kept[kept.len() - 1].end));
            if some.is_empty() {
                continue;
            }
            let tiles = (some.start - rows.start) / tile_rows..(some.end - rows.start).div_ceil(tile_rows);
            let cols = sliver * N..sliver * N + kept.len();
            let next_b = b.col_range(cols.end..if self.packs_b { cols.end } else { b.cols().min(cols.end + N) });
            let mut coming = Fetcher::new(next_b, self.pairings.len() * tiles.len());

            // Real tiles that are kept whole go straight into C, and the others by way of the strip.
            let every = intersect(&rows, &(kept[kept.len() - 1].start..kept[0].end));
            let first = (every.start - rows.start).div_ceil(tile_rows);
            let is_direct = !T::IS_COMPLEX && beta.is_one() && kept.len() == N;
            let direct = first..first.max(if is_direct { (every.end - rows.start) / tile_rows } else { 0 });
            for (index, &(of_a, of_b)) in self.pairings.iter().enumerate() {
                for tile in tiles.clone() {
                    ahead.step();
                    coming.step();
                    // The tile of C arrives while its products are made.
                    for j in share(cols.len(), index, self.pairings.len()) {
                        prefetch(c.at(rows.start + tile * tile_rows, cols.start + j), tile_rows);
                    }
                    // SAFETY: whole slivers, and a tile within C or the strip.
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
                    // SAFETY: see the module's note.
                    unsafe {
                        let column = c.row_range(kept.clone()).col_mut(cols.start + j);
                        self.deliver(strip.add(j * height + kept.start - rows.start), N * height, beta, column);
                    }
                }
            }
        }
    }

    /// Adds the real products, which lie `apart`, up into a column of C.
    #[inline(always)]
    unsafe fn deliver(&self, first: *const T::Real, apart: usize, beta: T, column: &mut [T]) {
        // SAFETY: each product is as long as the column.
        let term = |product: usize, i: usize| unsafe { *first.add(product * apart + i) };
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

/// Brings a block near in equal steps, so that the memory works while the kernel does.
struct Fetcher<T> {
    block: Block<T>,
    column: usize,
    row: usize,
    each: usize,
}

impl<T> Fetcher<T> {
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
