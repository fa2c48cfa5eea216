//! The singular value decomposition. Most methods are a QR factorization, followed by the SVD of R. A wide matrix is
//! handled through its adjoint, which is tall.
//!
//! ```text
//!                  values alone                  with vectors
//!   ordinary:      ge2tb, tb2bd, stebz           geqrf, polar, heev, QR of R V, unmqr
//!   graded:        sort, geqrf, doubled          sort, geqrf, doubled, QR of each half, unmqr
//!   bidiagonal:    bdsqr                         bdsqr
//! ```

mod band;
mod basis;
mod bdsqr;
mod bidiagonal;
mod doubled;
mod mixer;
mod polar;
mod scaling;
#[cfg(test)]
mod tests;
mod values;
mod vectors;

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use super::level3::{PanelBuffers, Side};
use super::qr::{Factorization, Unmqr};
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Stages};
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind, Span, Trans};
use crate::matrix::{Access, ViewMut};
use crate::scalar::{Scalar, equilibrating_factor, real};
use bidiagonal::Bidiagonal;
use doubled::Doubled;
use scaling::{Class, Orders, Scaling, Survey};
use values::Values;
use vectors::ByPolar;

/// Returns the singular values of `a` in descending order, identical on every rank. Collective.
///
/// An m x n matrix has k = min(m, n) singular values. If given, `u` (m x k) and `vh` (k x n) receive the orthonormal
/// factors of `A = U Σ Vᴴ`, even if A is rank deficient. Neither factor depends on whether the other is requested. `a`
/// is overwritten. The workspace is about 8 matrices of k x k with vectors, and a few panels without.
///
/// In general, errors are relative to the norm of A. Two kinds of matrices get more accurate results.
///
/// If the rows or the columns differ in size by a factor over 100, the small singular values and their vectors are
/// accurate at their own scale. This takes longer, and needs up to 14 matrices of workspace with vectors, and 4
/// without. The rows and columns may be in any order if the largest row or column has no zeros. In a sparser matrix,
/// their sizes must decrease from one end.
///
/// For a square or tall upper bidiagonal matrix, all singular values and vectors are accurate at their own scale.
///
/// # Errors
/// `NotFinite`, `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`, after which nothing has changed. `NoConvergence` if
/// an iteration fails.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (9, 4), |_, _| 1.0f64)?;
/// let mut u = Matrix::zeros(&grid, (9, 4))?;
/// let values = gesvd(&ctx, a.view_mut(), Some(u.view_mut()), None)?;
/// assert!((values[0] - 6.0).abs() < 1e-13 && values[1] < 1e-13);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gesvd<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T>,
    u: Option<ViewMut<'_, T>>,
    vh: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    let (m, n) = a.shape();
    let k = m.min(n);
    let u = u.map(|u| u.operand);
    let v = vh.map(|vh| vh.operand.adjoint());
    let fits = u.is_none_or(|u| u.shape() == (m, k)) && v.is_none_or(|v| v.shape() == (n, k));
    let tall = if m < n { a.operand.adjoint() } else { a.operand };
    let frame = |a_access: Access| {
        let operands = (Use::new("A", tall, a_access), [Use::late("U", u), Use::late("Vᴴ", v)]);
        Frame::new(Arguments::of("gesvd"), operands).requiring(|| {
            ensure!(fits, Shape, "A is {m} x {n}, so U must be {m} x {k}, and Vᴴ {k} x {n}");
            Ok(())
        })
    };
    let factors = |(a, sides): (Structured<T>, [Option<Structured<T>>; 2])| {
        let [u, v] = sides.map(|side| side.map(|side| side.stored));
        if m < n { Decomposition { a: a.stored, u: v, v: u } } else { Decomposition { a: a.stored, u, v } }
    };

    // A first pass classifies the matrix, because the method, and so the workspace, depends on its elements.
    let Scaling { largest, class } = frame(Access::Read).run(
        ctx,
        |(a, _), arena| Survey::reserve(arena, a.stored),
        |ctx, _, survey| survey.run(ctx),
    )?;
    if k == 0 {
        return Ok(Vec::new());
    }
    frame(Access::Update).run(
        ctx,
        |located @ (a, _), arena| {
            (Probe::reserve(arena, &[a.stored]), Gesvd::reserve(arena, &factors(located), &class))
        },
        |ctx, located, (probe, gesvd)| {
            u.iter().chain(&v).for_each(|side| side.acquire(ctx, Access::Overwrite));
            let svd = factors(located);
            let factor = equilibrating_factor::<T>(largest);
            svd.a.scale(ctx, Band::ALL, real(factor));
            let mut values = probe.check_svd(ctx, "gesvd", svd.a, svd.u, svd.v, || gesvd.run(ctx, &svd))?;
            ctx.comm(Span::All).broadcast(&mut values, 0);
            Ok(values.into_iter().map(|value| real(value / factor)).collect())
        },
    )
}

/// The operands of `a = u Σ vᴴ`, where `a` is square or tall.
struct Decomposition<T> {
    a: Dist<T>,
    u: Option<Dist<T>>,
    v: Option<Dist<T>>,
}

/// Reserves a block-cyclic n x n matrix.
fn square<T: Scalar>(arena: &mut Arena<'_>, n: usize) -> Dist<T> {
    let [rows, cols] = [Span::Rows, Span::Cols].map(|span| arena.place.cyclic(span, n, arena.tuning.block));
    Dist::reserve(arena, rows, cols)
}

