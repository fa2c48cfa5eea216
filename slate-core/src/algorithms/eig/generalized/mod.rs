//! The generalized eigenproblem, by the Cholesky factor `B = L Lᴴ`.

mod reduce;
#[cfg(test)]
mod tests;

use super::problem::Problem;
use super::solver::Solver;
use super::{Spectrum, arguments, filling, usual_start};
use crate::algorithms::cholesky::{Cholesky, as_factor};
use crate::algorithms::fallback::Fallback;
use crate::algorithms::frame::Frame;
use crate::algorithms::level3::{Panels, Product};
use crate::algorithms::norm::Gauge;
use crate::algorithms::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::matrix::{Access, Hermitian, Operand, Triangular, View, ViewMut};
use crate::scalar::Scalar;
use reduce::Reduction;

/// The forms of the generalized eigenproblem, for a Hermitian A and a positive definite B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pencil {
    /// `A x = λ B x`, LAPACK's type 1. The vectors have `Zᴴ B Z = I`.
    AxLambdaBx,
    /// `A B x = λ x`, type 2. The vectors have `Zᴴ B Z = I`.
    ABxLambdaX,
    /// `B A x = λ x`, type 3. The vectors have `Zᴴ B⁻¹ Z = I`.
    BAxLambdaX,
}

/// The B of a generalized problem. Two views convert to it: a Hermitian [`ViewMut`] of B, which its factor will
/// overwrite; and a triangular [`View`] of the factor from [`potrf`](crate::algorithms::potrf), which serves any number
/// of problems.
pub struct Metric<'a, T: Scalar>(Operand<'a, T>);

impl<'a, T: Scalar> From<ViewMut<'a, T, Hermitian>> for Metric<'a, T> {
    fn from(b: ViewMut<'a, T, Hermitian>) -> Self {
        Self(b.operand)
    }
}

impl<'a, T: Scalar> From<View<'a, T, Triangular>> for Metric<'a, T> {
    fn from(factor: View<'a, T, Triangular>) -> Self {
        Self(factor.operand)
    }
}

impl<T: Scalar> std::fmt::Debug for Metric<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Metric").field("shape", &self.0.shape()).field("structure", &self.0.kind).finish()
    }
}

/// Overwrites the stored triangle of `a` with the matrix whose standard eigenproblem has the values of the `pencil`:
/// `L⁻¹ A L⁻ᴴ` for the first form, and else `Lᴴ A L`. L is the `factor` of B, or its adjoint if that is upper. Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `a` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |_, _| 8.0)?;
/// let mut b = Matrix::from_fn(&grid, (2, 2), |i, j| if i == j { 4.0 } else { 0.0 })?;
/// let factor = potrf(&ctx, b.view_mut().hermitian(Uplo::Lower))?;
/// hegst(&ctx, Pencil::AxLambdaBx, a.view_mut().hermitian(Uplo::Lower), factor.view())?;
/// assert_eq!(gather_all(&ctx, a.view())?[(1, 0)], 2.0);
/// # Ok::<(), Error>(())
/// ```
pub fn hegst<T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    factor: View<'_, T, Triangular>,
) -> Result<()> {
    let uses = [("the factor", factor.operand.lower(), Access::Read), ("A", a.operand.lower(), Access::Update)];
    Frame::new(Arguments::of("hegst").with("the form", pencil), uses).square().run(
        ctx,
        |[l, a], arena| Reduction::take(arena, a.stored, l.stored),
        |ctx, [l, _], reduction| {
            reduction.run(ctx, pencil, l);
            Ok(())
        },
    )
}

/// [`heev`](super::heev) for a generalized problem. `b` is a [`Metric`]: B, or its factor. Collective.
///
/// # Errors
/// As for `heev`, where `NotFinite` covers `b` too. `NotPositiveDefinite`, or `Singular` for a factor; `a` and `z` are
/// then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut overlap = Matrix::from_fn(&grid, (40, 40), |i, j| if i == j { 2.0f64 } else { 0.0 })?;
/// let factor = potrf(&ctx, overlap.view_mut().hermitian(Uplo::Lower))?;
/// for shift in [0.0, 4.0] {
///     let mut h = Matrix::from_fn(&grid, (40, 40), |i, j| if i == j { shift + i as f64 } else { 0.0 })?;
///     let mut z = Matrix::zeros(&grid, (40, 3))?;
///     let h = h.view_mut().hermitian(Uplo::Lower);
///     let lowest = hegv(&ctx, Pencil::AxLambdaBx, h, factor.view(), ..3, Some(z.view_mut()))?;
///     assert!((lowest[0] - shift / 2.0).abs() < 1e-12);
/// }
/// # Ok::<(), Error>(())
/// ```
pub fn hegv<'b, T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    b: impl Into<Metric<'b, T>>,
    which: impl Into<Spectrum>,
    z: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    hegv_with_loan(ctx, pencil, a, b.into(), which.into(), z, Loan::default())
}

