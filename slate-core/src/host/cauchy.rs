//! A product with a Cauchy-like matrix. Each thread takes some rows through all the terms. It generates a term's factor in
//! the first cache, and reads the columns where they lie, so nothing is packed.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use crate::device::{Cauchy, Effect, Point, Term};
use crate::layout::{Block, panels, share};
use crate::scalar::simd::{Vector, dispatch, has_many_registers, prefetch, width, zeros};
use crate::scalar::{Scalar, real};
use crate::tasks::Team;

/// Columns of the kernel's tile. It divides a leaf's poles, and an expansion's nodes.
const TILE_COLUMNS: usize = 5;

/// Multiply-adds in the smallest chunk that is worth waking a thread for.
const LEAST_WORK: usize = 1 << 19;

pub(super) fn submit<R: Scalar>(team: &Team, product: Cauchy<R>) {
    let unit = Cauchy::<R>::ROWS;
    let rows = product.sources.rows();
    assert!(rows.is_multiple_of(unit), "the rows of a Cauchy product make whole vectors");
    let chunks = (rows * product.work_in_row() / LEAST_WORK).clamp(1, team.threads()).min(rows / unit);
    team.submit(chunks, move |chunk| {
        let units = share(rows / unit, chunk, chunks);
        let mut factor = Vec::new();
        dispatch!(|simd| for (index, term) in product.terms.iter().enumerate() {
            let rows = units.start * unit..units.end * unit;
            // SAFETY: see the module's note.
            unsafe {
                generate(&product, term, &mut factor);
                multiply(simd, Pass::new(&product, index, &factor), rows);
            }
        });
    });
}

/// Sets `factor` to the term's, column after column.
#[inline(always)]
unsafe fn generate<R: Scalar>(product: &Cauchy<R>, term: &Term, factor: &mut Vec<R>) {
    let [from, to] = [product.points(term.from), product.points(term.to)];
    if factor.len() < from.rows() * to.rows() {
        factor.resize(from.rows() * to.rows(), R::zero());
    }
    for (j, column) in factor.chunks_exact_mut(from.rows()).take(to.rows()).enumerate() {
        // SAFETY: see the module's note.
        unsafe {
            let y = Point { origin: *to.at(j, 0), offset: *to.at(j, 1), weight: term.scale * *to.at(j, 2) };
            let xs = from.col(0).iter().zip(from.col(1)).zip(from.col(2));
            for (element, ((&origin, &offset), &weight)) in column.iter_mut().zip(xs) {
                *element = real(weight * y.weight / Point { origin, offset, weight }.above(y));
            }
        }
    }
}

/// A term, ready for the kernel.
#[derive(Clone, Copy)]
struct Pass<'a, R> {
    from: Block<R>,
    factor: &'a [R],
    effect: Effect,
    to: Block<R>,
    /// The columns of the next term that this one does not touch. They are fetched meanwhile.
    coming: [Block<R>; 2],
}

impl<'a, R> Pass<'a, R> {
    #[inline(always)]
    fn new(product: &Cauchy<R>, index: usize, factor: &'a [R]) -> Self {
        let term = &product.terms[index];
        let next = product.terms.get(index + 1).unwrap_or(term);
        let [from, to] = [term.from, term.to].map(|group| product.columns(group));
        let coming = [next.from, next.to].map(|group| product.columns(group));
        let unless_here = |x: Block<R>| if [from.ptr(), to.ptr()].contains(&x.ptr()) { x.col_range(0..0) } else { x };
        Self { from, factor, effect: term.effect, to, coming: coming.map(unless_here) }
    }
}

/// Does a term for some rows, in stripes as tall as the registers allow.
#[inline(always)]
unsafe fn multiply<R: Scalar, S: Simd>(simd: S, pass: Pass<'_, R>, rows: Range<usize>) {
    let mut top = rows.start;
    macro_rules! stripes_of {
        ($vectors:literal) => {
            while top + $vectors * width::<R, S>() <= rows.end {
                // SAFETY: see the module's note.
                unsafe { multiply_stripe::<R, S, $vectors>(simd, pass, top) };
                top += $vectors * width::<R, S>();
            }
        };
    }
    if has_many_registers::<R, S>() {
        stripes_of!(4);
    }
    stripes_of!(2);
    stripes_of!(1);
}

/// The same for `V` vectors of rows, from `top` on.
#[inline(always)]
unsafe fn multiply_stripe<R: Scalar, S: Simd, const V: usize>(simd: S, pass: Pass<'_, R>, top: usize) {
    let Pass { from, factor, effect, to, coming } = pass;
    let depth = from.cols();
    let tiles = panels(0..to.cols(), TILE_COLUMNS);
    let count = tiles.len();
    for (tile, cols) in tiles.enumerate() {
        for block in coming {
            (tile..block.cols()).step_by(count).for_each(|j| prefetch(block.at(top, j), V * width::<R, S>()));
        }

        // A short tile repeats its last column.
        let cols: [usize; TILE_COLUMNS] = from_fn(|j| (cols.start + j).min(cols.end - 1));
        let factors = cols.map(|j| factor[j * depth..][..depth].as_ptr());
        let outs = cols.map(|j| to.at(top, j).cast::<[Vector<R, S>; V]>());
        let mut sums = [[zeros::<R, S>(); V]; TILE_COLUMNS];
        // SAFETY: see the module's note.
        unsafe {
            if effect == Effect::Adds {
                (0..TILE_COLUMNS).for_each(|j| sums[j] = outs[j].read_unaligned());
            }
            for i in 0..depth {
                let column = from.ptr().add(top + i * from.ld()).cast::<[Vector<R, S>; V]>().read_unaligned();
                for j in 0..TILE_COLUMNS {
                    let element = R::splat(simd, *factors[j].add(i));
                    for v in 0..V {
                        sums[j][v] = R::fma(simd, element, column[v], sums[j][v]);
                    }
                }
            }
            (0..TILE_COLUMNS).for_each(|j| outs[j].write_unaligned(sums[j]));
        }
    }
}
