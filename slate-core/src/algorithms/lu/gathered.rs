//! The LU factorization of a panel that is gathered to one rank's GPU. No column needs a message or a synchronization,
//! but the other ranks do not share the work.

use super::panel::{Factored, Pivot, Recursion};
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::device::{Kernel, Op};
use crate::dist::Dist;
use crate::layout::{Axis, Block, Span};
use crate::scalar::Scalar;

pub(super) struct GatheredPanel<T> {
    panel: Block<T>,
    /// The row and the magnitude of each pivot, as [`Op::Eliminate`] writes them.
    pivots: Staged<f64>,
    scratch: [Block<T>; 2],
}

impl<T: Scalar> GatheredPanel<T> {
    /// Reserves the workspace for panels of at most `m` rows and `width` columns. Returns `None` if the grid has more
    /// ranks than the tuning's `lu_turns`, which allows only a few GPUs.
    pub fn reserve(arena: &mut Arena<'_>, m: usize, width: usize) -> Option<Self> {
        let suits = arena.place.count(Span::All) <= arena.tuning.lu_device_ranks;
        suits.then(|| Self {
            panel: arena.block(m, width),
            pivots: arena.staged(2, width),
            scratch: [(); 2].map(|()| arena.block(width, width)),
        })
    }

    /// Returns whether the elimination kernel is trusted on every rank's GPU. Collective.
    pub fn is_trusted(&self, ctx: &Context) -> bool {
        let mut doubts = [f64::from(!ctx.device.trusts(Kernel::Eliminate, T::PRECISION))];
        ctx.comm(Span::All).all_reduce(&mut doubts, Reduction::Max);
        if doubts != [0.0] {
            ctx.before_falling_back("a GPU cannot be relied on for LU's panel");
        }
        doubts == [0.0]
    }

    /// Factors the panel `a`. The panel's `number` selects the rank that does the work, in round-robin order.
    /// Collective.
    pub fn factor(&self, ctx: &Context, a: Dist<T>, number: usize) -> Factored<T> {
        let (m, width) = a.shape();
        let root = number % ctx.grid().size();
        let panel = Dist::within(self.panel, ctx.place().single(m, root), Axis::whole(width));
        a.copy_to(ctx, panel);

        let mut found = vec![0.0; 2 * width];
        if !panel.local.is_empty() {
            let pivots = self.pivots.carve(0, 2, width);
            Recursion {
                panel: panel.local,
                narrow: ctx.tuning.leaf,
                scratch: self.scratch,
                eliminate: &mut |cols| ctx.submit(Op::Eliminate { a: panel.local, cols, pivots: pivots.device }),
                share: &|_| (),
            }
            .factor(ctx, 0..width);
            ctx.read(pivots, |pivots| found.copy_from_slice(pivots));
        }
        ctx.comm(Span::All).broadcast(&mut found, root);
        let pivots = found.as_chunks().0.iter().map(|&[row, size]| Pivot { row: row as usize, is_zero: size == 0.0 });

        let lu11 = Dist::whole(self.scratch[0].carve(0, width, width));
        panel.row_range(0..width).copy_to(ctx, lu11);
        Factored { pivots: pivots.collect(), lu11, l21: panel.below(width) }
    }
}
