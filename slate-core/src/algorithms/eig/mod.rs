//! The Hermitian eigensolver: to a tridiagonal matrix in one stage or two, then its eigenpairs, and back.

mod band;
mod chase;
mod direct;
mod forecast;
mod generalized;
#[cfg(test)]
mod graded_tests;
mod model;
mod phase;
mod plan;
mod problem;
mod reduction;
mod reverse;
mod solver;
mod spectrum;
mod stages;
mod start;
#[cfg(test)]
pub(super) mod tests;
mod tridiagonal;
mod update;
mod way_back;

pub use forecast::{Forecast, Job};
pub use generalized::{Metric, hegst, hegv, hegv_with_loan};
pub use model::Estimate;
pub use spectrum::Spectrum;

use super::frame::{Frame, Use};
use super::grading::End;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Context, Loan};
use crate::dist::Structured;
use crate::error::{Result, require_finite};
use crate::matrix::{Access, Hermitian, Operand, ViewMut};
use crate::scalar::Scalar;
use problem::{Problem, check_shapes};
pub(super) use solver::Solver;

/// The eigenvalues of `a` that `which` selects, in ascending order and equal on every rank. If `z` is given,
/// its columns become their orthonormal eigenvectors. Collective.
///
/// `which` is `..` for all, a range of indices from 0, or [`Spectrum::Values`]. `z` has a column for each, in any layout.
/// For an interval of values it may have any number: the lowest vectors fill as many as there are, and the rest stay as they are.
/// Vectors from separate calls for parts of the spectrum are orthogonal however close their values, if the calls reduce the matrix alike: with the same
/// context and layout, and with [`Stages`](crate::context::Stages) set. Else they are only to rounding over the gap.
/// The stored triangle of `a` is overwritten; the other is neither read nor written.
///
/// Complex vectors have a real first element if the lower triangle is stored, and else a real last one. If the rows of `a`
/// fall in size from either end, or an uncoupled block at either end is huge, the small eigenpairs are accurate at their
/// own scale. If large and small rows are mingled, errors are relative to the norm: sort the basis first.
///
/// # Errors
/// `NotFinite` if `a` holds NaN or Inf. `Shape` if `a` is not square, the range goes beyond its order, or `z`
/// has the wrong shape. `Argument` for an interval that is none. `Grid`, `Inconsistent` and `OutOfMemory`. After all these, `a` and `z` are untouched.
/// `NoConvergence` if an iteration fails, and `Verification` if the result fails its check.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (50, 50), |i, j| if i == j { 3.0f64 } else { 1.0 })?;
/// let mut z = Matrix::zeros(&grid, (50, 2))?;
/// let highest = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), 48..50, Some(z.view_mut()))?;
/// assert!((highest[0] - 2.0).abs() < 1e-12 && (highest[1] - 52.0).abs() < 1e-12);
/// # Ok::<(), Error>(())
/// ```
pub fn heev<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T, Hermitian>,
    which: impl Into<Spectrum>,
    z: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    heev_with_loan(ctx, a, which.into(), z, Loan::default())
}

/// [`heev`], with part of its workspace lent by the caller.
pub fn heev_with_loan<T: Scalar>(
    ctx: &Context,
    a: ViewMut<'_, T, Hermitian>,
    which: Spectrum,
    z: Option<ViewMut<'_, T>>,
    loan: Loan<'_>,
) -> Result<Vec<T::Real>> {
    let usual_start = usual_start(a.operand);
    let a = a.operand.lower();
    let z = z.map(|z| z.operand);
    let problem = |(a, z): (Structured<T>, Option<Structured<T>>)| {
        Problem::new(a.stored, usual_start, &which, z.map(|z| z.stored))
    };
    Frame::new(arguments("heev", usual_start, &which), (Use::new("A", a, Access::Read), Use::late("Z", z)))
        .borrowing(loan)
        .requiring(|| check_shapes(a.shape(), &which, z.map(|z| z.shape())))
        .run(
            ctx,
            |located @ (a, _), arena| {
                (Probe::for_eigenproblem(arena, a.stored.rows.len), Solver::reserve(arena, &problem(located)))
            },
            |ctx, located, (probe, solver)| {
                let problem = problem(located);
                let grading = solver.grading(ctx);
                require_finite("heev", 'A', grading.largest)?;
                if problem.is_empty() {
                    return Ok(Vec::new());
                }
                a.acquire(ctx, Access::Update);
                ctx.expect(|| solver.expected());
                filling(ctx, &which, z, || {
                    probe.diagonalizing(
                        ctx,
                        "heev",
                        problem.a.seen_as(a.kind),
                        problem.z,
                        problem.may_want_all(),
                        || solver.solve(ctx, grading),
                    )
                })
            },
        )
}

/// Where LAPACK's reduction of this triangle starts.
fn usual_start<T: Scalar>(a: Operand<'_, T>) -> End {
    if a.kind.is_upper() { End::Last } else { End::First }
}

fn arguments(routine: &'static str, usual_start: End, which: &Spectrum) -> Arguments {
    Arguments::of(routine).with("A", usual_start).with("the range", which)
}

/// Runs `solve`, which sets a column of `z` on the device for each value that it returns, as far as there are any.
fn filling<T: Scalar>(
    ctx: &Context,
    which: &Spectrum,
    z: Option<Operand<'_, T>>,
    solve: impl FnOnce() -> Result<Vec<T::Real>>,
) -> Result<Vec<T::Real>> {
    match (z, which) {
        // ScaLAPACK's callers allocate only the columns that they expect, so no other may be touched.
        (Some(z), Spectrum::Values { .. }) => {
            z.with_first_columns(ctx, || solve().map(|values| (values.len(), values)))
        }
        _ => {
            z.inspect(|z| z.acquire(ctx, Access::Overwrite));
            solve()
        }
    }
}
