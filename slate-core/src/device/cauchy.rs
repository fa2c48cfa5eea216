//! A product with a Cauchy-like matrix, expressed as a list of small products with Cauchy-like factors.
//!
//! The factors are not stored. A device generates each factor from a table of points, just before it uses the factor.

use std::sync::Arc;

use crate::layout::Block;
use crate::scalar::simd::WIDEST;

/// A weighted point on the real line, at `origin + offset`. The sum is never formed, so the distance between two points
/// is accurate however close they are.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// A reference position that nearby points share.
    pub origin: f64,
    /// The signed distance from `origin` to the point.
    pub offset: f64,
    /// The multiplier of this point's row or column in a factor.
    pub weight: f64,
}

impl Point {
    /// Returns the signed distance `self - other`.
    #[inline(always)]
    pub fn above(self, other: Self) -> f64 {
        (self.origin - other.origin) + (self.offset - other.offset)
    }
}

/// One of the three arrays of a [`Cauchy`] product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// The input of the product.
    Sources,
    /// The result of the product.
    Targets,
    /// Workspace for the multipole expansions.
    Expansions,
}

/// A range of adjacent columns in one array. Each column has its own [`Point`].
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// The array that holds the columns.
    pub array: Array,
    /// The index of the first column.
    pub column: usize,
    /// The row of the table of points that holds the first column's point.
    pub point: usize,
    /// The number of columns.
    pub len: usize,
}

/// What a [`Term`] does to its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The term overwrites the destination without reading it.
    Sets,
    /// The term is added to the destination.
    Adds,
}

/// One small product, `to = from F` or `to += from F`.
///
/// If x holds the points of `from` and y holds the points of `to`, then
/// `F[i, j] = scale x[i].weight y[j].weight / x[i].above(y[j])`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The left operand.
    pub from: Group,
    /// The destination, which does not overlap `from`.
    pub to: Group,
    /// A multiplier of all elements of F. It is applied before the elements are rounded to the arrays' precision.
    pub scale: f64,
    /// Whether the term overwrites `to` or adds to it. A term that adds has the destination of the term
    /// before it.
    pub effect: Effect,
}

/// A list of terms, and the three arrays that they work on. The arrays have the same number of rows, which is a
/// multiple of [`Cauchy::ROWS`].
#[derive(Clone)]
pub struct Cauchy<R> {
    /// The terms, which are applied in order.
    pub terms: Arc<[Term]>,
    /// The table of points. Each row holds the origin, offset and weight of one [`Point`].
    pub points: Block<f64>,
    /// The input, which is only read.
    pub sources: Block<R>,
    /// The result. The columns that no term sets become undefined.
    pub targets: Block<R>,
    /// Workspace. The terms read only the columns that earlier terms have set.
    pub expansions: Block<R>,
}

impl<R> Cauchy<R> {
    /// The number of rows that fills whole SIMD vectors in every instruction set.
    pub const ROWS: usize = WIDEST / size_of::<R>();

    /// Returns the columns of `group` as a block.
    #[inline]
    pub fn columns(&self, group: Group) -> Block<R> {
        let array = match group.array {
            Array::Sources => self.sources,
            Array::Targets => self.targets,
            Array::Expansions => self.expansions,
        };
        array.col_range(group.column..group.column + group.len)
    }

    /// Returns the rows of the table of points that belong to `group`.
    #[inline]
    pub fn points(&self, group: Group) -> Block<f64> {
        self.points.row_range(group.point..group.point + group.len)
    }

    /// Returns the number of multiply-adds that the terms do for one row of the arrays.
    pub(crate) fn work_in_row(&self) -> usize {
        self.terms.iter().map(|term| term.from.len * term.to.len).sum()
    }
}
