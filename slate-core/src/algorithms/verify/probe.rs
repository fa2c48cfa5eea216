//! Products of distributed matrices with host vectors that are replicated on every rank.
//!
//! A product consists of local multiplication and one all-reduce on the host. So it shares no redistribution code with
//! the routines that it checks.

use crate::algorithms::norm::NormWorkspace;
use crate::comm::Reduction;
use crate::context::{Arena, Context, Staged};
use crate::device::{Gemm, Masked};
use crate::dist::{Dist, Structured};
use crate::layout::{Band, Kind, Span};
use crate::scalar::{Scalar, epsilon, greatest_finite, least_normal, real, scattered};

/// The maximum number of vectors that are multiplied in one pass over a matrix.
const MAX_VECTORS: usize = 3;

/// The buffers for the matrix-vector products and norms of a check.
#[derive(Clone, Copy)]
pub(super) struct Matvec<T> {
    x: Staged<T>,
    y: Staged<T>,
    totals: Staged<f64>,
    /// The largest dimension of any matrix that is checked.
    pub len: usize,
}

/// Returns `len` elements of absolute value 1, with pseudorandom signs or phases.
pub(super) fn random<T: Scalar>(len: usize) -> Vec<T> {
    (0..len)
        .map(|i| (std::f64::consts::TAU * scattered(i)).sin_cos())
        .map(|(sin, cos)| if T::IS_COMPLEX { T::from_parts(cos, sin) } else { real(cos.signum()) })
        .collect()
}

impl<T: Scalar> Matvec<T> {
    #[inline(never)]
    pub fn reserve(arena: &mut Arena<'_>, len: usize) -> Self {
        let [x, y] = [(); 2].map(|()| arena.staged(len, MAX_VECTORS));
        Self { x, y, totals: arena.staged(len, 1), len }
    }

    /// Returns the Frobenius norm of `a`. Collective.
    #[inline(never)]
    pub fn norm(&self, ctx: &Context, a: Structured<T>) -> f64 {
        NormWorkspace::within(self.totals, a.stored, a.kind).frobenius_norm(ctx)
    }

    /// Returns the scale of the rounding errors for a matrix with this `norm`, including an allowance for underflow. If
    /// the matrix is not finite or its products may overflow, the result is infinite, which disables the check.
    pub fn size_for(&self, norm: f64) -> f64 {
        let len = self.len as f64;
        if norm * len < greatest_finite::<T>() {
            norm + len * least_normal::<T>() / epsilon::<T>()
        } else {
            f64::INFINITY
        }
    }

    /// Returns the [size](Self::size_for) of a matrix. Collective.
    #[inline(never)]
    pub fn size(&self, ctx: &Context, a: Structured<T>) -> f64 {
        self.size_for(self.norm(ctx, a))
    }

    /// Returns the product of the sizes of the `factors`. Collective.
    #[inline(never)]
    pub fn size_of_product(&self, ctx: &Context, factors: &[Structured<T>]) -> f64 {
        factors.iter().map(|&factor| self.size(ctx, factor)).product()
    }

    /// Returns the product of the `factors` times `x`. Collective.
    #[inline(never)]
    pub fn times_product(&self, ctx: &Context, factors: &[Structured<T>], x: Vec<T>) -> Vec<T> {
        factors.iter().rfold(x, |x, &factor| self.times(ctx, factor, &x))
    }

    /// Returns the stored diagonal of `a`, on every rank. Collective.
    #[inline(never)]
    pub fn diagonal(&self, ctx: &Context, a: Dist<T>) -> Vec<T> {
        a.diagonal(ctx, self.x)
    }

    /// Returns `a x`. Collective.
    #[inline(never)]
    pub fn times(&self, ctx: &Context, a: Structured<T>, x: &[T]) -> Vec<T> {
        self.times_each(ctx, a, &[x]).remove(0)
    }

    /// Returns `a x` for each of up to [`MAX_VECTORS`] vectors, in one pass over the matrix. Collective.
    pub fn times_each(&self, ctx: &Context, a: Structured<T>, vectors: &[&[T]]) -> Vec<Vec<T>> {
        let rows = a.stored.rows.len;
        let mut sums = vec![T::zero(); rows * vectors.len()];
        let band = if a.kind == Kind::General { Band::ALL } else { a.kind.off_diagonal() };
        self.add_terms(ctx, a.stored, band, vectors, &mut sums);
        if a.kind.is_mirrored() {
            self.add_terms(ctx, a.mirror().stored, a.kind.t().off_diagonal(), vectors, &mut sums);
        }
        ctx.comm(Span::All).all_reduce(bytemuck::cast_slice_mut::<T, T::Real>(&mut sums), Reduction::Sum);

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

    /// Adds this rank's contribution to `sums`, which holds the product vectors one after the other.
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
