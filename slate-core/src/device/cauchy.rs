//! A product with a Cauchy-like matrix, as a list of small products whose factors are Cauchy-like too.
//!
//! No factor is stored. A device generates each from a table of points, just before it uses it.

use std::sync::Arc;

use crate::layout::Block;
use crate::scalar::simd::WIDEST;

/// A place on the real line, `origin + offset`, with a weight. The sum is never formed, so that the distance between two
/// points is accurate however close they are.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// A place that nearby points share.
    pub origin: f64,
    /// How far it is from there.
    pub offset: f64,
    /// What its row or column of a factor is multiplied by.
    pub weight: f64,
}

impl Point {
    /// How far above `other` it lies.
    #[inline(always)]
    pub fn above(self, other: Self) -> f64 {
        (self.origin - other.origin) + (self.offset - other.offset)
    }
}

/// One of the three arrays of a [`Cauchy`] product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Array {
    /// The operand.
    Sources,
    /// The result.
    Targets,
    /// Scratch.
    Expansions,
}

/// Adjacent columns of an array, each with a point.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// The array.
    pub array: Array,
    /// The first column.
    pub column: usize,
    /// The first row of the table of points.
    pub point: usize,
    /// How many columns there are.
    pub len: usize,
}

/// What a [`Term`] does to its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Replaces it, without reading it.
    Sets,
    /// Adds to it.
    Adds,
}

/// `from F`, for `to`. With x and y as their points, `F[i, j] = scale x[i].weight y[j].weight / x[i].above(y[j])`.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// The left operand.
    pub from: Group,
    /// The destination, which does not overlap it.
    pub to: Group,
    /// A factor of all elements. It is applied before they are rounded to the arrays' precision.
    pub scale: f64,
    /// Whether it is the first for its destination.
    pub effect: Effect,
}

/// Some terms, one after the other. The arrays have the same rows: a multiple of [`Cauchy::ROWS`].
#[derive(Clone)]
pub struct Cauchy<R> {
    /// The terms.
    pub terms: Arc<[Term]>,
    /// A row for each [`Point`]: its origin, offset and weight.
    pub points: Block<f64>,
    /// It is only read.
    pub sources: Block<R>,
    /// The terms set all of it.
    pub targets: Block<R>,
    /// The terms read only what they have set.
    pub expansions: Block<R>,
}

impl<R> Cauchy<R> {
    /// Rows that make whole vectors in any instruction set.
    pub const ROWS: usize = WIDEST / size_of::<R>();

    /// The columns of a group.
    #[inline]
    pub fn columns(&self, group: Group) -> Block<R> {
        let array = match group.array {
            Array::Sources => self.sources,
            Array::Targets => self.targets,
            Array::Expansions => self.expansions,
        };
        array.col_range(group.column..group.column + group.len)
    }

    /// Their points.
    #[inline]
    pub fn points(&self, group: Group) -> Block<f64> {
        self.points.row_range(group.point..group.point + group.len)
    }

    /// The multiply-adds for one row.
    pub(crate) fn work_in_row(&self) -> usize {
        self.terms.iter().map(|term| term.from.len * term.to.len).sum()
    }
}