enum Gesvd<'a, T: Scalar> {
    Bidiagonal(Box<Bidiagonal<T>>),
    ByQr(Box<ByQr<'a, T>>),
    Values(Box<Values<T>>),
}

impl<'a, T: Scalar> Gesvd<'a, T> {
    fn reserve(arena: &mut Arena<'_>, svd: &Decomposition<T>, class: &'a Class) -> Self {
        match class {
            Class::UpperBidiagonal => {
                let wanted = [svd.u.is_some(), svd.v.is_some()];
                Self::Bidiagonal(Box::new(Bidiagonal::reserve(arena, svd.a.cols.len, wanted)))
            }
            Class::Graded(orders) => Self::ByQr(Box::new(ByQr::reserve(arena, svd, Some(orders)))),
            Class::Ordinary if svd.u.or(svd.v).is_none() => Self::Values(Box::new(Values::reserve(arena, svd.a))),
            Class::Ordinary => Self::ByQr(Box::new(ByQr::reserve(arena, svd, None))),
        }
    }

    /// Returns the singular values, and writes the factors that are wanted. Collective.
    fn run(&self, ctx: &Context, svd @ &Decomposition { a, u, v }: &Decomposition<T>) -> Result<Vec<f64>> {
        let n = a.cols.len;
        match self {
            Self::Values(values) => Ok(values.run(ctx)),
            Self::ByQr(by_qr) => by_qr.run(ctx, svd),
            Self::Bidiagonal(bidiagonal) => ctx.stage("bdsqr", || {
                u.inspect(|u| ctx.clear(u.below(n).local));
                bidiagonal.run(ctx, a.row_range(0..n), [u.map(|u| u.row_range(0..n)), v])
            }),
        }
    }
}

/// The workspace for a QR factorization followed by the SVD of R.
struct ByQr<'a, T: Scalar> {
    sorting: Option<Sorting<'a, T>>,
    factorization: Factorization<T>,
    unmqr: Option<Unmqr<T>>,
    method: Method<T>,
}

/// The row and column permutations of a graded matrix, and the buffers to apply them to A and to undo them in U.
struct Sorting<'a, T> {
    orders: &'a Orders,
    for_a: PanelBuffers<T>,
    for_u: Option<PanelBuffers<T>>,
}

enum Method<T: Scalar> {
    Doubled(Box<Doubled<T>>),
    Polar(Box<ByPolar<T>>),
}

impl<'a, T: Scalar> ByQr<'a, T> {
    fn reserve(
        arena: &mut Arena<'_>,
        &Decomposition { a, u, v }: &Decomposition<T>,
        orders: Option<&'a Orders>,
    ) -> Self {
        let n = a.cols.len;
        let factorization = Factorization::reserve(arena, a);
        let mut panels = |x: Dist<T>| arena.stage(|arena| PanelBuffers::reserve(arena, x, x));
        let sorting = orders.map(|orders| Sorting { orders, for_a: panels(a), for_u: u.map(panels) });
        let unmqr = u.map(|u| arena.stage(|arena| Unmqr::reserve(arena, u.rows, u.cols, Accuracy::Componentwise)));

        let wants_vectors = u.or(v).is_some();
        let method = if orders.is_some() {
            arena.machine.stages = Some(Stages::One);
            Method::Doubled(Box::new(if wants_vectors {
                Doubled::with_vectors(arena, n)
            } else {
                Doubled::for_values(arena, n)
            }))
        } else {
            Method::Polar(Box::new(ByPolar::reserve(arena, a.row_range(0..n))))
        };
        Self { sorting, factorization, unmqr, method }
    }

    /// Returns the singular values, and writes the factors that are wanted. Collective.
    fn run(&self, ctx: &Context, &Decomposition { a, u, v }: &Decomposition<T>) -> Result<Vec<f64>> {
        let n = a.cols.len;
        if let Some(Sorting { orders, for_a, .. }) = &self.sorting {
            for_a.permute_rows(ctx, a, &orders.rows);
            for_a.permute_rows(ctx, a.t(), &orders.cols);
        }
        let q = ctx.stage("geqrf", || self.factorization.run(ctx));

        let r = a.row_range(0..n);
        let wanted: Vec<Side> = u.map(|_| Side::Left).into_iter().chain(v.map(|_| Side::Right)).collect();
        let deliver = |side: Side, factor: Dist<T>| match (side, u, v, &self.sorting) {
            (Side::Left, Some(u), ..) => factor.copy_to(ctx, u.row_range(0..n)),
            (Side::Right, _, Some(v), Some(sorting)) => factor.to(v).placing_rows(&sorting.orders.cols).run(ctx),
            (Side::Right, _, Some(v), None) => factor.copy_to(ctx, v),
            _ => {}
        };
        let values = match &self.method {
            Method::Doubled(doubled) => doubled.run(ctx, r, &wanted, deliver)?,
            Method::Polar(vectors) => vectors.run(ctx, r.seen_as(Kind::UPPER), &wanted, deliver)?,
        };

        if let Some((u, unmqr)) = u.zip(self.unmqr.as_ref()) {
            ctx.clear(u.below(n).local);
            ctx.stage("unmqr", || unmqr.run(ctx, q, Trans::No, u));
            if let Some(Sorting { orders, for_u: Some(for_u), .. }) = &self.sorting {
                for_u.unpermute_rows(ctx, u, &orders.rows);
            }
        }
        Ok(values)
    }
}
