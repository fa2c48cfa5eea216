//! hemv: one rank's contribution to the product of a Hermitian matrix and a vector. Each stored element is loaded once,
//! and is used both for its own position and for the mirrored position in the other triangle.
//!
//! An operation owns its blocks while it runs, and its chunks write disjoint parts of them. That is the
//! reason for every `unsafe` block here.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use super::columns::{Columns, axpy, by_groups};
use crate::device::Hemv;
use crate::layout::{Band, Direction, panels};
use crate::scalar::simd::dispatch;
use crate::scalar::{Scalar, real};
use crate::tasks::Team;
use crate::tuning::threads::MIN_HEMV_CHUNK;

/// The number of columns that are read at once. A core needs this many streams to get its share of the memory
/// bandwidth. Strips of this width are assigned to the threads cyclically.
const COLUMNS_AT_ONCE: usize = 8;

pub(super) fn submit<T: Scalar>(team: &Team, op: Hemv<T>) {
    let rows = op.a.rows();
    let lanes = (op.a.len() / MIN_HEMV_CHUNK).clamp(1, op.partial.cols());
    let sums =
        move |lane: usize| if lane == 0 { op.y.row_range(0..rows) } else { op.partial.sub(0..rows, lane..lane + 1) };
    // SAFETY: the operation owns its blocks. Each lane writes only its own partial sums, and the elements of `op.y` for
    // its own columns.
    team.submit(lanes, move |lane| unsafe {
        let y = sums(lane).col_mut(0);
        let direction = if op.backward { Direction::Backward } else { Direction::Forward };
        let mut strips = direction.order(panels(0..op.a.cols(), COLUMNS_AT_ONCE).skip(lane).step_by(lanes)).peekable();
        y.fill(T::zero());
        dispatch!(|simd| while let Some(strip) = strips.next() {
            let next = strips.peek().unwrap_or(&strip).start;
            let next = op.a.at(op.mask.rows_of(next).start, next);
            by_groups!(COLUMNS_AT_ONCE, strip, |j, C| columns::<T, _, C>(simd, &op, j, y, next));
        });
    });
    if lanes > 1 {
        // SAFETY: the operation owns its blocks, and this single chunk runs after all lanes have finished.
        team.submit(1, move |_| unsafe {
            dispatch!(|simd| for lane in 1..lanes {
                axpy(simd, T::one(), sums(lane).col(0), sums(0).col_mut(0));
            });
        });
    }
}

/// Adds the product with the `C` columns from `first` on to `y`. Also sets these columns' elements in the second part
/// of `op.y`, which is the product with the mirrored triangle. Prefetches the top of the columns at `next`.
#[inline(always)]
unsafe fn columns<T: Scalar, S: Simd, const C: usize>(
    simd: S,
    op: &Hemv<T>,
    first: usize,
    y: &mut [T],
    next: *const T,
) {
    let Hemv { a, mask, .. } = op;
    let rows = op.a.rows();
    // SAFETY: the operation owns its blocks. Each lane writes only its own partial sums, and the elements of `op.y` for
    // its own columns.
    unsafe {
        let (x, factors) = op.x.col(0).split_at(rows);
        let factors: [T; C] = from_fn(|c| factors[first + c]);
        let mut off_diagonal: [Range<usize>; C] = from_fn(|_| 0..0);
        for c in 0..C {
            let j = mask.cols.global(first + c);
            let at = mask.rows.before(j, mask.rows.me);
            let is_here = mask.rows.owner(j) == mask.rows.me;
            if is_here {
                y[at] += real::<T>((*a.at(at, first + c)).parts().0) * factors[c];
            }
            off_diagonal[c] = if mask.band == Band::LOWER { at + usize::from(is_here)..rows } else { 0..at };
        }

        let common = off_diagonal[C - 1].start..off_diagonal[0].end;
        let all = Columns::<T, S, C>::new(simd, a.at(common.start, first), a.ld());
        let mut dots = all.accumulate_and_dots(factors, &mut y[common.clone()], &x[common.clone()], next);
        for (c, own) in off_diagonal.into_iter().enumerate() {
            let rest = if own.start < common.start { own.start..common.start } else { common.end..own.end };
            if !rest.is_empty() {
                let one = Columns::<T, S, 1>::new(simd, a.at(rest.start, first + c), 0);
                dots[c] += one.accumulate_and_dots([factors[c]], &mut y[rest.clone()], &x[rest], next)[0];
            }
            *op.y.at(rows + first + c, 0) = dots[c].conjugate();
        }
    }
}
