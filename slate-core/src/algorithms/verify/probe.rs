//! Products of distributed matrices with vectors that every rank has on the host.
//!
//! They are one local product and one sum on the host, so they share no transfer with the routines that they check.

use crate::algorithms::norm::NormWorkspace;
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked};
use crate::dist::{Dist, Structured};
use crate::layout::{Band, Kind, Span};
use crate::scalar::{Scalar, epsilon, greatest_finite, least_normal, real, scattered};

/// The most vectors that are multiplied in one pass over a matrix.
const MOST_VECTORS: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Matvec<T> {
    x: Staged<T>,
    y: Staged<T>,
    totals: Staged<f64>,
    /// The longest side of a matrix.
    pub len: usize,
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
        let [x, y] = [(); 2].map(|()| arena.staged(len, MOST_VECTORS));
        Self { x, y, totals: arena.staged(len, 1), len }
    }

    /// The Frobenius norm. Collective.
    pub fn norm(&self, ctx: &Context, a: Structured<T>) -> f64 {
        NormWorkspace::within(self.totals, a.stored, a.kind).frobenius_norm(ctx)
    }

    /// The size that the rounding errors of a matrix with this `norm` are relative to. It allows for underflow. It is infinite, so
    /// that nothing is checked, if the matrix is not finite or its products may overflow.
    pub fn size_for(&self, norm: f64) -> f64 {
        let len = self.len as f64;
        if norm * len < greatest_finite::<T>() {
            norm + len * least_normal::<T>() / epsilon::<T>()
        } else {
            f64::INFINITY
        }
    }

    /// The [size](Self::size_for) of a matrix. Collective.
    pub fn size(&self, ctx: &Context, a: Structured<T>) -> f64 {
        self.size_for(self.norm(ctx, a))
    }

    /// The product of the sizes. Collective.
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
        self.times_each(ctx, a, &[x]).remove(0)
    }

    /// `a x` for each of a few vectors, in one pass over the matrix. Collective.
    pub fn times_each(&self, ctx: &Context, a: Structured<T>, vectors: &[&[T]]) -> Vec<Vec<T>> {
        let rows = a.stored.rows.len;
        let mut sums = vec![T::zero(); rows * vectors.len()];
        let band = if a.kind == Kind::General { Band::ALL } else { a.kind.off_diagonal() };
        self.add_terms(ctx, a.stored, band, vectors, &mut sums);
        if a.kind.is_mirrored() {
            self.add_terms(ctx, a.mirror().stored, a.kind.t().off_diagonal(), vectors, &mut sums);
        }
        ctx.comm(Span::All).all_reduce(bytemuck::cast_slice_mut::<T, T::Real>(&mut sums), Reduction::Sum).wait();

        let seen = |stored: T| match a.kind {
            Kind::Hermitian(_) => real(stored.parts().0),
            kind if kind.is_unit() => T::one(),
            _ => stored,
        };
        let diagonal = if a.kind == Kind::General { Vec::new() } else { self.diagonal(ctx, a.stored) };
        let product = |(k, x): (usize, &&[T])| {
            let mut y = sums[k * rows..][..rows].to_vec();
            y.iter_mut().zip(&diagonal).zip(*x).for_each(|((y, &stored), &x)| *y += seen(stored) * x);
            y
        };
        vectors.iter().enumerate().map(product).collect()
    }

    /// Adds this rank's terms to the `sums`, which hold one product after the other.
    fn add_terms(&self, ctx: &Context, a: Dist<T>, band: Band, vectors: &[&[T]], sums: &mut [T]) {
        let own_x = self.x.carve(0, a.local.cols(), vectors.len());
        let own_y = self.y.carve(0, a.local.rows(), vectors.len());
        let elements = vectors.iter().flat_map(|x| a.cols.owned().map(|j| x[j]));
        ctx.write(own_x, |own| own.iter_mut().zip(elements).for_each(|(own, x)| *own = x));
        let masked = if band == Band::ALL { Masked::No } else { Masked::A(a.mask(band)) };
        ctx.multiply(Gemm { masked, ..Gemm::new(T::one(), a.local, own_x.device, T::zero(), own_y.device) });
        let places = (0..vectors.len()).flat_map(|k| a.rows.owned().map(move |i| k * a.rows.len + i));
        ctx.read(own_y, |own| own.iter().zip(places).for_each(|(&own, at)| sums[at] += own));
    }
}
