//! Products in which A or C is a staircase, such as a rank's part of a triangle.
//!
//! The staircase is cut into strips, and each strip into equal tiles that lie wholly inside it. All tiles are one batch
//! of the vendor's gemm. One launch of our own kernel does the [edges] that are left.
//!
//! ```text
//!   | e                   |
//!   | 0 0 0 e             |     a masked A, with tiles that are 3 long
//!   | 0 0 0 e e e         |     0, 1: a strip's partial products
//!   | 0 0 0 1 1 1 e e     |     e: the edge, whose kernel adds them
//! ```

use std::ops::Range;

use slate_core::device::{Gemm, IndexedCopy, Masked};
use slate_core::layout::{Block, Mask, intersect, panels};
use slate_core::scalar::Scalar;
use slate_core::tuning::Tuning;
use slate_core::tuning::gpu::{MAX_BATCHED_STRIPS, MAX_JOINED_STRIPS};

use super::super::copy;
use super::blas::multiply_listed;
use super::edges::{self, Edge};
use super::{multiply_in_parts, suits_blas, tiles_in, unmasked};
use crate::gpu::Gpu;

/// Returns the unmasked product for some `rows` and `cols` of the result, and for the range `inner` of k.
fn part<T: Scalar>(gemm: Gemm<T>, rows: &Range<usize>, cols: &Range<usize>, inner: &Range<usize>) -> Gemm<T> {
    let a = gemm.a.sub(rows.clone(), inner.clone());
    let b = gemm.b.sub(inner.clone(), cols.clone());
    Gemm { a, b, c: gemm.c.sub(rows.clone(), cols.clone()), masked: Masked::No, ..gemm }
}

/// Returns the longest range within `range` whose ends are multiples of `len`. If there is none, it is empty, at the
/// start of `range`.
fn whole_tiles(range: &Range<usize>, len: usize) -> Range<usize> {
    let tiles = range.start.next_multiple_of(len)..range.end / len * len;
    if tiles.is_empty() { range.start..range.start } else { tiles }
}

/// A strip of A's rows.
struct Strip {
    rows: Range<usize>,
    /// The columns in which some of the rows are kept.
    some: Range<usize>,
    /// The columns in which all of them are kept.
    every: Range<usize>,
}

impl Strip {
    /// The work that is left if the vendor's gemm does the columns `covered`.
    fn edge(&self, cols: usize, covered: Range<usize>, partials: Range<usize>) -> Edge {
        let inner = [self.some.start..covered.start, covered.end..self.some.end];
        Edge {
            rows: self.rows.clone(),
            cols: 0..cols,
            inner,
            unmasked: self.every.clone(),
            partials,
            first_partial_row: 0,
        }
    }
}

/// Computes a product whose operand A has this `mask`.
pub fn with_masked_operand<T: Scalar>(gpu: &Gpu, gemm: Gemm<T>, mask: Mask) {
    let Gemm { a, c, .. } = gemm;
    let Tuning { tile, filling_tiles, .. } = gpu.tuning.get();
    let strips = |height: usize| {
        Vec::from_iter(panels(0..a.rows(), height).map(|rows| {
            let [some, every] = mask.t().kept_rows(rows.clone(), a.cols());
            Strip { rows, some, every }
        }))
    };
    // The strips that would fill the GPU in one plain gemm.
    let filling = filling_tiles.div_ceil(tiles_in(tile, c.cols()));
    if filling > MAX_JOINED_STRIPS && a.rows() >= tile && suits_blas(gemm) {
        return in_batches(gpu, gemm, &strips(tile));
    }

    // Each strip is a large product by itself. Neighbours with the same columns are joined.
    let strips = strips(tile * filling.min(MAX_JOINED_STRIPS));
    let covered = |strip: &Strip| whole_tiles(&strip.every, if strip.every == strip.some { 1 } else { tile });
    let all = strips.iter().map(|strip| strip.edge(c.cols(), covered(strip), 0..0));
    let has_work = |edge: &Edge| !gemm.beta.is_one() || edge.inner.iter().any(|range| !range.is_empty());
    edges::multiply(gpu, gemm, &Vec::from_iter(all.filter(has_work)), None);
    for joined in strips.chunk_by(|x, y| covered(x) == covered(y)).filter(|joined| !covered(&joined[0]).is_empty()) {
        let rows = joined[0].rows.start..joined[joined.len() - 1].rows.end;
        unmasked(gpu, Gemm { beta: T::one(), ..part(gemm, &rows, &(0..c.cols()), &covered(&joined[0])) });
    }
}

