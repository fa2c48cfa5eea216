//! The SVD of a triangle R by the eigenproblem of `[0 Rᴴ; R 0]`, whose values are ±σ, with the vectors `[v; ±u] / √2`.
//!
//! The indices of u and v are interleaved. A reduction in one stage then never mixes rows with columns. It is the
//! bidiagonalization of Golub and Kahan (SIAM J. Numer. Anal. 2, 1965), and keeps the small values of a graded matrix.
//!
//! U has the even indices, so it is Rᴴ that is bidiagonalized. However A was scaled, Rᴴ has falling columns, and only then does the
//! tridiagonal matrix determine the small vectors well.

use super::basis::Basis;
use super::{Side, square};
use crate::algorithms::eig::{Solver, Spectrum};
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::error::Result;
use crate::layout::{Band, Span};
use crate::scalar::Scalar;

pub(super) struct Doubled<T: Scalar> {
    /// Its first square holds half of the vectors afterwards, and the one below that their basis.
    matrix: Dist<T>,
    solver: Solver<T>,
    vectors: Option<DoubledVectors<T>>,
}

struct DoubledVectors<T> {
    z: Dist<T>,
    basis: Basis<T>,
}

/// The `n` even or odd indices from `first` on.
fn alternate(first: usize, n: usize) -> Vec<usize> {
    (first..).step_by(2).take(n).collect()
}

impl<T: Scalar> Doubled<T> {
    /// For a triangle of order `n`.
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

    /// The values in descending order. `deliver` gets each of the `wanted` factors in turn. Collective.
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

        // The halves of the vectors are orthogonal only to rounding over the sum of their values.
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
