//! The product with a Cauchy-like matrix. Each thread applies all the terms to its own range of rows. The thread
//! generates each term's small factor in the L1 cache and reads the columns in place, so nothing is packed.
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
use crate::tuning::threads::MIN_CAUCHY_CHUNK;

/// The number of columns in the kernel's register tile. It divides the number of poles in a leaf, and the number of
/// nodes in an expansion.
const TILE_COLUMNS: usize = 5;

pub(super) fn submit<R: Scalar>(team: &Team, product: Cauchy<R>) {
    let unit = Cauchy::<R>::ROWS;
    let rows = product.sources.rows();
    assert!(rows.is_multiple_of(unit), "the rows of a Cauchy product make whole vectors");
    let chunks = (rows * product.work_in_row() / MIN_CAUCHY_CHUNK).clamp(1, team.threads()).min(rows / unit);
    team.submit(chunks, move |chunk| {
        let units = share(rows / unit, chunk, chunks);
        let mut factor = Vec::new();
        dispatch!(|simd| for (index, term) in product.terms.iter().enumerate() {
            let rows = units.start * unit..units.end * unit;
            // SAFETY: the operation owns its blocks, and no other chunk uses these rows of them.
            unsafe {
                generate(&product, term, &mut factor);
                multiply(simd, Pass::new(&product, index, &factor), rows);
            }
        });
    });
}

/// Writes the Cauchy-like matrix of `term` into `factor`, in column-major order.
#[inline(always)]
unsafe fn generate<R: Scalar>(product: &Cauchy<R>, term: &Term, factor: &mut Vec<R>) {
    let [from, to] = [product.points(term.from), product.points(term.to)];
    if factor.len() < from.rows() * to.rows() {
        factor.resize(from.rows() * to.rows(), R::zero());
    }
    for (j, column) in factor.chunks_exact_mut(from.rows()).take(to.rows()).enumerate() {
        // SAFETY: the operation owns the table of points, and all chunks only read it.
        unsafe {
            let y = Point { origin: *to.at(j, 0), offset: *to.at(j, 1), weight: term.scale * *to.at(j, 2) };
            let xs = from.col(0).iter().zip(from.col(1)).zip(from.col(2));
            for (element, ((&origin, &offset), &weight)) in column.iter_mut().zip(xs) {
                *element = real(weight * y.weight / Point { origin, offset, weight }.above(y));
            }
        }
    }
}

/// The operands of one term, in the form that the kernel takes.
#[derive(Clone, Copy)]
struct Pass<'a, R> {
    from: Block<R>,
    factor: &'a [R],
    effect: Effect,
    to: Block<R>,
    /// The columns of the next term that this term does not touch. The kernel prefetches them.
    upcoming: [Block<R>; 2],
}

impl<'a, R> Pass<'a, R> {
    #[inline(always)]
    fn new(product: &Cauchy<R>, index: usize, factor: &'a [R]) -> Self {
        let term = &product.terms[index];
        let next = product.terms.get(index + 1).unwrap_or(term);
        let [from, to] = [term.from, term.to].map(|group| product.columns(group));
        let upcoming = [next.from, next.to].map(|group| product.columns(group));
        let unless_here = |x: Block<R>| if [from.ptr(), to.ptr()].contains(&x.ptr()) { x.col_range(0..0) } else { x };
        Self { from, factor, effect: term.effect, to, upcoming: upcoming.map(unless_here) }
    }
}

/// Applies one term to `rows`, in stripes that are as tall as the registers allow.
#[inline(always)]
unsafe fn multiply<R: Scalar, S: Simd>(simd: S, pass: Pass<'_, R>, rows: Range<usize>) {
    let mut top = rows.start;
    macro_rules! stripes_of {
        ($vectors:literal) => {
            while top + $vectors * width::<R, S>() <= rows.end {
                // SAFETY: the operation owns its blocks, and no other chunk uses these rows of them.
                unsafe { multiply_stripe::<R, S, $vectors>(simd, pass, top) };
                top += $vectors * width::<R, S>();
            }
        };
    }
    if const { has_many_registers::<R, S>() } {
        stripes_of!(4);
    }
    stripes_of!(2);
    stripes_of!(1);
}

/// Applies one term to a stripe of `V` SIMD vectors of rows, starting at row `top`.
#[inline(always)]
unsafe fn multiply_stripe<R: Scalar, S: Simd, const V: usize>(simd: S, pass: Pass<'_, R>, top: usize) {
    let Pass { from, factor, effect, to, upcoming } = pass;
    let depth = from.cols();
    let tiles = panels(0..to.cols(), TILE_COLUMNS);
    let count = tiles.len();
    for (tile, cols) in tiles.enumerate() {
        for block in upcoming {
            (tile..block.cols()).step_by(count).for_each(|j| prefetch(block.at(top, j), V * width::<R, S>()));
        }

        // A short tile repeats its last column.
        let cols: [usize; TILE_COLUMNS] = from_fn(|j| (cols.start + j).min(cols.end - 1));
        let factors = cols.map(|j| factor[j * depth..][..depth].as_ptr());
        let outs = cols.map(|j| to.at(top, j).cast::<[Vector<R, S>; V]>());
        let mut sums = [[zeros::<R, S>(); V]; TILE_COLUMNS];
        // SAFETY: the operation owns its blocks, and no other chunk uses these rows of them.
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