/// Chooses the length of A's tiles, for a result of `cols` columns. Long tiles leave more to the slower kernel for the
/// edges, and short tiles have more partial products to store. The two costs balance near half the geometric mean of
/// `cols` and a strip's length. But there must be enough tiles to fill the GPU, and one strip's partial products must
/// fit in the scratch.
fn tile_length(strips: &[Strip], tuning: Tuning, cols: usize, scratch_len: usize) -> usize {
    let Tuning { tile, filling_tiles, .. } = tuning;
    let longest = strips.iter().map(|strip| strip.every.len()).max().unwrap_or(0);
    let fills = |len: &usize| {
        let count: usize = strips.iter().map(|strip| whole_tiles(&strip.every, *len).len() / len).sum();
        count * tiles_in(tile, cols) >= filling_tiles
    };
    let balanced = ((longest * cols / 4).isqrt() / tile).max(2);
    let filling = (2..=balanced).rev().map(|tiles| tiles * tile).find(fills).unwrap_or(2 * tile);
    filling.max((longest * tile * cols).div_ceil(scratch_len).next_multiple_of(tile))
}

/// Multiplies the strips in equal tiles. A batch has as many strips as the lane's scratch has room for.
fn in_batches<T: Scalar>(gpu: &Gpu, gemm: Gemm<T>, strips: &[Strip]) {
    let tile = gpu.tuning.get().tile;
    let cols = 0..gemm.c.cols();
    let scratch = gpu.lane().scratch.cast::<T>();
    let len = tile_length(strips, gpu.tuning.get(), cols.len(), scratch.len());
    let partial = |number: usize| scratch.carve(number * tile * cols.len(), tile, cols.len());
    let mut products = Vec::new();
    let mut edges = Vec::new();
    let finish = |products: &mut Vec<[Block<T>; 3]>, edges: &mut Vec<Edge>| {
        multiply_listed(gpu, T::one(), T::zero(), &std::mem::take(products));
        edges::multiply(gpu, gemm, &std::mem::take(edges), Some(partial(0)));
    };
    for strip in strips {
        let covered = whole_tiles(&strip.every, len);
        if (products.len() + covered.len() / len) * partial(0).len() > scratch.len() {
            finish(&mut products, &mut edges);
        }
        // A short last strip gets the rows above it as well. Their products are not used.
        let rows = strip.rows.end - tile..strip.rows.end;
        let first = products.len();
        for inner in panels(covered.clone(), len) {
            let Gemm { a, b, .. } = part(gemm, &rows, &cols, &inner);
            products.push([a, b, partial(products.len())]);
        }
        edges.push(Edge {
            first_partial_row: strip.rows.start - rows.start,
            ..strip.edge(cols.len(), covered, first..products.len())
        });
    }
    finish(&mut products, &mut edges);
}

