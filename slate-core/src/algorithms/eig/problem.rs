//! An eigenproblem, reduced to the one case that the stages handle: a lower triangle.

use std::ops::Range;

use super::plan::{Shapes, ZShape};
use super::spectrum::Spectrum;
use super::tridiagonal::Tridiagonal;
use crate::algorithms::grading::End;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Block, Place};
use crate::scalar::Scalar;

#[derive(Clone)]
pub(super) struct Problem<T> {
    /// The matrix, whose lower triangle is used. It is viewed as it is stored, or as the adjoint of that.
    pub a: Dist<T>,
    /// The matrix for the eigenvectors, if any are wanted.
    pub z: Option<Dist<T>>,
    /// The end at which LAPACK starts to reduce the caller's triangle. The vectors must be real in that row.
    pub usual_start: End,
    pub which: Spectrum,
    /// The indices of the wanted eigenvalues. `None` for an interval, whose indices depend on the values.
    indices: Option<Range<usize>>,
}

/// Checks that A is square and has the wanted eigenvalues, and that Z has the shape for their vectors.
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
    /// The operands must have passed [`check_shapes`].
    pub fn new(a: Dist<T>, usual_start: End, which: &Spectrum, z: Option<Dist<T>>) -> Self {
        let n = a.rows.len;
        let indices = which.indices(n);
        // No BLAS takes an operand that is only conjugated. The conjugate of A has the conjugate vectors, so solve
        // that.
        let (a, z) =
            if a.local.is_transposed() == a.local.is_conjugated() { (a, z) } else { (a.conj(), z.map(Dist::conj)) };
        Self { a, z: z.map(|z| z.col_range(0..z.cols.len.min(n))), usual_start, which: which.clone(), indices }
    }

    /// What a plan needs to know of this problem.
    pub fn shapes(&self) -> Shapes {
        let shape = |z: Dist<T>| ZShape {
            rows: z.rows,
            cols: z.cols,
            is_plain: !z.local.is_transposed() && !z.local.is_conjugated(),
        };
        Shapes { precision: T::PRECISION, a: [self.a.rows, self.a.cols], z: self.z.map(shape) }
    }

    /// This problem, with A and Z in other matrices.
    pub fn moved_to(&self, a: Dist<T>, z: Option<Dist<T>>) -> Self {
        Self { a, z, ..self.clone() }
    }

    /// This problem as the rank at `place` in a subgrid sees it, given that rank's local parts of A and Z.
    pub fn in_subgrid(&self, place: Place, block: usize, [local_a, local_z]: [Block<T>; 2]) -> Self {
        let Shapes { a: [rows, cols], z, .. } = self.shapes().in_subgrid(place, block);
        let z = z.map(|z| Dist { rows: z.rows, cols: z.cols, local: local_z });
        self.moved_to(Dist { rows, cols, local: local_a }, z)
    }

    /// Whether no eigenvalue is wanted.
    pub fn is_empty(&self) -> bool {
        self.indices.as_ref().map_or(self.a.rows.len, Range::len) == 0
    }

    /// Whether all eigenvalues are wanted by their indices.
    pub fn wants_all(&self) -> bool {
        self.indices == Some(0..self.a.rows.len)
    }

    /// Whether all eigenvalues are wanted, or those in an interval, which may hold them all.
    pub fn may_want_all(&self) -> bool {
        self.indices.is_none() || self.wants_all()
    }

    /// The greatest number of vectors that may be wanted, which is the number of columns of Z.
    pub fn most_vectors(&self) -> usize {
        self.z.map_or(0, |z| z.cols.len)
    }

    /// The indices of the wanted eigenvalues. `t` must be similar to `factor` times the matrix.
    pub fn wanted(&self, t: &Tridiagonal, factor: f64) -> Range<usize> {
        match self.which {
            Spectrum::Values { above, up_to } => t.indices_between(above * factor, up_to * factor),
            _ => self.indices.clone().unwrap_or_default(),
        }
    }
}
