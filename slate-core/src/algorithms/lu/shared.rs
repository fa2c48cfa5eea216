//! The LU factorization of a panel by several ranks together, on the host. All ranks take part, except that a short
//! panel is factored by the process column that owns it.
//!
//! Each rank holds a *stack*: a copy of the panel's top square block, above that rank's share of the remaining rows.
//! Each column then needs only one collective, which selects the best pivot candidate and delivers its row.
//!
//! U11 must be bitwise identical on all ranks. Independent solves would differ by the rounding error times the
//! condition number of L11, so the blocks of U that the recursion solves for are broadcast. The few elements of U that
//! are computed one column at a time use scalar arithmetic, which rounds identically on every processor.

use super::panel::{Factored, Pivot, Recursion};
use crate::comm::{Comm, NO_WORK};
use crate::context::host_work::{HostMatrix, Largest, divide, iamax};
use crate::context::{Arena, Context, Machine, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, HostBlock, Span};
use crate::meter::count_work;
use crate::scalar::{Scalar, components};
use crate::tuning::algorithms::UNBLOCKED_LU_COLUMNS;
use crate::tuning::model::LU_PANEL_FRACTION;

pub(super) struct SharedPanel<T> {
    stack: Staged<T>,
    scratch: [HostBlock<T>; 2],
    /// A panel is short if every rank owns fewer than this many of its rows below the top square.
    short: usize,
}

impl<T: Scalar> SharedPanel<T> {
    /// Reserves the workspace for panels of `a` with at most `width` columns.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, width: usize) -> Self {
        // For a short panel, more ranks would add message rounds to each pivot search that cost more time than the
        // ranks save.
        let Machine { network, host_flops, .. } = arena.machine;
        let seconds_for_row = (width * components::<T>().pow(2)) as f64 / (LU_PANEL_FRACTION * host_flops);
        let short = (network.latency * (a.cols.procs as f64).log2() / seconds_for_row) as usize;
        let rows = a.rows.len.div_ceil(arena.place.count(Span::All)).max(a.rows.longest().min(short));
        Self { stack: arena.staged(width + rows, width), scratch: [(); 2].map(|()| arena.host(width, width)), short }
    }

    /// Factors the panel `a`. Collective.
    pub fn factor(&self, ctx: &Context, a: Dist<T>) -> Factored<T> {
        let width = a.cols.len;
        let a11 = a.row_range(0..width);
        let a21 = a.below(width);
        let (rows, cols) = match a21.rows.longest() < self.short {
            true => (a21.rows, a.cols.with_first_owner()),
            false => (ctx.place().in_pieces(Span::All, a21.rows.len), Axis::whole(width)),
        };
        let stack = self.stack.carve(0, width + rows.local_len(), cols.local_len());
        let lu11 = Dist { rows: Axis::whole(width), cols, local: stack.device.row_range(0..width) };
        let l21 = Dist { rows, cols, local: stack.device.row_range(width..stack.device.rows()) };
        a11.copy_to(ctx, lu11);
        a21.copy_to(ctx, l21);

        let mut pivots = if stack.device.is_empty() { Vec::new() } else { self.eliminate(ctx, stack, rows) };
        if cols.procs > 1 {
            let mut codes = Vec::from_iter(pivots.iter().map(|pivot| 2 * pivot.row + usize::from(pivot.is_zero)));
            codes.resize(width, 0);
            ctx.comm(cols.span).broadcast_working(&mut codes, cols.source, &|| ctx.help_with_bulk());
            pivots = codes.iter().map(|code| Pivot { row: code / 2, is_zero: code % 2 == 1 }).collect();
        }
        Factored { pivots, lu11, l21 }
    }

    /// Factors the stack on the host, and returns the pivots. `rows` is the distribution of the rows below the top
    /// square. Collective over the ranks that `rows` spans.
    fn eliminate(&self, ctx: &Context, stack: Staged<T>, rows: Axis) -> Vec<Pivot> {
        let mut pivots = Vec::new();
        ctx.with_host_copy(stack, |stack| {
            let ctx = &ctx.on_host();
            let steps = Elimination { comm: ctx.comm(rows.span), rows };
            Recursion {
                panel: stack.for_host_target(),
                narrow: UNBLOCKED_LU_COLUMNS.min(ctx.tuning.leaf),
                scratch: self.scratch.map(HostBlock::for_host_target),
                eliminate: &mut |cols| {
                    ctx.borrow(stack, |mut stack| {
                        pivots.extend(cols.clone().map(|j| steps.eliminate(&mut stack, cols.start, j)))
                    })
                },
                share: &|u12| {
                    let u12 = u12.on_host().expect("the recursion runs on the host");
                    ctx.borrow(u12, |u12| steps.comm.broadcast(u12.into_slice(), 0))
                },
            }
            .factor(ctx, 0..stack.cols());
        });
        pivots
    }
}

