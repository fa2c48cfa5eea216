//! The singular vectors of a triangle R, after Nakatsukasa and Higham (SIAM J. Sci. Comput. 35, 2013).
//!
//! V holds the eigenvectors of the Hermitian polar factor of R. With the singular values in descending order, the QR
//! factorization of `R V` is `U Σ` to within rounding. This U is orthonormal even if R is rank deficient. The part of
//! that factorization above the diagonal is the backward error, so every result is checked.

use super::basis::Basis;
use super::polar::{Mixing, Polar, not_converged};
use super::{Side, square};
use crate::algorithms::eig::{Solver, Spectrum};
use crate::algorithms::level3::{PanelBuffers, Product};
use crate::algorithms::norm::NormWorkspace;
use crate::context::{Arena, Context};
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::layout::{Band, Kind, Span};
use crate::scalar::order::sort_ascending;
use crate::scalar::{Scalar, epsilon, real};

/// The workspace for the SVD of a triangular matrix by the polar decomposition.
pub(super) struct ByPolar<T: Scalar> {
    /// The polar iterate, and then `R V`.
    x: Dist<T>,
    /// The Hermitian factor, and then U.
    h: Dist<T>,
    v: Dist<T>,
    /// The norm workspace for the strict upper triangle of `x`.
    above: NormWorkspace<T>,
    polar: Polar<T>,
    work: PanelBuffers<T>,
    solver: Solver<T>,
    basis: Basis<T>,
}

impl<T: Scalar> ByPolar<T> {
    pub fn reserve(arena: &mut Arena<'_>, r: Dist<T>) -> Self {
        let n = r.rows.len;
        let x = square(arena, r.rows.len);
        let stacks =
            [(); 2].map(|()| Dist::reserve(arena, arena.place.cyclic(Span::Rows, 2 * n, arena.tuning.block), x.cols));
        let [h, v] = stacks.map(|both| both.row_range(0..n));
        Self {
            x,
            h,
            v,
            above: NormWorkspace::reserve(arena, x.col_range(n.min(1)..n), Kind::UPPER),
            polar: arena.named("polar", |arena| Polar::reserve(arena, x, stacks)),
            work: arena.stage(|arena| PanelBuffers::reserve(arena, r, x)),
            solver: arena.stage(|arena| Solver::within_routine(arena, h, &Spectrum::All, Some(v))),
            basis: Basis::reserve(arena, x, h),
        }
    }

    /// Returns the singular values in descending order. Calls `deliver` with each of the `wanted` factors in turn.
    /// Collective.
    pub fn run(
        &self,
        ctx: &Context,
        r: Structured<T>,
        wanted: &[Side],
        mut deliver: impl FnMut(Side, Dist<T>),
    ) -> Result<Vec<f64>> {
        let n = self.x.rows.len as f64;
        // There are up to two attempts. Each allows a backward error of `roundings` times ε ‖R‖. The first limit is the
        // usual error, and the second is the largest that still counts as correct.
        for (mixing, roundings) in [(Mixing::IfIllConditioned, 24.0 + n.sqrt()), (Mixing::Always, 64.0 + 4.0 * n)] {
            self.find_v(ctx, r, mixing)?;
            let values = ctx.stage("left", || self.find_values(ctx, r, roundings, wanted));
            if let Some(values) = values {
                wanted.iter().for_each(|&side| deliver(side, if side == Side::Left { self.h } else { self.v }));
                return Ok(values);
            }
        }
        Err(not_converged())
    }

    fn find_v(&self, ctx: &Context, r: Structured<T>, mixing: Mixing) -> Result<()> {
        let &Self { x, h, .. } = self;
        ctx.stage("polar", || {
            ctx.clear(x.local);
            r.stored.to(x).only(Band::UPPER).run(ctx);
            self.polar.run(ctx, mixing)?;
            // The Hermitian factor is negated, so that the eigensolver's ascending order gives descending singular
            // values.
            Product::triangular(real(-0.5), r.t().conj(), x).run(ctx, &self.work.pairs);
            x.copy_to(ctx, h);
            x.h().to(h).added().only(Band::LOWER).run(ctx);
            Ok(())
        })?;
        let grading = self.solver.grading(ctx);
        if grading.largest.is_finite() { self.solver.solve(ctx, grading).map(drop) } else { Err(not_converged()) }
    }

    /// Returns the singular values, and forms U if it is wanted. Returns `None` if the backward error of `U Σ Vᴴ`
    /// exceeds `roundings` times ε ‖R‖.
    fn find_values(&self, ctx: &Context, r: Structured<T>, roundings: f64, wanted: &[Side]) -> Option<Vec<f64>> {
        self.v.copy_to(ctx, self.x);
        Product::triangular(T::one(), r, self.x).run(ctx, &self.work.pairs);
        let factored = self.basis.factor(ctx);

        // Rounding may have put values out of order.
        let mut values: Vec<f64> = factored.diagonal.iter().map(|element| element.abs()).collect();
        sort_ascending(&mut values);
        values.reverse();
        let moves = values.iter().zip(&factored.diagonal).map(|(value, element)| value - element.abs());
        let backward_error = moves.fold(self.above.frobenius_norm(ctx), f64::hypot);
        let norm = values.iter().copied().fold(0.0, f64::hypot);
        let is_good = backward_error <= roundings * epsilon::<T>() * norm;
        if ctx.first_of_all((!is_good).then_some(0)).is_some() {
            return None;
        }
        if wanted.contains(&Side::Left) {
            self.basis.form(ctx, &factored);
        }
        Some(values)
    }
}
