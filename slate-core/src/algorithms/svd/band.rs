//! ge2tb: reduces a square or tall matrix to an upper triangular band, by reflectors from both sides (Großer and Lang,
//! Parallel Computing 25, 1999). The reflectors are not kept.
//!
//! ```text
//!   | A11 A12 |     [A11; A21] = (I - V T Vᴴ) [R; 0]      the column panel
//!   | A21 A22 |     W = Tᴴ Vᴴ [A12; A22]
//!                   (A12 - V1 W)ᴴ = (I - U S Uᴴ) [L; 0]   the row panel
//!                   X = (A22 U - V2 (W U)) S
//!                   A22 -= [V2 X] [Wᴴ U]ᴴ                 both sides, in one product
//! ```
//!
//! R is a diagonal block of the band, and Lᴴ is the block to its right.

use std::ops::Range;

use crate::algorithms::qr::{PanelFactors, PanelQr, Rows};
use crate::context::{Arena, Context, Staged};
use crate::device::{Accuracy, Gemm};
use crate::dist::{Balanced, Dist};
use crate::layout::{Ahead, Axis, Band, Block, Direction, panels};
use crate::scalar::Scalar;

/// R, T, L and S of every panel, stacked in that order in the panel's columns. Every rank has a full copy.
#[derive(Clone, Copy)]
pub(super) struct UpperBand<T> {
    pub b: usize,
    all: Staged<T>,
}

impl<T: Scalar> UpperBand<T> {
    pub fn reserve(arena: &mut Arena<'_>, n: usize) -> Self {
        let b = arena.tuning.band_for(arena.place, n);
        Self { b, all: arena.staged(4 * b, n) }
    }

    /// Returns the factors of the column panel and of the row panel that belong to these `cols`.
    fn factors(&self, cols: &Range<usize>) -> [PanelFactors<T>; 2] {
        [0, 2 * self.b].map(|top| PanelFactors(self.all.device.sub(top..top + 2 * cols.len(), cols.clone())))
    }

    /// Calls `visit` on the host with the row, the distance from the diagonal, and the conjugate of each element.
    pub fn for_each_conjugate(&self, ctx: &Context, mut visit: impl FnMut(usize, usize, T)) {
        let b = self.b;
        let n = self.all.host.cols();
        ctx.read(self.all, |all| {
            let stored = |i: usize, j: usize| all[i + 4 * b * j];
            for row in 0..n {
                let within = row % b;
                for distance in 0..=b.min(n - 1 - row) {
                    let element = match (within + distance).checked_sub(b) {
                        None => stored(within, row + distance).conjugate(),
                        Some(i) => stored(2 * b + i, row),
                    };
                    visit(row, distance, element);
                }
            }
        });
    }
}

/// The matrix and the workspace of the reduction.
pub(super) struct Ge2tb<T> {
    a: Balanced<T>,
    band: UpperBand<T>,
    column_qr: PanelQr<T>,
    row_qr: PanelQr<T>,
    /// The buffers for `[V X]`, one for the current step and one for the lookahead step.
    left: [Block<T>; 2],
    /// The buffer for `[Wᴴ U]`.
    right: Block<T>,
    /// This rank's term of W or X, before it is multiplied by the triangular factor.
    term: Block<T>,
    w: Staged<T>,
    x: Staged<T>,
    /// This rank's term of `W U`.
    inner: Block<T>,
}

/// A factored column panel.
struct Step<T> {
    cols: Range<usize>,
    /// `[A12; A22]`.
    a2: Dist<T>,
    /// `[V X]`, with its rows distributed like those of `a2`.
    left: Dist<T>,
}

