//! Matrix norms.

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use crate::comm::{Arguments, Reduction};
use crate::context::{Arena, Context, Staged};
use crate::device::{Measure, Op, Part};
use crate::dist::Dist;
use crate::error::{Error, ErrorKind, Result, error};
use crate::layout::{Axis, Band, Span};
use crate::matrix::{Access, Diag, Kind, Operand, Structure, View};
use crate::scalar::{Scalar, equilibrating_factor, real};

/// A measure of a matrix's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// The greatest absolute value of an element.
    Max,
    /// The greatest sum of absolute values in a column.
    One,
    /// The greatest sum of absolute values in a row.
    Infinity,
    /// The root of the sum of the squares of all absolute values.
    Frobenius,
}

/// Returns a norm of `a`, on every rank. The norm is NaN if a stored element is NaN, and 0 if `a` is empty. Collective.
///
/// # Errors
/// `Shape` if `a` is Hermitian but not square. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (9, 4), |_, _| -2.0f64)?;
/// assert_eq!(norm(&ctx, Norm::One, a.view())?, 18.0);
/// assert_eq!(norm(&ctx, Norm::Frobenius, a.view())?, 12.0);
/// # Ok::<(), Error>(())
/// ```
pub fn norm<T: Scalar, S: Structure>(ctx: &Context, which: Norm, a: View<'_, T, S>) -> Result<T::Real> {
    norm_of(ctx, which, a.operand)
}

#[compiled_once]
fn norm_of<T: Scalar>(ctx: &Context, which: Norm, a: Operand<'_, T>) -> Result<T::Real> {
    // The row sums are the column sums of the transpose.
    let a = if which == Norm::Infinity { a.transpose() } else { a };
    Frame::new(Arguments::of("norm").with("the norm", which), Use::new("A", a, Access::Read)).run(
        ctx,
        |a, arena| NormWorkspace::reserve(arena, a.stored, a.kind),
        |ctx, _, norms| {
            Ok(real(match which {
                Norm::Max => norms.max_norm(ctx),
                Norm::One | Norm::Infinity => norms.one_norm(ctx),
                Norm::Frobenius => norms.frobenius_norm(ctx),
            }))
        },
    )
}

/// A matrix, and the buffers needed to compute its norms.
pub(super) struct NormWorkspace<T> {
    a: Dist<T>,
    kind: Kind,
    /// One partial result for each local column, or for each local row when the mirror image of a triangle is measured.
    totals: Staged<f64>,
    /// The complete column sums. Each sum is held by exactly one rank.
    sums: Staged<f64>,
}

