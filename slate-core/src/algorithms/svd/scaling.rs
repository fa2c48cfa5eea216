//! Classifies a matrix for the SVD as bidiagonal, graded or ordinary. A graded matrix has rows or columns that differ
//! greatly in size, and also gets the order in which to reduce them.

use crate::algorithms::grading::{End, Grading};
use crate::algorithms::norm::NormWorkspace;
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::dist::Dist;
use crate::error::{Result, require_finite};
use crate::layout::Kind;
use crate::scalar::Scalar;
use crate::scalar::order::order_by_falling_size;

/// A row or column counts as small if the largest element of the matrix exceeds all of its elements by this factor.
const SPREAD: f64 = 100.0;

pub(super) struct Scaling {
    /// The size of the largest element.
    pub largest: f64,
    pub class: Class,
}

/// The class of a matrix, which decides the SVD method.
pub(super) enum Class {
    Ordinary,
    Graded(Orders),
    UpperBidiagonal,
}

/// The permutations of a graded matrix. Position i receives row `rows[i]` and column `cols[i]`.
pub(super) struct Orders {
    pub rows: Vec<usize>,
    pub cols: Vec<usize>,
}

/// A matrix, and the workspace to classify it.
pub(super) struct Survey<T> {
    a: Dist<T>,
    totals: Staged<f64>,
}

impl<T: Scalar> Survey<T> {
    /// Reserves the workspace for a square or tall `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        Self { a, totals: arena.staged(a.local.rows().max(a.local.cols()), 1) }
    }

    /// Returns the largest magnitude and the class of the matrix, or fails if an element is not finite. Collective.
    pub fn run(&self, ctx: &Context) -> Result<Scaling> {
        let a = self.a;
        let largest = self.norms(a).max_norm(ctx);
        require_finite("gesvd", 'A', largest)?;
        if a.cols.len > 0 && self.is_upper_bidiagonal(ctx) {
            return Ok(Scaling { largest, class: Class::UpperBidiagonal });
        }
        let [are_rows_graded, are_cols_graded] = [a.t(), a].map(|lines| self.is_graded(ctx, lines, largest));
        if !(are_rows_graded || are_cols_graded) {
            return Ok(Scaling { largest, class: Class::Ordinary });
        }

        let [row_sizes, col_sizes] = [a.t(), a].map(|lines| self.norms(lines).largest_in_all_columns(ctx));
        let is_dense = self.largest_is_full(ctx, a, &col_sizes, &row_sizes)
            || self.largest_is_full(ctx, a.t(), &row_sizes, &col_sizes);
        // A sparse matrix is at most reversed, because sorting would interleave its blocks.
        let order = |sizes: &[f64], is_graded: bool| {
            let mut order: Vec<usize> = (0..sizes.len()).collect();
            if is_graded && is_dense {
                order = order_by_falling_size(sizes);
            } else if is_graded && Grading::of(sizes).start(End::First) == End::Last {
                order.reverse();
            }
            order
        };
        let rows = order(&row_sizes, are_rows_graded);
        let cols = order(&col_sizes, are_cols_graded);
        Ok(Scaling { largest, class: Class::Graded(Orders { rows, cols }) })
    }

    fn is_upper_bidiagonal(&self, ctx: &Context) -> bool {
        let n = self.a.cols.len;
        [(self.a.below(1), Kind::LOWER), (self.a.col_range(n.min(2)..n), Kind::UPPER)]
            .into_iter()
            .all(|(triangle, kind)| NormWorkspace::within(self.totals, triangle, kind).max_norm(ctx) == 0.0)
    }

    fn norms(&self, a: Dist<T>) -> NormWorkspace<T> {
        NormWorkspace::within(self.totals, a, Kind::General)
    }

    /// Returns whether a singular value depends on the small columns of `lines`, which is A or its transpose. This is
    /// so if some small columns are nonzero, and there are fewer large columns than singular values. The second
    /// condition excludes a tall matrix that has some small rows by chance.
    fn is_graded(&self, ctx: &Context, lines: Dist<T>, largest: f64) -> bool {
        let sizes = self.norms(lines).largest_in_columns(ctx);
        let mut counts = [largest / SPREAD, 0.0].map(|least| sizes.iter().filter(|&&size| size > least).count());
        ctx.comm(lines.cols.span).all_reduce(&mut counts, Reduction::Sum);
        let [large, nonzero] = counts;
        large < nonzero.min(self.a.cols.len)
    }

    /// Returns whether the largest column of `lines` is nonzero in every row that is not entirely zero.
    fn largest_is_full(&self, ctx: &Context, lines: Dist<T>, col_sizes: &[f64], row_sizes: &[f64]) -> bool {
        let largest = (0..col_sizes.len()).max_by(|&i, &j| col_sizes[i].total_cmp(&col_sizes[j])).unwrap_or(0);
        let elements = self.norms(lines.col_range(largest..largest + 1).t()).largest_in_all_columns(ctx);
        elements.iter().zip(row_sizes).all(|(&element, &size)| element > 0.0 || size == 0.0)
    }
}
