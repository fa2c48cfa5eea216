//! The singular values of a matrix that is not graded, without its vectors.
//!
//! ```text
//!   geqrf     only if A is much taller than wide
//!   ge2tb     to a triangular band, by matrix products
//!   tb2bd     to a bidiagonal matrix, by a bulge chase on the host
//!   stebz     bisection, on the tridiagonal matrix that has the bidiagonal's elements beside a zero diagonal
//! ```

use super::band::{Ge2tb, UpperBand};
use crate::algorithms::eig::{Tridiagonal, bisect};
use crate::algorithms::qr::Factorization;
use crate::context::host_work::{BandForm, BulgeChase};
use crate::context::{Arena, Context};
use crate::dist::Dist;
use crate::layout::{Band, HostBlock, Schedule, Span};
use crate::scalar::{Scalar, magnitude};

/// The band is stored as its adjoint, which is a lower triangular band.
const FORM: BandForm = BandForm::Triangular;

pub(super) struct Values<T: Scalar> {
    /// The QR factorization that comes first for a tall matrix, and its R.
    qr: Option<(Factorization<T>, Dist<T>)>,
    band: UpperBand<T>,
    ge2tb: Ge2tb<T>,
    schedule: Schedule,
    chased: HostBlock<T>,
    carried: HostBlock<T>,
}

impl<T: Scalar> Values<T> {
    /// Reserves the workspace for a square or tall `a`.
    pub fn reserve(arena: &mut Arena<'_>, a: Dist<T>) -> Self {
        let (m, n) = a.shape();
        // From this shape on, QR saves more flops than it takes.
        let qr = (3 * m > 5 * n).then(|| (arena.stage(|arena| Factorization::reserve(arena, a)), a.row_range(0..n)));
        let reduced = qr.as_ref().map_or(a, |&(_, r)| r);
        let band = UpperBand::reserve(arena, n);
        let b = band.b;
        let ge2tb = arena.named("ge2tb", |arena| Ge2tb::reserve(arena, reduced, band));
        let ranks = arena.place.count(Span::All);
        let schedule = Schedule::new(n, b, ranks, arena.machine.threads, arena.tuning.chase_sweeps);
        let chased = arena.host(FORM.stored_rows(T::PRECISION, b), n + b);
        Self { qr, band, ge2tb, schedule, chased, carried: arena.host(b, n) }
    }

    /// Overwrites the matrix, and returns its singular values in descending order. Collective.
    pub fn run(&self, ctx: &Context) -> Vec<f64> {
        let n = self.schedule.n;
        if let Some((factorization, r)) = &self.qr {
            ctx.stage("geqrf", || factorization.run(ctx));
            r.scale(ctx, Band::BELOW, T::zero());
        }
        ctx.stage("ge2tb", || self.ge2tb.run(ctx));
        let t = ctx.stage("tb2bd", || self.chase(ctx));
        let values = ctx.stage("stebz", || bisect::<T>(ctx, &t, n..2 * n));
        values.into_iter().rev().map(|value| value.max(0.0)).collect()
    }

    /// Reduces the band to a bidiagonal matrix. Returns the tridiagonal matrix whose eigenvalues are ±σ. Collective.
    fn chase(&self, ctx: &Context) -> Tridiagonal {
        let Self { schedule: schedule @ Schedule { n, b, .. }, chased, carried, .. } = *self;
        let diagonal = FORM.diagonal_row(T::PRECISION, b);
        ctx.borrow(chased, |band| band.into_slice().fill(T::zero()));
        ctx.borrow(chased, |mut band| {
            self.band.for_each_conjugate(ctx, |j, distance, element| band.col_mut(j)[diagonal + distance] = element);
        });
        ctx.chase_bulges(BulgeChase { form: FORM, schedule, band: chased, carried, kept: None });

        let mut entries = vec![0.0; 2 * n];
        ctx.borrow(chased, |band| entries.extend((0..2 * n - 1).map(|k| magnitude(band[(diagonal + k % 2, k / 2)]))));
        Tridiagonal::of_first_rank(ctx, entries)
    }
}
