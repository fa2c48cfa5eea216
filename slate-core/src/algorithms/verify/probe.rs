//! Products of distributed matrices with vectors that every rank has on the host.
//!
//! They are one local product and one sum on the host, so they share no transfer with the routines that they check.

use crate::algorithms::norm::NormWorkspace;
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked};
use crate::dist::{Dist, Structured};
use crate::layout::{Band, Kind, Span};
use crate::scalar::{Scalar, real, scattered};

#[derive(Clone, Copy)]
pub(super) struct Matvec<T> {
    x: Staged<T>,
    y: Staged<T>,
    totals: Staged<f64>,
}

/// A vector of `len` elements whose size is 1, and whose signs or phases look random.
pub(super) fn random<T: Scalar>(len: usize) -> Vec<T> {
    (0..len)
        .map(|i| (std::f64::consts::TAU * scattered(i)).sin_cos())
        .map(|(sin, cos)| if T::IS_COMPLEX { T::from_parts(cos, sin) } else { real(cos.signum()) })
        .collect()
}

impl<T: Scalar> Matvec<T> {
    pub fn reserve(arena: &mut Arena<'_>, len: usize) -> Self {
        Self { x: arena.staged(len, 1), y: arena.staged(len, 1), totals: arena.staged(len, 1) }
    }

    /// The Frobenius norm. Collective.
    pub fn size(&self, ctx: &Context, a: Structured<T>) -> f64 {
        NormWorkspace::within(self.totals, a.stored, a.kind).frobenius_norm(ctx)
    }

    /// The same, but 0 unless it is finite: a check is skipped for such input, and must fail for such a result. Collective.
    pub fn size_of_result(&self, ctx: &Context, a: Structured<T>) -> f64 {
        Some(self.size(ctx, a)).filter(|size| size.is_finite()).unwrap_or(0.0)
    }

    /// The product of the Frobenius norms. Collective.
    pub fn size_of_product(&self, ctx: &Context, factors: &[Structured<T>]) -> f64 {
        factors.iter().map(|&factor| self.size(ctx, factor)).product()
    }

    /// The product of the `factors` and `x`. Collective.
    pub fn times_product(&self, ctx: &Context, factors: &[Structured<T>], x: Vec<T>) -> Vec<T> {
        factors.iter().rfold(x, |x, &factor| self.times(ctx, factor, &x))
    }

    /// Collective.
    pub fn diagonal(&self, ctx: &Context, a: Dist<T>) -> Vec<T> {
        a.diagonal(ctx, self.x)
    }

    /// `a x`. Collective.
    pub fn times(&self, ctx: &Context, a: Structured<T>, x: &[T]) -> Vec<T> {
        let mut y = vec![T::zero(); a.stored.rows.len];
        self.add_terms(
            ctx,
            a.stored,
            if a.kind == Kind::General { Band::ALL } else { a.kind.off_diagonal() },
            x,
            &mut y,
        );
        if a.kind.is_mirrored() {
            self.add_terms(ctx, a.mirror().stored, a.kind.t().off_diagonal(), x, &mut y);
        }
        ctx.comm(Span::All).all_reduce(bytemuck::cast_slice_mut::<T, T::Real>(&mut y), Reduction::Sum).wait();
        if a.kind != Kind::General {
            let seen = |stored: T| match a.kind {
                Kind::Hermitian(_) => real(stored.parts().0),
                kind => {
                    if kind.is_unit() {
                        T::one()
                    } else {
                        stored
                    }
                }
            };
            y.iter_mut().zip(self.diagonal(ctx, a.stored)).zip(x).for_each(|((y, stored), &x)| *y += seen(stored) * x);
        }
        y
    }

    fn add_terms(&self, ctx: &Context, a: Dist<T>, band: Band, x: &[T], y: &mut [T]) {
        let own_x = self.x.carve(0, a.local.cols(), 1);
        let own_y = self.y.carve(0, a.local.rows(), 1);
        ctx.write(own_x, |own| own.iter_mut().zip(a.cols.owned()).for_each(|(own, j)| *own = x[j]));
        let masked = if band == Band::ALL { Masked::No } else { Masked::A(a.mask(band)) };
        ctx.multiply(Gemm { masked, ..Gemm::new(T::one(), a.local, own_x.device, T::zero(), own_y.device) });
        ctx.read(own_y, |own| own.iter().zip(a.rows.owned()).for_each(|(&own, i)| y[i] += own));
    }
}
