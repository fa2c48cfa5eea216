//! The singular vectors of a triangle R, after Nakatsukasa and Higham (SIAM J. Sci. Comput. 35, 2013).
//!
//! V is the eigenvectors of the Hermitian polar factor. With the values in descending order, the QR factorization of
//! `R V` is `U Σ` to within rounding, and its U is orthonormal whatever the rank.

use super::polar::Polar;
use super::square;
use crate::algorithms::eig::{Solver, Spectrum};
use crate::algorithms::level3::{Panels, Product};
use crate::algorithms::qr::{Qr, Reflect};
use crate::context::{Arena, Context, Staged};
use crate::dist::{Dist, Structured};
use crate::error::Result;
use crate::layout::{Band, Span};
use crate::scalar::{Scalar, real};

pub(super) struct Vectors<T: Scalar> {
    /// The polar iterate, and then `R V`.
    x: Dist<T>,
    /// The Hermitian factor, and then U.
    h: Dist<T>,
    v: Dist<T>,
    taus: Staged<T>,
    diagonal: Staged<T>,
    polar: Polar<T>,
    work: Panels<T>,
    solver: Solver<T>,
    qr: Qr<T>,
    reflect: Reflect<T>,
}

impl<T: Scalar> Vectors<T> {
    pub fn take(arena: &mut Arena<'_>, r: Dist<T>) -> Self {
        let (n, x) = (r.rows.len, square(arena, r.rows.len));
        let stacks =
            [(); 2].map(|()| Dist::take(arena, arena.place.cyclic(Span::Rows, 2 * n, arena.tuning.block), x.cols));
        let ([h, v], [taus, diagonal]) =
            (stacks.map(|both| both.row_range(0..n)), [(); 2].map(|()| arena.staged(1, n)));
        Self {
            x,
            h,
            v,
            taus,
            diagonal,
            polar: arena.named("polar", |arena| Polar::take(arena, x, stacks)),
            work: arena.stage(|arena| Panels::take(arena, r, x)),
            solver: arena.stage(|arena| Solver::within_routine(arena, h, &Spectrum::All, Some(v))),
            qr: arena.stage(|arena| Qr::take(arena, x)),
            reflect: arena.stage(|arena| Reflect::take(arena, h.rows, h.cols, false)),
        }
    }

    /// The values in descending order, U if it is wanted, and V. Collective.
    pub fn run(&self, ctx: &Context, r: Structured<T>, wants_u: bool) -> Result<(Vec<f64>, [Dist<T>; 2])> {
        let (&Self { x, h, v, .. }, n) = (self, self.x.rows.len);
        ctx.stage("polar", || {
            ctx.clear(x.local);
            r.stored.to(x).only(Band::UPPER).run(ctx);
            self.polar.run(ctx)?;
            // The sign makes the eigensolver's ascending order the descending one.
            Product::triangular(real(-0.5), r.t().conj(), x).run(ctx, &self.work.pairs);
            x.copy_to(ctx, h);
            x.h().to(h).scaled(T::one(), T::one()).only(Band::LOWER).run(ctx);
            Ok(())
        })?;
        self.solver.solve(ctx, self.solver.measure(ctx, "gesvd: A's polar factor")?)?;

        Ok(ctx.stage("left", || {
            v.copy_to(ctx, x);
            Product::triangular(T::one(), r, x).run(ctx, &self.work.pairs);
            let q = self.qr.run(ctx, x, n, self.taus);
            let diagonal: Vec<f64> = x.diagonal(ctx, self.diagonal).iter().map(|element| element.parts().0).collect();
            if wants_u {
                ctx.clear(h.local);
                h.set_diagonal(ctx, self.diagonal, |j| real(1f64.copysign(diagonal[j])));
                self.reflect.run_on_diagonal(ctx, q, h);
            }
            // Values that rounding has put out of order differ by no more than that.
            let descending = diagonal.iter().scan(f64::INFINITY, |least, value| {
                *least = value.abs().min(*least);
                Some(*least)
            });
            (descending.collect(), [h, v])
        }))
    }
}
