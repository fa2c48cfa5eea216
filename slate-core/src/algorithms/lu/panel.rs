//! The LU factorization of one panel, recursively (Toledo, SIAM J. Matrix Anal. Appl. 18, 1997), on the host's threads.
//!
//! Every rank has the panel's top square, and under it a share of the other rows. So a column takes one exchange of
//! candidates and one broadcast of a row, and all else is local.
//!
//! The panel is host memory that nothing queued uses. That is the reason for every `unsafe` block here.

use std::ops::Range;

use crate::algorithms::level3::divide;
use crate::context::Context;
use crate::dist::Dist;
use crate::host::vectors::{largest, subtract_product};
use crate::layout::{Axis, Block, Kind, Span};
use crate::meter::count_work;
use crate::scalar::{Scalar, equilibrating_factor, magnitude, real, reciprocal};

/// Up to this many columns are factored one at a time.
const NARROW: usize = 8;

pub(super) struct Panel<'a, T> {
    /// A context on the host.
    pub ctx: &'a Context,
    pub stack: Block<T>,
    /// Deals out the rows below the top square.
    pub owners: Axis,
    pub scratch: [Block<T>; 2],
    /// For each column so far, the panel's row that became its pivot's, and whether that pivot is zero.
    pub pivots: Vec<(usize, bool)>,
}

impl<T: Scalar> Panel<'_, T> {
    /// Collective.
    pub fn factor(&mut self, cols: Range<usize>) {
        let (ctx, narrow) = (self.ctx, NARROW.min(self.ctx.tuning.leaf));
        if cols.len() <= narrow {
            return cols.clone().for_each(|j| self.eliminate(cols.start, j));
        }
        let middle = cols.start + (cols.len() / 2).next_multiple_of(narrow);
        let (left, right, below) = (cols.start..middle, middle..cols.end, middle..self.stack.rows());
        self.factor(left.clone());

        let l11 = Dist::whole(self.stack.sub(left.clone(), left.clone()))
            .seen_as(Kind::UNIT_LOWER)
            .whole(ctx, self.scratch[0]);
        let (u12, turned) =
            (self.stack.sub(left.clone(), right.clone()), self.scratch[1].carve(0, right.len(), left.len()));
        ctx.assign(u12.t(), turned);
        divide(ctx, turned, l11.t(), true);
        ctx.assign(turned.t(), u12);
        ctx.exact_product(
            -T::one(),
            self.stack.sub(below.clone(), left),
            u12,
            T::one(),
            self.stack.sub(below, right.clone()),
        );
        self.factor(right);
    }

    /// Brings column `j` up to date with those from `first` on, and pivots.
    fn eliminate(&mut self, first: usize, j: usize) {
        let (stack, width, all) = (self.stack, self.stack.cols(), self.ctx.comm(Span::All));
        // SAFETY: see the module's note. No two live slices share an element.
        let candidates = unsafe {
            let (above, rest) = stack.col_mut(j).split_at_mut(j);
            for k in first..j {
                let factor = above[k];
                (k + 1..j).for_each(|i| above[i] -= *stack.at(i, k) * factor);
            }
            subtract_product(rest, stack.sub(j..stack.rows(), first..j), &above[first..]);
            count_work::<T>((rest.len() * (j - first)) as f64);

            // The first rank speaks for the top square.
            let start = if all.rank() == 0 { j } else { width };
            let (at, size) = largest(&rest[start - j..]).map_or((0, -1.0), |(at, size)| (start + at, size));
            all.collect(&[size, if at < width { at } else { width + self.owners.global(at - width) } as f64])
        };
        // NaN is above all sizes, and the first of equals wins.
        let best = candidates.chunks(2).min_by(|x, y| y[0].total_cmp(&x[0])).expect("there is a rank");
        self.pivots.push((best[1] as usize, best[0] == 0.0));
        self.exchange(j, best[1] as usize);

        // SAFETY: see the module's note.
        let (&mut pivot, below) =
            unsafe { stack.col_mut(j) }[j..].split_first_mut().expect("the top square has the row");
        if best[0] != 0.0 {
            // A tiny pivot has no reciprocal.
            let factor = real::<T>(equilibrating_factor::<T>(magnitude(pivot)));
            let inverse = reciprocal(pivot * factor);
            for x in below {
                *x = *x * factor * inverse;
            }
        }
    }

    /// Swaps row `j` of the top square with another of the panel's.
    fn exchange(&self, j: usize, row: usize) {
        let (stack, all) = (self.stack, self.ctx.comm(Span::All));
        let swap = |other: usize| {
            // SAFETY: see the module's note.
            (0..stack.cols()).for_each(|k| unsafe { std::ptr::swap(stack.at(j, k), stack.at(other, k)) })
        };
        let Some(below) = row.checked_sub(stack.cols()) else { return swap(row) };
        let owner = self.owners.owner(below);
        if owner == all.rank() {
            swap(stack.cols() + self.owners.before(below, owner));
        }
        // SAFETY: see the module's note.
        unsafe {
            let mut pivot_row: Vec<T> = (0..stack.cols()).map(|k| *stack.at(j, k)).collect();
            all.broadcast(&mut pivot_row, owner).wait();
            pivot_row.into_iter().enumerate().for_each(|(k, x)| *stack.at(j, k) = x);
        }
    }
}
