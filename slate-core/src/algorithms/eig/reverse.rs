//! Reverses the order of a matrix's rows and columns in place. A reduction that starts at the first column then starts
//! at what was the last.
//!
//! Let J be the reversal permutation. `J A J` has the eigenvalues of A, and its eigenvectors are those of A with the
//! rows reversed. Within one triangle, the reversal is a reflection in the antidiagonal, which is done from the outside
//! in:
//!
//! ```text
//!   | L          |   The left panel L and the bottom panel B change places.
//!   | L  .       |   What is left is a smaller triangle.
//!   | L  .  .    |
//!   | L  B  B  B |
//! ```

use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::layout::{Axis, Band, Block, Span, panels};
use crate::scalar::Scalar;

pub(super) struct Reversal<T> {
    width: usize,
    /// Two buffers. Each holds two panels side by side, with their rows distributed over all ranks.
    buffers: [Block<T>; 2],
}

fn backwards(len: usize) -> Vec<usize> {
    (0..len).rev().collect()
}

impl<T: Scalar> Reversal<T> {
    /// Reserves the buffers for matrices of `n` rows.
    pub fn reserve(arena: &mut Arena<'_>, n: usize) -> Self {
        let width = arena.tuning.block.min(n.max(1));
        let rows = n.div_ceil(arena.place.count(Span::All));
        Self { width, buffers: [(); 2].map(|()| arena.block(rows, 2 * width)) }
    }

    /// `a = J a J`, for the lower triangle of a Hermitian matrix. Collective.
    pub fn of_hermitian(&self, ctx: &Context, mut a: Dist<T>) {
        while a.rows.len > 1 {
            let n = a.rows.len;
            let width = self.width.min(n / 2);
            let [old, new] = self.buffers.map(|buffer| panel(ctx, buffer, n, 2 * width));
            // With L and Bᴴ side by side, reversing the rows and the columns turns each into the other.
            let sides = [
                (a.col_range(0..width), Band::LOWER, 0..width),
                (a.below(n - width).h(), Band::UPPER.from(0, n - width), width..2 * width),
            ];
            for (side, band, cols) in sides.clone() {
                side.to(old.col_range(cols)).only(band).run(ctx);
            }
            old.to(new).picking_rows(&backwards(n)).picking(&backwards(2 * width)).run(ctx);
            for (side, band, cols) in sides {
                new.col_range(cols).to(side).only(band).run(ctx);
            }
            a = a.sub(width..n - width, width..n - width);
        }
    }

    /// `z = J z`. Collective.
    pub fn of_rows(&self, ctx: &Context, z: Dist<T>) {
        let order = backwards(z.rows.len);
        for part in panels(0..z.cols.len, 2 * self.width).map(|cols| z.col_range(cols)) {
            let copy = panel(ctx, self.buffers[0], part.rows.len, part.cols.len);
            part.copy_to(ctx, copy);
            copy.to(part).picking_rows(&order).run(ctx);
        }
    }
}

fn panel<T: Scalar>(ctx: &Context, buffer: Block<T>, rows: usize, cols: usize) -> Dist<T> {
    Dist::within(buffer, ctx.place().in_pieces(Span::All, rows), Axis::whole(cols))
}
