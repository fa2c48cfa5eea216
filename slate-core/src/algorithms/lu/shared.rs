//! A panel that all ranks factor together, on their hosts.
//!
//! Every rank has a *stack*: the panel's top square, and under it a share of the other rows. So a column takes one exchange
//! of candidates and one broadcast of a row, and all else is local.

use super::panel::{Factored, Pivot, recurse};
use crate::context::host_work::{HostMatrix, Largest, divide, iamax};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Span};
use crate::meter::count_work;
use crate::scalar::Scalar;

/// Up to this many columns are factored one at a time.
const NARROW: usize = 8;

pub(super) struct SharedPanel<T> {
    stack: Staged<T>,
    scratch: [Block<T>; 2],
}

impl<T: Scalar> SharedPanel<T> {
    /// For panels of at most `m` rows and `width` columns.
    pub fn reserve(arena: &mut Arena<'_>, m: usize, width: usize) -> Self {
        Self {
            stack: arena.staged(width + m.div_ceil(arena.place.count(Span::All)), width),
            scratch: [(); 2].map(|()| arena.host(width, width)),
        }
    }

    /// Factors the panel `a`. Collective.
    pub fn factor(&self, ctx: &Context, a: Dist<T>) -> Factored<T> {
        let width = a.cols.len;
        let a11 = a.row_range(0..width);
        let a21 = a.below(width);
        let vc = ctx.place().in_pieces(Span::All, a21.rows.len);
        let stack = self.stack.carve(0, width + vc.local_len(), width);
        let lu11 = Dist::whole(stack.device.row_range(0..width));
        let l21 = Dist { rows: vc, cols: lu11.cols, local: stack.device.row_range(width..stack.device.rows()) };
        a11.copy_to(ctx, lu11);
        a21.copy_to(ctx, l21);

        let mut pivots = Vec::new();
        ctx.with_host_copy(stack, |stack| {
            let ctx = &ctx.on_host();
            let steps = Elimination { ctx, vc };
            recurse(ctx, stack, 0..width, NARROW.min(ctx.tuning.leaf), self.scratch, &mut |cols| {
                ctx.borrow(stack, |mut stack| {
                    pivots.extend(cols.clone().map(|j| steps.eliminate(&mut stack, cols.start, j)))
                });
            });
        });
        Factored { pivots, lu11, l21 }
    }
}

struct Elimination<'a> {
    ctx: &'a Context,
    /// Deals out the rows below the top square.
    vc: Axis,
}

impl Elimination<'_> {
    /// A step of left-looking elimination on column `j`, which has yet to meet the columns from `first` on. Collective.
    fn eliminate<T: Scalar>(&self, stack: &mut HostMatrix<'_, T>, first: usize, j: usize) -> Pivot {
        update_column(stack.sub(first..stack.rows(), first..j + 1));
        let pivot = self.find_pivot(stack, j);
        self.swap_rows(stack, j, pivot.row);
        if !pivot.is_zero {
            let (&mut diagonal, below) = stack.col_mut(j)[j..].split_first_mut().expect("the top square has the row");
            divide(below, diagonal);
        }
        pivot
    }

    /// The largest element from row `j` down. NaN is above all sizes, and the first of equals wins. Collective.
    fn find_pivot<T: Scalar>(&self, stack: &HostMatrix<'_, T>, j: usize) -> Pivot {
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
    fn swap_rows<T: Scalar>(&self, stack: &mut HostMatrix<'_, T>, j: usize, row: usize) {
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