impl<T: Scalar> NormWorkspace<T> {
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>, kind: Kind) -> Self {
        let rows = if kind.is_mirrored() { a.local.rows() } else { 0 };
        let sums = arena.staged(arena.place.refine(a.cols).local_len(), 1);
        Self { a, kind, totals: arena.staged(a.local.cols().max(rows), 1), sums }
    }

    /// Makes a workspace in the existing buffer `totals`, which needs an element for each local row or column,
    /// whichever are more. The workspace has no buffer for column sums, so it cannot compute the 1-norm.
    pub fn within(totals: Staged<f64>, a: Dist<T>, kind: Kind) -> Self {
        Self { a, kind, totals, sums: totals.carve(0, 0, 1) }
    }

    /// Returns the largest absolute value. The result is infinite or NaN if a stored element is.
    pub fn max_norm(&self, ctx: &Context) -> f64 {
        let unit = if self.implicit_ones() > 0 { 1.0 } else { 0.0 };
        let totals = self.by_columns(ctx, Measure::Max, Measure::Max);
        all_reduce_max(ctx, Span::All, &[ctx.read(totals, |totals| max_abs(totals.iter().copied().chain([unit])))])[0]
    }

    /// Returns the largest absolute value in each of this rank's columns of a general matrix, over all rows.
    pub fn largest_in_columns(&self, ctx: &Context) -> Vec<f64> {
        let totals = self.by_columns(ctx, Measure::Max, Measure::Max);
        ctx.read(totals, |totals| all_reduce_max(ctx, self.a.rows.span, totals))
    }

    /// Returns the largest absolute value in every column of a general or Hermitian matrix, on every rank.
    pub fn largest_in_all_columns(&self, ctx: &Context) -> Vec<f64> {
        let mut sizes = vec![0.0; self.a.cols.len];
        for part in std::iter::once(self).chain(&self.mirror_image()) {
            ctx.read(part.by_columns(ctx, Measure::Max, Measure::Max), |totals| {
                part.a
                    .cols
                    .owned()
                    .zip(totals)
                    .for_each(|(j, total)| sizes[j] = max_abs([sizes[j], *total].into_iter()))
            });
        }
        all_reduce_max(ctx, Span::All, &sizes)
    }

    /// Fails if a triangular matrix has a zero on its diagonal.
    pub fn require_nonsingular(&self, ctx: &Context, routine: &str) -> Result<()> {
        let Self { a, .. } = self;
        let totals = self.totals.carve(0, self.a.local.cols(), 1);
        ctx.clear(totals.device);
        self.accumulate(ctx, Band::DIAGONAL, Part::Whole, Measure::Max);
        let is_here = |j: usize| !self.kind.is_unit() && j < a.rows.len && a.rows.owner(j) == a.rows.me;
        let own = ctx.read(totals, |sizes| {
            a.cols.owned().zip(sizes).find(|(j, size)| is_here(*j) && **size == 0.0).map(|(j, _)| j)
        });
        ctx.first_of_all(own).map_or(Ok(()), |j| Err(singular(routine, j)))
    }

    pub fn one_norm(&self, ctx: &Context) -> f64 {
        let owners = ctx.place().refine(self.a.cols);
        let add = |totals: Staged<f64>, axis: Axis, beta: f64| {
            let column = |rows: Axis, values: Staged<f64>| Dist { rows, cols: Axis::whole(1), local: values.device };
            column(axis, totals).to(column(owners, self.sums)).summed().scaled(1.0, beta).run(ctx);
        };
        add(self.by_columns(ctx, Measure::Sum, Measure::Sum), self.a.cols, 0.0);
        if let Some(mirrored) = self.mirror_image() {
            add(mirrored.by_columns(ctx, Measure::Sum, Measure::Sum), self.a.rows, 1.0);
        }
        let with_unit = |(&sum, j): (&f64, usize)| if j < self.implicit_ones() { sum + 1.0 } else { sum };
        all_reduce_max(
            ctx,
            Span::All,
            &[ctx.read(self.sums, |sums| max_abs(sums.iter().zip(owners.owned()).map(with_unit)))],
        )[0]
    }

    pub fn frobenius_norm(&self, ctx: &Context) -> f64 {
        // A sum of squares in this range has neither overflowed, nor lost anything that matters to underflow.
        const SAFE: std::ops::Range<f64> = 1e-250..1e300;
        let unscaled = self.sum_of_squares(ctx, 1.0);
        if SAFE.contains(&unscaled) {
            return unscaled.sqrt();
        }
        let largest = self.max_norm(ctx);
        if !largest.is_finite() || largest == 0.0 {
            return largest;
        }
        let factor = equilibrating_factor::<f64>(largest);
        self.sum_of_squares(ctx, factor).sqrt() / factor
    }

    /// Returns the squared Frobenius norm of `factor` times the matrix.
    fn sum_of_squares(&self, ctx: &Context, factor: f64) -> f64 {
        // The off-diagonal elements of a Hermitian or symmetric matrix count twice.
        let weight = if self.kind.is_mirrored() { std::f64::consts::SQRT_2 } else { 1.0 };
        let totals = self.by_columns(ctx, Measure::Squares(weight * factor), Measure::Squares(factor));
        let mut sum = [ctx.read(totals, |totals| totals.iter().sum::<f64>())];
        ctx.comm(Span::All).all_reduce(&mut sum, Reduction::Sum);
        sum[0] + self.implicit_ones() as f64 * factor * factor
    }

    /// For a Hermitian or symmetric matrix, returns the workspace for the triangle that is not stored, without the
    /// diagonal.
    fn mirror_image(&self) -> Option<Self> {
        let uplo = self.kind.uplo().filter(|_| self.kind.is_mirrored())?;
        Some(Self { a: self.a.t(), kind: Kind::Triangular(uplo, Diag::Unit).t(), ..*self })
    }

    /// Returns the number of implicit ones on a unit diagonal.
    fn implicit_ones(&self) -> usize {
        if self.kind.is_unit() { self.a.rows.len.min(self.a.cols.len) } else { 0 }
    }

    /// Applies `measure` to the stored elements of each local column. The diagonal of a Hermitian or symmetric matrix
    /// uses `of_diagonal` instead.
    fn by_columns(&self, ctx: &Context, measure: Measure, of_diagonal: Measure) -> Staged<f64> {
        let totals = self.totals.carve(0, self.a.local.cols(), 1);
        ctx.clear(totals.device);
        if self.kind.is_mirrored() {
            self.accumulate(ctx, self.kind.off_diagonal(), Part::Whole, measure);
            let part = if matches!(self.kind, Kind::Hermitian(_)) { Part::Real } else { Part::Whole };
            self.accumulate(ctx, Band::DIAGONAL, part, of_diagonal);
        } else {
            self.accumulate(ctx, self.kind.band(), Part::Whole, measure);
        }
        totals
    }

    fn accumulate(&self, ctx: &Context, band: Band, part: Part, measure: Measure) {
        let a = self.a;
        let out = self.totals.device.carve(0, self.a.local.cols(), 1);
        if !a.local.is_empty() {
            ctx.submit(Op::Measure { a: a.local, mask: a.mask(band), part, measure, out });
        }
    }
}

/// Returns the error for a zero at (`j`, `j`) of a triangular factor.
pub(super) fn singular(routine: &str, j: usize) -> Error {
    error(
        ErrorKind::Singular,
        format!("{routine}: the matrix is singular: its triangular factor has a zero at ({j}, {j})"),
    )
    .at(j)
}

/// Returns the largest absolute value, or NaN if there is one. The bit patterns are compared as integers, where NaN is
/// the largest.
fn max_abs(sizes: impl Iterator<Item = f64>) -> f64 {
    f64::from_bits(sizes.map(|size| size.abs().to_bits()).max().unwrap_or(0))
}

/// Returns the elementwise maximum of `sizes` over the ranks along `span`. An element is NaN if it is NaN on any rank.
fn all_reduce_max(ctx: &Context, span: Span, sizes: &[f64]) -> Vec<f64> {
    let mut bits: Vec<i64> = sizes.iter().map(|size| size.abs().to_bits() as i64).collect();
    ctx.comm(span).all_reduce(&mut bits, Reduction::Max);
    bits.into_iter().map(|bits| f64::from_bits(bits as u64)).collect()
}
