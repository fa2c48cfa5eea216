//! The singular values of a matrix that is not graded, without its vectors.
//!
//! ```text
//!   geqrf     only if A is much taller than wide
//!   ge2tb     to a triangular band, by matrix products
//!   tb2bd     to a bidiagonal matrix, by a bulge chase on the host
//!   stebz     bisection, on the tridiagonal matrix that has the bidiagonal's elements beside a zero diagonal
//! ```

use super::band::{Ge2tb, UpperBand};
use crate::algorithms::eig::{Diagonals, HostChase, Tridiagonal, bisect};
use crate::algorithms::qr::Factorization;
use crate::context::host_work::BandForm;
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::layout::{Band, Schedule, Span};
use crate::scalar::{Scalar, magnitude};

pub(super) struct Values<T: Scalar> {
    /// The QR factorization that comes first for a tall matrix, and its R.
    qr: Option<(Factorization<T>, Dist<T>)>,
    band: UpperBand<T>,
    ge2tb: Ge2tb<T>,
    tb2bd: HostChase<T>,
}

impl<T: Scalar> Values<T> {
    /// Reserves the workspace for a square or tall `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let (m, n) = a.shape();
        // From this shape on, QR saves more flops than it takes.
        let qr = (3 * m > 5 * n).then(|| (arena.stage(|arena| Factorization::reserve(arena, a)), a.row_range(0..n)));
        let reduced = qr.as_ref().map_or(a, |&(_, r)| r);
        let band = UpperBand::reserve(arena, n);
        let ge2tb = arena.named("ge2tb", |arena| Ge2tb::reserve(arena, reduced, band));
        let ranks = arena.place.count(Span::All);
        let schedule = Schedule::new(n, band.b, ranks, arena.machine.threads, arena.tuning.chase_sweeps);
        Self { qr, band, ge2tb, tb2bd: HostChase::reserve(arena, BandForm::Triangular, schedule) }
    }

    /// Overwrites the matrix, and returns its singular values in descending order. Collective.
    pub fn run(&self, ctx: &Context) -> Vec<f64> {
        if let Some((factorization, r)) = &self.qr {
            ctx.stage("geqrf", || factorization.run(ctx));
            r.scale(ctx, Band::BELOW, T::zero());
        }
        ctx.stage("ge2tb", || self.ge2tb.run(ctx));
        let t = ctx.stage("tb2bd", || self.chase(ctx));
        let n = t.diagonal.len() / 2;
        let values = ctx.stage("stebz", || bisect::<T>(ctx, &t, n..2 * n));
        values.into_iter().rev().map(|value| value.max(0.0)).collect()
    }

    /// Reduces the band to a bidiagonal matrix. Returns the tridiagonal matrix whose eigenvalues are ±σ. Collective.
    fn chase(&self, ctx: &Context) -> Tridiagonal {
        // The chase takes the band's adjoint, which is a lower triangular band.
        let Diagonals { main, below } = self.tb2bd.run(ctx, None, |mut band| {
            self.band.for_each_conjugate(ctx, |j, distance, element| band.col_mut(j)[distance] = element);
        });
        let order = 2 * main.len();
        let mut entries = vec![0.0; order];
        entries.extend((0..order - 1).map(|k| magnitude(if k % 2 == 0 { main[k / 2] } else { below[k / 2] })));
        Tridiagonal::of_first_rank(ctx, entries)
    }
}
