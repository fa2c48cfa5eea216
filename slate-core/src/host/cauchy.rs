//! The product with a Cauchy-like matrix. Each thread applies all the terms to its own range of rows. The thread
//! generates each term's small factor in the L1 cache and reads the columns in place, so nothing is packed.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use std::ops::Range;

use pulp::Simd;

use crate::device::{Cauchy, Effect, Point, Term};
use crate::layout::{Block, share};
use crate::scalar::simd::{LINE, Vector, dispatch, has_many_registers, prefetch_line, width, zeros};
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

/// Writes the Cauchy-like matrix of `term` into `factor`, row after row. The rows are padded to whole tiles.
#[inline(always)]
unsafe fn generate<R: Scalar>(product: &Cauchy<R>, term: &Term, factor: &mut Vec<R>) {
    let [from, to] = [product.points(term.from), product.points(term.to)];
    let padded = to.rows().next_multiple_of(TILE_COLUMNS);
    if factor.len() < from.rows() * padded {
        factor.resize(from.rows() * padded, R::zero());
    }
    for (i, row) in factor.chunks_exact_mut(padded).take(from.rows()).enumerate() {
        // SAFETY: the operation owns the table of points, and all chunks only read it.
        unsafe {
            let x = Point { origin: *from.at(i, 0), offset: *from.at(i, 1), weight: *from.at(i, 2) };
            let ys = to.col(0).iter().zip(to.col(1)).zip(to.col(2));
            for (element, ((&origin, &offset), &weight)) in row.iter_mut().zip(ys) {
                *element = real(x.weight * (term.scale * weight) / x.above(Point { origin, offset, weight }));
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
    let padded = to.cols().next_multiple_of(TILE_COLUMNS);
    for block in upcoming {
        for line in 0..(V * size_of::<Vector<R, S>>()).div_ceil(LINE) {
            let first = block.ptr().wrapping_add(top).wrapping_byte_add(line * LINE);
            (0..block.cols()).for_each(|j| prefetch_line(first.wrapping_add(j * block.ld())));
        }
    }
    let mut out = to.ptr().wrapping_add(top);
    for left in (0..padded).step_by(TILE_COLUMNS) {
        let count = to.cols() - left;
        let column = |j: usize| out.wrapping_add(j * to.ld()).cast::<[Vector<R, S>; V]>();
        let mut sums = [[zeros::<R, S>(); V]; TILE_COLUMNS];
        // SAFETY: the operation owns its blocks, and no other chunk uses these rows of them. The factor has whole
        // tiles, and the sums of its padding are dropped.
        unsafe {
            for (j, sum) in sums.iter_mut().enumerate() {
                if effect == Effect::Adds && j < count {
                    *sum = column(j).read_unaligned();
                }
            }
            let mut source = from.ptr().add(top);
            let mut row = factor.as_ptr().add(left);
            for _ in 0..from.cols() {
                let given = source.cast::<[Vector<R, S>; V]>().read_unaligned();
                for (j, sum) in sums.iter_mut().enumerate() {
                    let element = R::splat(simd, *row.add(j));
                    for v in 0..V {
                        sum[v] = R::fma(simd, element, given[v], sum[v]);
                    }
                }
                source = source.wrapping_add(from.ld());
                row = row.wrapping_add(padded);
            }
            for (j, sum) in sums.into_iter().enumerate() {
                if j < count {
                    column(j).write_unaligned(sum);
                }
            }
        }
        out = out.wrapping_add(TILE_COLUMNS * to.ld());
    }
}