struct Workspace<T: Scalar> {
    probe: Probe<T>,
    gauge: Gauge<T>,
    cholesky: Option<Cholesky<T>>,
    reduction: Reduction<T>,
    back: Option<Panels<T>>,
    solver: Solver<T>,
}

/// [`hegv`], with part of its workspace lent by the caller.
pub fn hegv_with_loan<T: Scalar>(
    ctx: &Context,
    pencil: Pencil,
    a: ViewMut<'_, T, Hermitian>,
    Metric(b): Metric<'_, T>,
    which: Spectrum,
    z: Option<ViewMut<'_, T>>,
    loan: Loan<'_>,
) -> Result<Vec<T::Real>> {
    let usual_start = usual_start(a.operand);
    let (a, b, z) = (a.operand.lower(), b.lower(), z.map(|z| z.operand));
    let factors = b.kind.is_mirrored();
    Fallback::Host.guards(ctx, &[a, b, z.unwrap_or(a)], |ctx| {
        let arguments = arguments("hegv", a, usual_start, &which, z).with("the form", pencil).with("B", b.signature());
        let check = || {
            ensure!(a.shape() == b.shape(), Shape, "A is {:?}, but B is {:?}", a.shape(), b.shape());
            let (a, l, z) = (a.locate(ctx, "A")?, b.locate(ctx, "B")?, z.map(|z| z.locate(ctx, "Z")).transpose()?);
            Ok((Problem::new(a, usual_start, &which, z)?, a, l, z))
        };
        let plan = |&(ref problem, a, l, z): &(Problem<T>, _, Dist<T>, Option<_>), arena: &mut Arena<'_>| Workspace {
            probe: Probe::take(arena, &[a]),
            gauge: arena.stage(|arena| Gauge::take(arena, l, b.kind)),
            cholesky: factors.then(|| arena.named("potrf", |arena| Cholesky::take(arena, l, true))),
            reduction: arena.named("hegst", |arena| Reduction::take(arena, a, l)),
            back: z.map(|z| arena.named("trsm", |arena| Panels::take(arena, l, z))),
            solver: Solver::take(arena, problem),
        };
        ctx.routine(arguments, loan, check, plan, |(problem, located, l, vectors), work| {
            [a, b].iter().for_each(|operand| operand.acquire(ctx, Access::Read));
            work.solver.require_finite(ctx, "hegv: A")?;
            ensure!(work.gauge.largest_element(ctx).is_finite(), NotFinite, "hegv: B holds NaN or Inf");
            ctx.expect(|| {
                let [n, k] = [l.rows.len, problem.most_vectors()].map(|count| count as f64);
                let stage = |name, columns: f64| vec![ctx.products::<T>(name, n * n * columns / 2.0)];
                let potrf = if factors { stage("potrf", n / 3.0) } else { Vec::new() };
                [potrf, stage("hegst", n), work.solver.expected(), stage("trsm", k)].concat()
            });
            match &work.cholesky {
                Some(cholesky) => {
                    b.acquire(ctx, Access::Update);
                    ctx.stage("potrf", || cholesky.run(ctx, "hegv: B"))?;
                }
                None => work.gauge.require_regular(ctx, "hegv")?,
            }
            if problem.is_empty() {
                return Ok(Vec::new());
            }

            let l = l.seen_as(if factors { as_factor(b).kind } else { b.kind });
            a.acquire(ctx, Access::Update);
            let (hermitian, metric) = (located.seen_as(a.kind), Some((pencil, &[l, l.h()][..])));
            filling(ctx, &which, z, || {
                work.probe
                    .diagonalizing(ctx, "hegv", hermitian, metric, vectors, || work.solve(ctx, pencil, l, vectors))
            })
        })
    })
}

impl<T: Scalar> Workspace<T> {
    fn solve(&self, ctx: &Context, pencil: Pencil, l: Structured<T>, z: Option<Dist<T>>) -> Result<Vec<T::Real>> {
        ctx.stage("hegst", || self.reduction.run(ctx, pencil, l));
        let values =
            self.solver.solve(ctx, self.solver.measure(ctx, "hegv: B is so nearly singular that the reduced A")?)?;
        if let Some((z, back)) = z.zip(self.back) {
            let z = z.col_range(0..values.len().min(z.cols.len));
            ctx.stage("trsm", || match pencil {
                Pencil::BAxLambdaX => Product::triangular(T::one(), l, z).normwise(true).run(ctx, &back.pairs),
                _ => back.solve(ctx, l.h(), z, true),
            });
        }
        Ok(values)
    }
}
