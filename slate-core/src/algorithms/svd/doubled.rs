//! The SVD of a triangular matrix R from the eigenproblem of the augmented matrix `[0 Rᴴ; R 0]`. Its eigenvalues are
//! ±σ, and its eigenvectors are `[v; ±u] / √2`.
//!
//! The indices of u and v are interleaved, so a one-stage tridiagonal reduction never mixes rows of R with columns of
//! R. The reduction is then the bidiagonalization of Golub and Kahan (SIAM J. Numer. Anal. 2, 1965), which preserves
//! the small singular values of a graded matrix.
//!
//! U has the even indices, so the matrix that is bidiagonalized is Rᴴ. The columns of Rᴴ decrease in size however A was
//! scaled. The tridiagonal matrix determines the vectors of the small singular values well only with such columns.

use super::basis::Basis;
use super::{Side, square};
use crate::algorithms::eig::{Solver, Spectrum};
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::error::Result;
use crate::layout::{Band, Span};
use crate::scalar::Scalar;

pub(super) struct Doubled<T: Scalar> {
    /// The augmented matrix, of order 2n. After the eigensolve, its top left n x n block holds the u or v halves of the
    /// eigenvectors, and the block below holds their orthonormalized form.
    matrix: Dist<T>,
    solver: Solver<T>,
    vectors: Option<DoubledVectors<T>>,
}

struct DoubledVectors<T> {
    z: Dist<T>,
    basis: Basis<T>,
}

/// Returns the `n` indices `first`, `first + 2`, and so on.
fn alternate(first: usize, n: usize) -> Vec<usize> {
    (first..).step_by(2).take(n).collect()
}

impl<T: Scalar> Doubled<T> {
    /// Reserves the workspace for only the singular values of a triangular matrix of order `n`.
    pub fn for_values(arena: &mut Arena<'_>, n: usize) -> Self {
        let matrix = square(arena, 2 * n);
        let solver = Solver::within_routine(arena, matrix, &Spectrum::Indices(n..2 * n), None);
        Self { matrix, solver, vectors: None }
    }

    pub fn with_vectors(arena: &mut Arena<'_>, n: usize) -> Self {
        let matrix = square(arena, 2 * n);
        let z = Dist::reserve(arena, matrix.rows, arena.place.cyclic(Span::Cols, n, arena.tuning.block));
        let solver = arena.stage(|arena| Solver::within_routine(arena, matrix, &Spectrum::Indices(n..2 * n), Some(z)));
        let [half, q, _] = matrix.lower_blocks(n);
        Self { matrix, solver, vectors: Some(DoubledVectors { z, basis: Basis::reserve(arena, half, q) }) }
    }

    /// Returns the singular values in descending order. Calls `deliver` with each of the `wanted` factors in turn.
    /// Collective.
    pub fn run(
        &self,
        ctx: &Context,
        r: Dist<T>,
        wanted: &[Side],
        mut deliver: impl FnMut(Side, Dist<T>),
    ) -> Result<Vec<f64>> {
        let n = r.rows.len;
        let even = alternate(0, n);
        let odd = alternate(1, n);
        ctx.clear(self.matrix.local);
        r.h().to(self.matrix).placing_rows(&odd).placing(&even).only(Band::LOWER).run(ctx);
        let values = self.solver.solve(ctx, self.solver.grading(ctx))?;

        // The u halves of two eigenvectors are orthogonal only to about ε ‖R‖ / (σᵢ + σⱼ), as are the v halves. So each
        // factor is orthonormalized.
        let descending: Vec<usize> = (0..n).rev().collect();
        for &side in wanted {
            let DoubledVectors { z, basis } = self.vectors.as_ref().expect("the plan has what is wanted");
            let rows = if side == Side::Left { &even } else { &odd };
            let q = ctx.stage("basis", || {
                z.to(self.matrix.sub(0..n, 0..n)).picking_rows(rows).picking(&descending).run(ctx);
                basis.form(ctx, &basis.factor(ctx))
            });
            deliver(side, q);
        }
        Ok(values.into_iter().rev().map(|value| value.into().max(0.0)).collect())
    }
}
