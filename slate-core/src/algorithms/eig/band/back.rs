//! unmtr_he2hb: multiplies by the Q of the first stage.
//!
//! Several panels go at once, so that the two large products are wide: `Q₀ Q₁ ... Z = Z - [V₀ V₁ ...] X`,
//! where `Xⱼ = Tⱼ (Vⱼᴴ Z - Σ Vⱼᴴ Vᵢ Xᵢ)`, summed over the later panels i.

use std::ops::Range;

use super::Blocks;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, panels};
use crate::scalar::Scalar;

pub(in crate::algorithms::eig) struct Back<T> {
    width: usize,
    /// V and Vᴴ V, for this step and the next.
    reflectors: [(Block<T>, Staged<T>); 2],
    /// Vᴴ Z, and X.
    projection: Staged<T>,
    x: Block<T>,
}

impl<T: Scalar> Back<T> {
    pub fn take(arena: &mut Arena<'_>, b: usize, z: Dist<T>) -> Self {
        let width = arena.tuning.panel.min(z.rows.len).next_multiple_of(b);
        Self {
            width,
            reflectors: [(); 2].map(|()| (arena.block(z.local.rows(), width), arena.staged(width, width))),
            projection: arena.staged(width, z.local.cols()),
            x: arena.block(width, z.local.cols()),
        }
    }

    /// `z = Q z`, for the Q in `a` and `blocks`.
    pub fn run(&self, ctx: &Context, a: Dist<T>, blocks: Blocks<T>, z: Dist<T>) {
        let (one, zero, b) = (T::one(), T::zero(), blocks.b);
        let reduced = blocks.panels().next_back().map_or(0, |last| last.end);
        let mut steps = panels(0..reduced, self.width).rev().zip(self.reflectors.iter().cycle());
        let mut fetch_next =
            || steps.next().map(|(cols, &buffers)| (fetch(ctx, a, b, cols.clone(), z.rows, buffers), cols));
        let mut next = fetch_next();
        while let Some(((v, gram), cols)) = next.take() {
            let (z_below, width) = (z.below(cols.start + b).local, cols.len());
            let (projection, x) =
                (self.projection.carve(0, width, z_below.cols()), self.x.carve(0, width, z_below.cols()));
            ctx.product(one, v.h(), z_below, zero, projection.device);
            ctx.sum_over(z.rows.span, projection);
            for this in panels(0..width, b).rev() {
                let (later, rest) = (this.end..width, projection.device.row_range(this.clone()));
                ctx.product(-one, gram.sub(this.clone(), later.clone()), x.row_range(later), one, rest);
                ctx.product(
                    one,
                    blocks.t(cols.start + this.start..cols.start + this.end),
                    rest,
                    zero,
                    x.row_range(this),
                );
            }
            ctx.overlap(|| ctx.product(-one, v, x, one, z_below), || next = fetch_next());
        }
    }
}

/// This rank's `rows` of the V in some columns of `a`, and the blocks of Vᴴ V above the diagonal.
fn fetch<T: Scalar>(
    ctx: &Context,
    a: Dist<T>,
    b: usize,
    cols: Range<usize>,
    rows: Axis,
    (for_v, for_gram): (Block<T>, Staged<T>),
) -> (Block<T>, Block<T>) {
    let (below, width) = (cols.start + b..rows.len, cols.len());
    let (v, gram) = (Dist::within(for_v, rows.sub(below.clone()), Axis::whole(width)), for_gram.carve(0, width, width));
    v.scale(ctx, Band::ABOVE, T::zero());
    a.sub(below, cols).to(v).only(Band::LOWER).run(ctx);

    ctx.clear(gram.device);
    for this in panels(b..width, b) {
        let (v, earlier) = (v.below(this.start).local, 0..this.start);
        ctx.product(
            T::one(),
            v.col_range(earlier.clone()).h(),
            v.col_range(this.clone()),
            T::zero(),
            gram.device.sub(earlier, this),
        );
    }
    ctx.sum_over(rows.span, gram);
    (v.local, gram.device)
}
