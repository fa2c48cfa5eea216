//! The LU factorization of one panel, recursively (Toledo, SIAM J. Matrix Anal. Appl. 18, 1997), on the host's threads.
//!
//! Every rank has a *stack*: the panel's top square, and under it a share of the other rows. So a column takes one exchange
//! of candidates and one broadcast of a row, and all else is local.

use std::ops::Range;

use crate::algorithms::level3::local_trsm;
use crate::context::Context;
use crate::context::host_work::{HostMatrix, Largest, iamax};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Kind, Span};
use crate::meter::count_work;
use crate::scalar::{Scalar, equilibrating_factor, magnitude, real, reciprocal};

/// Up to this many columns are factored one at a time.
const NARROW: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Pivot {
    /// The panel's row that it was in.
    pub row: usize,
    pub is_zero: bool,
}

pub(super) struct LuPanel<'a, T> {
    ctx: &'a Context,
    stack: Block<T>,
    /// Deals out the rows below the top square.
    vc: Axis,
    scratch: [Block<T>; 2],
}

impl<'a, T: Scalar> LuPanel<'a, T> {
    /// Overwrites the `stack` with L and U, and gives each column's pivot. `ctx` is on the host. Collective.
    pub fn factor(ctx: &'a Context, stack: Block<T>, vc: Axis, scratch: [Block<T>; 2]) -> Vec<Pivot> {
        let mut pivots = Vec::new();
        Self { ctx, stack, vc, scratch }.recurse(0..stack.cols(), &mut pivots);
        pivots
    }

    fn recurse(&self, cols: Range<usize>, pivots: &mut Vec<Pivot>) {
        let Self { ctx, stack, scratch: [for_l11, for_u12], .. } = *self;
        let narrow = NARROW.min(ctx.tuning.leaf);
        if cols.len() <= narrow {
            return ctx.borrow(stack, |mut stack| {
                pivots.extend(cols.clone().map(|j| self.eliminate(&mut stack, cols.start, j)))
            });
        }
        let middle = cols.start + (cols.len() / 2).next_multiple_of(narrow);
        let left = cols.start..middle;
        let right = middle..cols.end;
        let a11 = stack.sub(left.clone(), left.clone());
        let a12 = stack.sub(left.clone(), right.clone());
        let a21 = stack.sub(middle..stack.rows(), left.clone());
        let a22 = stack.sub(middle..stack.rows(), right.clone());

        self.recurse(left, pivots);
        // A12 = L11⁻¹ A12, as a solve from the right on its transpose.
        let l11 = Dist::whole(a11).seen_as(Kind::UNIT_LOWER).whole_triangle(ctx, for_l11);
        let transposed = for_u12.carve(0, a12.cols(), a12.rows());
        ctx.assign(a12.t(), transposed);
        local_trsm(ctx, l11.t(), transposed);
        ctx.assign(transposed.t(), a12);
        ctx.gemm(-T::one(), a21, a12, T::one(), a22);
        self.recurse(right, pivots);
    }

    /// A step of left-looking elimination on column `j`, which has yet to meet the columns from `first` on. Collective.
    fn eliminate(&self, stack: &mut HostMatrix<'_, T>, first: usize, j: usize) -> Pivot {
        update_column(stack.sub(first..stack.rows(), first..j + 1));
        let pivot = self.find_pivot(stack, j);
        self.swap_rows(stack, j, pivot.row);
        if !pivot.is_zero {
            let (&mut diagonal, below) = stack.col_mut(j)[j..].split_first_mut().expect("the top square has the row");
            // A tiny pivot has no reciprocal.
            let factor = real::<T>(equilibrating_factor::<T>(magnitude(diagonal)));
            let inverse = reciprocal(diagonal * factor);
            below.iter_mut().for_each(|x| *x = *x * factor * inverse);
        }
        pivot
    }

    /// The largest element from row `j` down. NaN is above all sizes, and the first of equals wins. Collective.
    fn find_pivot(&self, stack: &HostMatrix<'_, T>, j: usize) -> Pivot {
        let all = self.ctx.comm(Span::All);
        let width = stack.cols();
        // The first rank speaks for the top square.
        let start = if all.rank() == 0 { j } else { width };
        let in_panel = |row: usize| if row < width { row } else { width + self.vc.global(row - width) };
        let own = match iamax(&stack.col(j)[start..]) {
            Some(Largest { index, size }) => [size, in_panel(start + index) as f64],
            None => [-1.0, 0.0],
        };
        let candidates = all.collect(&own);
        let best = candidates.as_chunks().0.iter().min_by(|[size, _], [other, _]| other.total_cmp(size));
        let &[size, row] = best.expect("there is a rank");
        Pivot { row: row as usize, is_zero: size == 0.0 }
    }

    /// Swaps row `j` of the top square with another `row` of the panel. Ranks round their copies of the square differently, and
    /// a pivot may be all rounding error, so all take the row from the rank that chose it. Collective.
    fn swap_rows(&self, stack: &mut HostMatrix<'_, T>, j: usize, row: usize) {
        let all = self.ctx.comm(Span::All);
        let width = stack.cols();
        let below = row.checked_sub(width);
        let owner = below.map_or(0, |below| self.vc.owner(below));
        match below {
            None => stack.swap_rows(j, row),
            Some(below) if owner == all.rank() => stack.swap_rows(j, width + self.vc.before(below, owner)),
            Some(_) => {}
        }
        let mut pivot_row: Vec<T> = (0..width).map(|k| stack[(j, k)]).collect();
        all.broadcast(&mut pivot_row, owner).wait();
        pivot_row.into_iter().enumerate().for_each(|(k, x)| stack.col_mut(k)[j] = x);
    }
}

/// Brings the last column of `a` up to date with the others, which are those of L from its diagonal down: trsv, then gemv.
fn update_column<T: Scalar>(a: HostMatrix<'_, T>) {
    let j = a.cols() - 1;
    let (mut l, mut last) = a.split_at_col(j);
    let (u, below) = last.col_mut(0).split_at_mut(j);
    for k in 0..j {
        let factor = u[k];
        (k + 1..j).for_each(|i| u[i] -= l[(i, k)] * factor);
    }
    l.sub(j..l.rows(), 0..j).subtract_product(u, below);
    count_work::<T>((below.len() * j) as f64);
}
