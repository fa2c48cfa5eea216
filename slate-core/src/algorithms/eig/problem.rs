//! An eigenproblem, reduced to the one case that the stages handle.

use std::ops::Range;

use super::Spectrum;
use super::tridiagonal::Tridiagonal;
use crate::algorithms::grading::End;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Block, Place, Span};
use crate::scalar::Scalar;

#[derive(Clone)]
pub(super) struct Problem<T> {
    /// A lower triangle, seen as it is stored or as the adjoint of that.
    pub a: Dist<T>,
    pub z: Option<Dist<T>>,
    /// Where LAPACK would start to reduce the caller's triangle, and so which row of the vectors must be real.
    pub usual_start: End,
    pub which: Spectrum,
    /// Absent while they depend on the values.
    indices: Option<Range<usize>>,
}

/// Whether a matrix of this shape has the wanted values, and Z's shape fits them.
pub(super) fn check_shapes((n, cols): (usize, usize), which: &Spectrum, z: Option<(usize, usize)>) -> Result<()> {
    ensure!(n == cols, Shape, "A is {n} x {cols}, but a Hermitian or symmetric matrix is square");
    which.check(n)?;
    if let Some((rows, cols)) = z {
        let needed = which.indices(n).map_or(cols, |indices| indices.len());
        ensure!((rows, cols) == (n, needed), Shape, "Z is {rows} x {cols}, but the vectors need {n} x {needed}");
    }
    Ok(())
}

impl<T: Scalar> Problem<T> {
    /// The operands have been [checked](check_shapes).
    pub fn new(a: Dist<T>, usual_start: End, which: &Spectrum, z: Option<Dist<T>>) -> Self {
        let n = a.rows.len;
        let indices = which.indices(n);
        // The conjugate matrix has the conjugate vectors.
        let (a, z) =
            if a.local.is_transposed() == a.local.is_conjugated() { (a, z) } else { (a.conj(), z.map(Dist::conj)) };
        Self { a, z: z.map(|z| z.col_range(0..z.cols.len.min(n))), usual_start, which: which.clone(), indices }
    }

    /// The same problem in other matrices.
    pub fn moved_to(&self, a: Dist<T>, z: Option<Dist<T>>) -> Self {
        Self { a, z, ..self.clone() }
    }

    /// The same problem as a rank of a subgrid sees it, in its `locals` of A and Z. Each has one piece of the columns.
    pub fn in_subgrid(&self, place: Place, block: usize, [a, z]: [Block<T>; 2]) -> Self {
        let rows = place.cyclic(Span::Rows, self.a.rows.len, block);
        let seen = |x: Dist<T>, local: Block<T>| Dist { rows, cols: place.in_pieces(Span::Cols, x.cols.len), local };
        self.moved_to(seen(self.a, a), self.z.map(|x| seen(x, z)))
    }

    /// Whether nothing is wanted.
    pub fn is_empty(&self) -> bool {
        self.indices.as_ref().map_or(self.a.rows.len, Range::len) == 0
    }

    /// Whether all pairs are wanted, whatever their values.
    pub fn wants_all(&self) -> bool {
        self.indices == Some(0..self.a.rows.len)
    }

    /// Whether all values are wanted, or an interval that may hold them all.
    pub fn may_want_all(&self) -> bool {
        self.indices.is_none() || self.wants_all()
    }

    /// The most vectors that may be wanted.
    pub fn most_vectors(&self) -> usize {
        self.z.map_or(0, |z| z.cols.len)
    }

    /// The indices that are wanted, if `t` is similar to `factor` times the matrix.
    pub fn wanted(&self, t: &Tridiagonal, factor: f64) -> Range<usize> {
        match self.which {
            Spectrum::Values { above, up_to } => t.indices_between(above * factor, up_to * factor),
            _ => self.indices.clone().unwrap_or_default(),
        }
    }
}