/// Computes a product whose result C has this `mask`.
pub fn with_masked_result<T: Scalar>(gpu: &Gpu, gemm: Gemm<T>, mask: Mask) {
    let Gemm { alpha, a, beta, c, .. } = gemm;
    if !gpu.is_filled_by(c.rows(), c.cols()) && a.cols() > c.rows().max(c.cols()) && suits_blas(gemm) {
        // A small result with a long sum fills the GPU only if all of it is computed, in parts.
        let scratch = gpu.lane().scratch.cast::<T>();
        let whole = scratch.carve(0, c.rows(), c.cols());
        let product = Gemm::new(alpha, a, gemm.b, T::zero(), whole);
        multiply_in_parts(gpu, product, scratch.row_range(whole.len().next_multiple_of(2)..scratch.len()));
        return copy::run(gpu, &[IndexedCopy { beta, mask, ..IndexedCopy::whole(whole, c) }]);
    }
    let mut cut = Cut { gpu, gemm, mask, tile: gpu.tuning.get().tile, products: Vec::new(), edges: Vec::new() };
    cut.rectangle(0..gemm.c.rows(), 0..gemm.c.cols());
    multiply_listed(gpu, gemm.alpha, gemm.beta, &cut.products);
    edges::multiply(gpu, gemm, &cut.edges, None);
}

/// Cuts a masked result into large rectangles, which it multiplies at once, and into tiles and edges, which it
/// collects.
struct Cut<'a, T> {
    gpu: &'a Gpu,
    gemm: Gemm<T>,
    mask: Mask,
    tile: usize,
    products: Vec<[Block<T>; 3]>,
    edges: Vec<Edge>,
}

impl<T: Scalar> Cut<'_, T> {
    /// Returns the `rows` in which some of the `cols` are kept, and the whole tiles in which all are.
    fn kept(&self, rows: &Range<usize>, cols: &Range<usize>) -> [Range<usize>; 2] {
        let [some, every] = self.mask.kept_rows(cols.clone(), rows.end).map(|kept| intersect(&kept, rows));
        let tiles = whole_tiles(&every, self.tile);
        let tiles = if tiles.is_empty() { some.start..some.start } else { tiles };
        [some, tiles]
    }

    fn part(&self, rows: &Range<usize>, cols: &Range<usize>) -> Gemm<T> {
        part(self.gemm, rows, cols, &(0..self.gemm.a.cols()))
    }

    /// Does the kept elements of a rectangle. A plain gemm is the fastest way for a wide part that is kept entirely.
    fn rectangle(&mut self, rows: Range<usize>, cols: Range<usize>) {
        if cols.len() <= MAX_BATCHED_STRIPS * self.tile {
            return panels(cols, self.tile).for_each(|strip| self.strip(&rows, strip));
        }
        let [some, whole] = self.kept(&rows, &cols);
        if !whole.is_empty() {
            unmasked(self.gpu, self.part(&whole, &cols));
        }
        let middle = cols.start + (cols.len() / 2).next_multiple_of(self.tile);
        for rows in [some.start..whole.start, whole.end..some.end].into_iter().filter(|rows| !rows.is_empty()) {
            self.rectangle(rows.clone(), cols.start..middle);
            self.rectangle(rows, middle..cols.end);
        }
    }

    /// Does the kept elements in some `rows` of a strip that is at most a tile wide.
    fn strip(&mut self, rows: &Range<usize>, cols: Range<usize>) {
        let [some, whole] = self.kept(rows, &cols);
        if cols.len() == self.tile && suits_blas(self.gemm) {
            for rows in panels(whole.clone(), self.tile) {
                let Gemm { a, b, c, .. } = self.part(&rows, &cols);
                self.products.push([a, b, c]);
            }
        } else if !whole.is_empty() {
            unmasked(self.gpu, self.part(&whole, &cols));
        }
        let inner = 0..self.gemm.a.cols();
        for cols in panels(cols, edges::SIDE) {
            let [kept, _] = self.kept(rows, &cols);
            for rows in [some.start..whole.start, whole.end..some.end].map(|rows| intersect(&rows, &kept)) {
                let unmasked = inner.clone();
                self.edges.push(Edge {
                    rows,
                    cols: cols.clone(),
                    inner: [inner.clone(), 0..0],
                    unmasked,
                    partials: 0..0,
                    first_partial_row: 0,
                });
            }
        }
    }
}
