//! The singular value decomposition: QR, and then that of the triangle. A wide matrix is the adjoint of a tall one.
//!
//! ```text
//!                  values alone                  with vectors
//!   ordinary:      geqrf, doubled                geqrf, polar, heev, QR of R V, unmqr
//!   graded:        sort, geqrf, doubled          sort, geqrf, doubled, QR of each half, unmqr
//! ```

mod basis;
mod doubled;
mod mixer;
mod polar;
mod scaling;
#[cfg(test)]
mod tests;
mod vectors;

use super::fallback::Fallback;
use super::level3::{Panels, Side};
use super::qr::{Factorization, Reflect};
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan, Stages};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind, Span};
use crate::matrix::{Access, Operand, ViewMut};
use crate::scalar::{Scalar, equilibrating_factor, real};
use doubled::Doubled;
use scaling::{Orders, Scaling, Survey};
use vectors::Vectors;

/// The singular values of `a`, in descending order and equal on every rank. Collective.
///
/// For an m x n matrix there are k = min(m, n). If given, `u` (m x k) and `vh` (k x n) become the orthonormal factors of
/// `A = U Σ Vᴴ`, whatever A's rank. Each is the same with or without the other. `a` is overwritten. The workspace is
/// about 8 matrices of k x k with vectors, and 4 without.
///
/// If the rows or the columns differ in size by over 100, the small values and their vectors are accurate at their own
/// scale. That takes longer, and with vectors up to 14 matrices. It holds in any order if the largest row or column has no
/// zeros; those of a sparser matrix must fall from one end. Else errors are relative to the norm.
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
            Ok(Problem { a: a.locate(ctx, "A")?, u: locate(left)?, v: locate(right)? })
        };
        // The method, and so the workspace, depends on the elements.
        let survey = |problem: &Problem<T>, arena: &mut Arena<'_>| Survey::take(arena, problem.a);
        let Scaling { largest, orders } =
            ctx.routine(arguments.clone(), Loan::default(), check, survey, |_, survey| {
                a.acquire(ctx, Access::Read);
                survey.run(ctx)
            })?;
        if m.min(n) == 0 {
            return Ok(Vec::new());
        }

        let plan = |problem: &Problem<T>, arena: &mut Arena<'_>| Workspace::take(arena, problem, orders.as_ref());
        ctx.routine(arguments, Loan::default(), check, plan, |problem, work| {
            a.acquire(ctx, Access::Update);
            sides.iter().flatten().for_each(|side| side.acquire(ctx, Access::Overwrite));
            let factor = equilibrating_factor::<T>(largest);
            problem.a.scale(ctx, Band::ALL, real(factor));
            let mut values =
                work.probe.decomposing(ctx, "gesvd", problem.a, problem.u, problem.v, || work.run(ctx, &problem))?;
            ctx.comm(Span::All).broadcast(&mut values, 0).wait();
            Ok(values.into_iter().map(|value| real(value / factor)).collect())
        })
    })
}

/// `a = u Σ vᴴ`, for an `a` that is not wide.
struct Problem<T> {
    a: Dist<T>,
    u: Option<Dist<T>>,
    v: Option<Dist<T>>,
}

fn square<T: Scalar>(arena: &mut Arena<'_>, n: usize) -> Dist<T> {
    let [rows, cols] = [Span::Rows, Span::Cols].map(|span| arena.place.cyclic(span, n, arena.tuning.block));
    Dist::take(arena, rows, cols)
}

struct Workspace<'a, T: Scalar> {
    probe: Probe<T>,
    sorting: Option<Sorting<'a, T>>,
    factorization: Factorization<T>,
    reflect: Option<Reflect<T>>,
    method: Method<T>,
}

/// The orders of a graded matrix, and room to make them in A and to undo them in U.
struct Sorting<'a, T> {
    orders: &'a Orders,
    for_a: Panels<T>,
    for_u: Option<Panels<T>>,
}

enum Method<T: Scalar> {
    Doubled(Box<Doubled<T>>),
    Polar(Box<Vectors<T>>),
}

impl<'a, T: Scalar> Workspace<'a, T> {
    fn take(arena: &mut Arena<'_>, &Problem { a, u, v }: &Problem<T>, orders: Option<&'a Orders>) -> Self {
        let n = a.cols.len;
        let probe = Probe::take(arena, &[a]);
        let factorization = Factorization::take(arena, a);
        let mut panels = |x: Dist<T>| arena.stage(|arena| Panels::take(arena, x, x));
        let sorting = orders.map(|orders| Sorting { orders, for_a: panels(a), for_u: u.map(panels) });
        let reflect = u.map(|u| arena.stage(|arena| Reflect::take(arena, u.rows, u.cols, false)));

        let wants_vectors = u.or(v).is_some();
        let method = if let Some(orders) = orders {
            // A bidiagonal matrix is then tridiagonal as it stands.
            let first = if orders.is_bidiagonal { Side::Right } else { Side::Left };
            arena.machine.stages = Some(Stages::One);
            Method::Doubled(Box::new(Doubled::take(arena, n, first, wants_vectors)))
        } else if wants_vectors {
            Method::Polar(Box::new(Vectors::take(arena, a.row_range(0..n))))
        } else {
            Method::Doubled(Box::new(Doubled::take(arena, n, Side::Left, false)))
        };
        Self { probe, sorting, factorization, reflect, method }
    }

    /// The values, and the factors that are wanted. Collective.
    fn run(&self, ctx: &Context, &Problem { a, u, v }: &Problem<T>) -> Result<Vec<f64>> {
        let n = a.cols.len;
        if let Some(Sorting { orders, for_a, .. }) = &self.sorting {
            for_a.permute(ctx, a, &orders.rows, false);
            for_a.permute(ctx, a.t(), &orders.cols, false);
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

        if let Some((u, reflect)) = u.zip(self.reflect.as_ref()) {
            ctx.clear(u.below(n).local);
            ctx.stage("unmqr", || reflect.run(ctx, q, false, u));
            if let Some(Sorting { orders, for_u: Some(for_u), .. }) = &self.sorting {
                for_u.permute(ctx, u, &orders.rows, true);
            }
        }
        Ok(values)
    }
}
