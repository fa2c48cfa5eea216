//! Cuts a product into chunks for the threads, and a staircase into rectangles for the BLAS.

use std::ops::Range;

use super::Blas;
use crate::device::{Gemm, Masked};
use crate::layout::{Block, Mask, intersect, share};
use crate::scalar::{Scalar, components};
use crate::tasks::Team;

/// Real multiply-adds in the smallest chunk that is worth waking a thread for.
const LEAST_WORK: usize = 1 << 20;

/// Real multiply-adds in a chunk of the backlog. The caller answers no message while it runs one.
const BACKLOG_WORK: usize = 1 << 28;

/// Chunks start at multiples of this, which the register tiles of the usual kernels divide.
const GRAIN: usize = 24;

/// The edge of a staircase goes through a temporary tile of this shape.
const EDGE_ROWS: usize = 128;
const EDGE_COLS: usize = 32;

pub(super) fn submit<T: Scalar>(team: &Team, blas: &'static Blas, product: Gemm<T>) {
    let (m, n) = (product.c.rows(), product.c.cols());
    let work = (m * n).saturating_mul(product.a.cols() * components::<T>().pow(2));
    // Chunks of a staircase differ in size, so it takes more of them to keep all threads busy.
    let each = if matches!(product.masked, Masked::No) { 2 } else { 6 };
    let for_threads = if team.threads() > 1 { each * team.threads() } else { 1 };
    let for_messages = if team.is_deferring() { work / BACKLOG_WORK } else { 0 };
    let chunks = for_threads.max(for_messages).min(work / LEAST_WORK).max(1);

    // The BLAS packs `a` once for each chunk across, and `b` once for each chunk down.
    let packed = |down: &usize| chunks.div_ceil(*down) * m + down * n;
    let down = (1..=chunks.min(m.div_ceil(GRAIN))).min_by_key(packed).unwrap_or(1);
    let across = chunks.div_ceil(down).min(n.div_ceil(GRAIN));
    let part = |len: usize, index: usize, parts: usize| {
        let grains = share(len.div_ceil(GRAIN), index, parts);
        grains.start * GRAIN..len.min(grains.end * GRAIN)
    };
    team.submit(down * across, move |chunk| {
        // SAFETY: the operation owns its blocks, and each chunk writes its own rectangle of `c`.
        unsafe { compute(blas, product, part(m, chunk % down, down), part(n, chunk / down, across)) }
    });
}

/// # Safety
/// As for [`Blas::gemm`], on this rectangle of `c`.
unsafe fn compute<T: Scalar>(blas: &Blas, product: Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
    let Gemm { a, b, c, .. } = product;
    let part = |rows: Range<usize>, cols: Range<usize>| Gemm {
        a: a.row_range(rows.clone()),
        b: b.col_range(cols.clone()),
        c: c.sub(rows, cols),
        ..product
    };
    // SAFETY: every product below writes within the rectangle, or to the local tile.
    unsafe {
        match product.masked {
            Masked::No => blas.gemm(part(rows, cols)),
            Masked::C(mask) => cover::<T>(mask, rows, cols, |rows, cols, edge| {
                let whole = part(rows.clone(), cols.clone());
                let Some(tile) = edge else { return blas.gemm(whole) };
                blas.gemm(Gemm { beta: T::zero(), c: tile, ..whole });
                for_kept(mask, rows, cols, tile, c, |new, old| {
                    *old = if product.beta.is_zero() { *new } else { *new + product.beta * *old };
                });
            }),
            Masked::A(mask) => {
                let c = c.col_range(cols.clone());
                if !product.beta.is_one() {
                    let scaled = |x: T| if product.beta.is_zero() { T::zero() } else { product.beta * x };
                    (0..c.cols()).flat_map(|j| c.row_range(rows.clone()).col_mut(j)).for_each(|x| *x = scaled(*x));
                }
                // The staircase is cut as it is stored.
                let turn = |rows: Range<usize>, cols: Range<usize>| {
                    if a.is_transposed() { (cols, rows) } else { (rows, cols) }
                };
                let mask = if a.is_transposed() { mask.t() } else { mask };
                let (stored_rows, stored_cols) = turn(rows, 0..a.cols());
                cover::<T>(mask, stored_rows, stored_cols, |stored_rows, stored_cols, edge| {
                    let (rows, inner) = turn(stored_rows.clone(), stored_cols.clone());
                    let piece = edge.map_or(a.sub(rows.clone(), inner.clone()), |tile| {
                        tile.elements().fill(T::zero());
                        for_kept(mask, stored_rows, stored_cols, tile, a.stored(), |copy, kept| *copy = *kept);
                        tile.oriented_like(a)
                    });
                    blas.gemm(Gemm {
                        a: piece,
                        b: b.sub(inner, cols.clone()),
                        beta: T::one(),
                        c: c.row_range(rows),
                        ..product
                    });
                });
            }
        }
    }
}

/// [`Mask::cover`], with scratch of the calling thread's own.
fn cover<T: Scalar>(
    mask: Mask,
    rows: Range<usize>,
    cols: Range<usize>,
    visit: impl FnMut(Range<usize>, Range<usize>, Option<Block<T>>),
) {
    let mut buffer = vec![T::zero(); EDGE_ROWS * EDGE_COLS];
    // SAFETY: the buffer is that large, and outlives the visits.
    mask.cover(rows, cols, unsafe { Block::from_raw(buffer.as_mut_ptr(), EDGE_ROWS, EDGE_COLS, EDGE_ROWS) }, visit);
}

/// Calls `pair` with the address in `tile` and in `matrix` of each kept element of a rectangle.
#[inline(always)]
fn for_kept<T>(
    mask: Mask,
    rows: Range<usize>,
    cols: Range<usize>,
    tile: Block<T>,
    matrix: Block<T>,
    pair: impl Fn(*mut T, *mut T),
) {
    for j in cols.clone() {
        let kept = intersect(&rows, &mask.rows_of(j));
        let (ours, theirs) = (tile.at(kept.start - rows.start, j - cols.start), matrix.at(kept.start, j));
        (0..kept.len()).for_each(|i| pair(ours.wrapping_add(i), theirs.wrapping_add(i)));
    }
}
