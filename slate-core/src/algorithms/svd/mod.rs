//! The singular value decomposition: QR, and then that of the triangle. A wide matrix is the adjoint of a tall one.

mod polar;
#[cfg(test)]
mod tests;
mod vectors;

use super::eig::{Solver, Spectrum};
use super::fallback::Fallback;
use super::norm::Gauge;
use super::qr::{Factorization, Reflect};
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind, Span};
use crate::matrix::{Access, Operand, ViewMut};
use crate::scalar::{Scalar, equilibrating_factor, real};
use vectors::Vectors;

/// The singular values of `a`, in descending order and equal on every rank. Collective.
///
/// For an m x n matrix there are k = min(m, n). If given, `u` (m x k) and `vh` (k x n) become the orthonormal factors of
/// `A = U Σ Vᴴ`, whatever A's rank. Each is the same with or without the other. `a` is overwritten. The workspace is
/// about 8 matrices of k x k with vectors, and 4 without.
///
/// # Errors
/// `NotFinite`, `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`, after which nothing has changed.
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
pub fn gesvd<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T>,
    u: Option<ViewMut<'_, T>>,
    vh: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    let ((m, n), sides) = (a.shape(), [u.map(|u| u.operand), vh.map(|vh| vh.operand.adjoint())]);
    let (a, [left, right]) = if m < n { (a.operand.adjoint(), [sides[1], sides[0]]) } else { (a.operand, sides) };
    Fallback::Host.guards(ctx, &[a, left.unwrap_or(a), right.unwrap_or(a)], |ctx| {
        let [of_u, of_vh] = sides.map(|side| side.map(|side| side.signature()));
        let arguments = Arguments::of("gesvd").with("A", a.signature()).with("U", of_u).with("Vᴴ", of_vh);
        let check = || {
            let fits =
                sides.iter().zip([m, n]).all(|(side, rows)| side.is_none_or(|side| side.shape() == (rows, m.min(n))));
            ensure!(fits, Shape, "A is {m} x {n}, so U must be {m} x {k}, and Vᴴ {k} x {n}", k = m.min(n));
            let locate = |side: Option<Operand<'_, T>>| side.map(|side| side.locate(ctx, "U or Vᴴ")).transpose();
            Ok((a.locate(ctx, "A")?, [locate(left)?, locate(right)?]))
        };
        ctx.routine(
            arguments,
            Loan::default(),
            check,
            |&(a, sides), arena| Workspace::take(arena, a, sides),
            |(tall, located), work| {
                a.acquire(ctx, Access::Read);
                let largest = work.gauge.largest_element(ctx);
                ensure!(largest.is_finite(), NotFinite, "gesvd: A holds NaN or Inf");
                if tall.cols.len == 0 {
                    return Ok(Vec::new());
                }
                a.acquire(ctx, Access::Update);
                sides.iter().flatten().for_each(|side| side.acquire(ctx, Access::Overwrite));
                let factor = equilibrating_factor::<T>(largest);
                tall.scale(ctx, Band::ALL, real(factor));
                let mut values = work.run(ctx, tall, located)?;
                ctx.comm(Span::All).broadcast(&mut values, 0).wait();
                Ok(values.into_iter().map(|value| real(value / factor)).collect())
            },
        )
    })
}

fn square<T: Scalar>(arena: &mut Arena<'_>, n: usize) -> Dist<T> {
    let [rows, cols] = [Span::Rows, Span::Cols].map(|span| arena.place.cyclic(span, n, arena.tuning.block));
    Dist::take(arena, rows, cols)
}

struct Workspace<T: Scalar> {
    gauge: Gauge<T>,
    factorization: Factorization<T>,
    reflect: Option<Reflect<T>>,
    method: Method<T>,
}

enum Method<T: Scalar> {
    /// The eigenvalues of `[0 Rᴴ; R 0]` are the singular values, and their negatives.
    Values(Dist<T>, Box<Solver<T>>),
    Vectors(Box<Vectors<T>>),
}

impl<T: Scalar> Workspace<T> {
    fn take(arena: &mut Arena<'_>, a: Dist<T>, [u, v]: [Option<Dist<T>>; 2]) -> Self {
        let (n, gauge, factorization) =
            (a.cols.len, Gauge::take(arena, a, Kind::General), Factorization::take(arena, a));
        let reflect = u.map(|u| arena.stage(|arena| Reflect::take(arena, u.rows, u.cols, false)));
        let method = if u.or(v).is_some() {
            Method::Vectors(Box::new(Vectors::take(arena, a.row_range(0..n))))
        } else {
            let doubled = square(arena, 2 * n);
            Method::Values(
                doubled,
                Box::new(Solver::within_routine(arena, doubled, &Spectrum::Indices(n..2 * n), None)),
            )
        };
        Self { gauge, factorization, reflect, method }
    }

    fn run(&self, ctx: &Context, a: Dist<T>, [u, v]: [Option<Dist<T>>; 2]) -> Result<Vec<f64>> {
        let (q, n) = (ctx.stage("geqrf", || self.factorization.run(ctx)), a.cols.len);
        let r: Structured<T> = a.row_range(0..n).seen_as(Kind::UPPER);
        match &self.method {
            Method::Values(doubled, solver) => {
                ctx.clear(doubled.local);
                r.stored.to(doubled.sub(n..2 * n, 0..n)).only(Band::UPPER).run(ctx);
                let values = solver.solve(ctx, solver.measure(ctx, "gesvd: A")?)?;
                Ok(values.into_iter().rev().map(|value| value.into().max(0.0)).collect())
            }
            Method::Vectors(vectors) => {
                let (values, [left, right]) = vectors.run(ctx, r, u.is_some())?;
                v.inspect(|&v| right.copy_to(ctx, v));
                if let Some((u, reflect)) = u.zip(self.reflect.as_ref()) {
                    left.copy_to(ctx, u.row_range(0..n));
                    ctx.clear(u.below(n).local);
                    ctx.stage("unmqr", || reflect.run(ctx, q, false, u));
                }
                Ok(values)
            }
        }
    }
}