/// The column-by-column base case of the panel factorization.
struct Elimination<'a> {
    comm: &'a Comm,
    /// The distribution of the rows below the top square.
    rows: Axis,
}

impl Elimination<'_> {
    /// Does one step of left-looking elimination: updates column `j` with the columns `first..j`, pivots, and scales
    /// the column. Collective.
    fn eliminate<T: Scalar>(&self, stack: &mut HostMatrix<'_, T>, first: usize, j: usize) -> Pivot {
        update_column(stack.sub(first..stack.rows(), first..j + 1));
        let pivot = self.find_and_swap_pivot(stack, j);
        if !pivot.is_zero {
            let (&mut diagonal, below) = stack.col_mut(j)[j..].split_first_mut().expect("the top square has the row");
            divide(below, diagonal);
        }
        pivot
    }

    /// Finds the pivot of column `j`, and swaps its row with row `j` of the top square. Collective.
    ///
    /// The pivot is the largest element on or below the diagonal. NaN counts as the largest, and the first row wins a
    /// tie. Every rank takes the pivot row from the rank that proposed it, because the ranks round their copies of the
    /// square differently, and a pivot may consist entirely of rounding error.
    fn find_and_swap_pivot<T: Scalar>(&self, stack: &mut HostMatrix<'_, T>, j: usize) -> Pivot {
        let width = stack.cols();
        // Only the first rank searches the top square.
        let start = if self.comm.rank() == 0 { j } else { width };
        let in_panel = |row: usize| if row < width { row } else { width + self.rows.global(row - width) };
        let (own_row, size) =
            iamax(&stack.col(j)[start..]).map_or((j, -1.0), |Largest { index, size }| (start + index, size));

        // A candidate is packed as its magnitude, its row index, and the real and any imaginary parts of that row's
        // elements.
        let parts =
            (0..width).flat_map(|k| <[f64; 2]>::from(stack[(own_row, k)].parts()).into_iter().take(components::<T>()));
        let mut best = Vec::from_iter([size, in_panel(own_row) as f64].into_iter().chain(parts));
        self.comm.least(&mut best, |x, y| y[0].total_cmp(&x[0]).then(x[1].total_cmp(&y[1])), NO_WORK);

        let row = best[1] as usize;
        match row.checked_sub(width) {
            None => stack.swap_rows(j, row),
            Some(below) if self.rows.owner(below) == self.comm.rank() => stack.swap_rows(j, own_row),
            Some(_) => {}
        }
        for (k, parts) in best[2..].chunks(components::<T>()).enumerate() {
            stack.col_mut(k)[j] = T::from_parts(parts[0], parts.get(1).copied().unwrap_or(0.0));
        }
        Pivot { row, is_zero: best[0] == 0.0 }
    }
}

/// Updates the last column of `a` with the earlier columns, by trsv and then gemv. The earlier columns hold L, and the
/// first row of `a` is on L's diagonal.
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