impl<T: Scalar> Ge2tb<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, band: UpperBand<T>) -> Self {
        let b = band.b;
        let a = Balanced::reserve(arena, a);
        let Dist { rows, cols, .. } = a.dist;
        Self {
            a,
            band,
            column_qr: PanelQr::reserve(arena, rows, b, Rows::Usual),
            row_qr: PanelQr::reserve(arena, cols, b, Rows::Usual),
            left: [(); 2].map(|()| arena.block(rows.local_len(), 2 * b)),
            right: arena.block(cols.local_len(), 2 * b),
            term: arena.block(rows.local_len().max(cols.local_len()), b),
            w: arena.staged(b, cols.local_len()),
            x: arena.staged(rows.local_len(), b),
            inner: arena.block(b, b),
        }
    }

    /// Overwrites the matrix, and sets the band. Collective.
    pub fn run(&self, ctx: &Context) {
        let a = self.a.load(ctx, Band::ALL);
        let ahead = |step: &Step<T>| Ahead::new(step.a2.cols.len, self.band.b, Direction::Forward);
        ctx.look_ahead(
            panels(0..a.cols.len, self.band.b),
            &self.left,
            |cols, &buffer| self.factor_columns(ctx, a.below(cols.start), cols, buffer),
            |step| {
                if step.a2.cols.len > 0 {
                    self.factor_rows(ctx, step);
                    self.update(ctx, step, ahead(step).next);
                }
            },
            |step, ()| self.update(ctx, step, ahead(step).rest),
        );
    }

    /// Factors the columns `cols` of `a`, which starts at their first diagonal element's row. Collective.
    fn factor_columns(&self, ctx: &Context, a: Dist<T>, cols: Range<usize>, buffer: Block<T>) -> Step<T> {
        let [factors, _] = self.band.factors(&cols);
        let left = Dist::within(buffer, a.rows, Axis::whole(2 * cols.len()));
        let v = self.column_qr.run(ctx, a.col_range(cols.clone()), 2 * (cols.start / self.band.b), factors);
        v.copy_to(ctx, left.col_range(0..cols.len()));
        Step { a2: a.col_range(cols.end..a.cols.len), cols, left }
    }

    /// Forms W, factors the row panel, and forms X. Collective.
    fn factor_rows(&self, ctx: &Context, step @ &Step { ref cols, a2, left }: &Step<T>) {
        let b = cols.len();
        let (one, zero) = (T::one(), T::zero());
        let [of_columns, of_rows] = self.band.factors(cols);
        let v = left.col_range(0..b);
        let [a12, a22] = [a2.row_range(0..b), a2.below(b)];
        let right = self.right_of(step);
        let u = right.col_range(b..2 * b);

        let w = self.w.carve(0, b, a2.local.cols());
        let projection = self.term.carve(0, b, a2.local.cols());
        ctx.gemm3m(one, v.local.h(), a2.local, zero, projection);
        ctx.gemm3m(one, of_columns.t().h(), projection, zero, w.device);
        ctx.sum_over(a2.rows.span, w);
        ctx.assign(w.device.h(), right.local.col_range(0..b));

        ctx.gemm3m(-one, v.row_range(0..b).local, w.device, one, a12.local);
        self.row_qr.run(ctx, a12.h(), 2 * (cols.start / b) + 1, of_rows).copy_to(ctx, u);

        let x = self.x.carve(0, a22.local.rows(), b);
        let product = self.term.carve(0, a22.local.rows(), b);
        ctx.gemm3m(one, a22.local, u.local, zero, product);
        ctx.gemm3m(one, w.device, u.local, zero, self.inner);
        ctx.gemm3m(-one, v.below(b).local, self.inner, one, product);
        ctx.gemm3m(one, product, of_rows.t(), zero, x.device);
        ctx.sum_over(a2.cols.span, x);
        ctx.assign(x.device, left.below(b).local.col_range(b..2 * b));
    }

    /// Returns `[Wᴴ U]`, with its rows distributed like the columns of A22.
    fn right_of(&self, step: &Step<T>) -> Dist<T> {
        Dist::within(self.right, step.a2.cols, step.left.cols)
    }

    /// Updates some columns of A22.
    fn update(&self, ctx: &Context, step: &Step<T>, cols: Range<usize>) {
        let [left, a22] = [step.left, step.a2.col_range(cols.clone())].map(|x| x.below(step.cols.len()).local);
        let right = self.right_of(step).row_range(cols).local;
        ctx.multiply(Gemm { accuracy: Accuracy::Normwise, ..Gemm::new(-T::one(), left, right.h(), T::one(), a22) });
    }
}
