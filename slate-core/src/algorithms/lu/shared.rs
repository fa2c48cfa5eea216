//! A panel that all ranks factor together, on their hosts.
//!
//! Every rank has a *stack*: the panel's top square, and under it a share of the other rows. So a column takes one collective,
//! which finds the best of the ranks' candidates with its row, and all else is local.

use super::panel::{Factored, Pivot, recurse};
use crate::context::host_work::{HostMatrix, Largest, divide, iamax};
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Span};
use crate::meter::count_work;
use crate::scalar::{Scalar, components};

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
        let pivot = self.bring_pivot(stack, j);
        if !pivot.is_zero {
            let (&mut diagonal, below) = stack.col_mut(j)[j..].split_first_mut().expect("the top square has the row");
            divide(below, diagonal);
        }
        pivot
    }

    /// Swaps row `j` of the top square with the panel's row that has the largest element from there down. NaN is above all sizes, and
    /// the first of equals wins. Ranks round their copies of the square differently, and a pivot may be all rounding error, so all take
    /// the row from the rank that put it forward. Collective.
    fn bring_pivot<T: Scalar>(&self, stack: &mut HostMatrix<'_, T>, j: usize) -> Pivot {
        let all = self.ctx.comm(Span::All);
        let width = stack.cols();
        // The first rank speaks for the top square.
        let start = if all.rank() == 0 { j } else { width };
        let in_panel = |row: usize| if row < width { row } else { width + self.vc.global(row - width) };
        let (own_row, size) =
            iamax(&stack.col(j)[start..]).map_or((j, -1.0), |Largest { index, size }| (start + index, size));

        // A candidate is its size, its row's number, and the parts of that row's elements.
        let parts =
            (0..width).flat_map(|k| <[f64; 2]>::from(stack[(own_row, k)].parts()).into_iter().take(components::<T>()));
        let mut best = Vec::from_iter([size, in_panel(own_row) as f64].into_iter().chain(parts));
        all.least(&mut best, |x, y| y[0].total_cmp(&x[0]).then(x[1].total_cmp(&y[1])), |messages| messages.wait());

        let row = best[1] as usize;
        match row.checked_sub(width) {
            None => stack.swap_rows(j, row),
            Some(below) if self.vc.owner(below) == all.rank() => stack.swap_rows(j, own_row),
            Some(_) => {}
        }
        for (k, parts) in best[2..].chunks(components::<T>()).enumerate() {
            stack.col_mut(k)[j] = T::from_parts(parts[0], parts.get(1).copied().unwrap_or(0.0));
        }
        Pivot { row, is_zero: best[0] == 0.0 }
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
