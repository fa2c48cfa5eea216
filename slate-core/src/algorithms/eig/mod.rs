//! The Hermitian eigensolver. It reduces the matrix to a tridiagonal one in one stage or two, solves that, and
//! transforms the vectors back.
//!
//! [`heev`] validates the call. `solver` reverses the matrix if needed and chooses its scale, and `stages` then runs
//! every stage from one function. `plan` and `model` choose the methods beforehand, and `workspace` reserves their
//! buffers.

mod back_transform;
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
mod reverse;
mod solver;
mod spectrum;
mod stages;
mod start;
mod stev;
#[cfg(test)]
pub(super) mod tests;
mod tridiagonal;
mod update;
mod workspace;

pub use forecast::{Forecast, Job};
pub use generalized::{Metric, hegst, hegv, hegv_with_loan};
pub use model::Estimate;
pub use spectrum::Spectrum;
pub use stev::stev;

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use super::grading::End;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Context, Loan};
use crate::dist::Structured;
use crate::error::{Result, require_finite};
use crate::matrix::{Access, Hermitian, Operand, ViewMut};
use crate::scalar::Scalar;
pub(super) use chase::{Diagonals, HostChase};
use problem::{Problem, check_shapes};
pub(super) use solver::Solver;
pub(super) use tridiagonal::{Tridiagonal, bisect};

/// Computes eigenvalues of the Hermitian matrix `a`, and optionally their eigenvectors. Collective.
///
/// `which` selects the eigenvalues: `..` for all, a range of indices counted from 0, or [`Spectrum::Values`] for an
/// interval. They are returned in ascending order, and are the same on every rank. The stored triangle of `a` is
/// overwritten. The other triangle is neither read nor written.
///
/// If `z` is given, its columns become the orthonormal eigenvectors. It may have any layout, and needs one column for
/// each eigenvalue. For an interval it may have any number of columns: the lowest vectors fill as many as there are,
/// and any further columns stay as they are. Complex vectors have a real first element if the lower triangle is stored,
/// and a real last element if the upper one is.
///
/// Vectors from separate calls for parts of the spectrum are orthogonal, however close their values, if the calls
/// reduce the matrix in the same way. That needs the same context and layout, and
/// [`Stages`](crate::context::Stages) set. Otherwise they are orthogonal only to the rounding error divided by the gap.
///
/// The small eigenpairs are accurate at their own scale if the rows of `a` fall in size from either end, or if an
/// uncoupled block at either end is huge. If large and small rows are mingled, errors are relative to the norm, so sort
/// the basis first.
///
/// # Errors
/// `NotFinite` if `a` holds NaN or Inf. `Shape` if `a` is not square, the range goes beyond its order, or `z` has the
/// wrong shape. `Argument` for an invalid interval. `Grid`, `Inconsistent` and `OutOfMemory`. After all of these, `a`
/// and `z` are untouched. `NoConvergence` if an iteration fails, and `Verification` if the result fails its check.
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

/// Runs [`heev`], with part of its workspace in arrays that the caller has lent.
#[compiled_once]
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
    let problem_in = |(a, z): (Structured<T>, Option<Structured<T>>)| {
        Problem::new(a.stored, usual_start, &which, z.map(|z| z.stored))
    };
    // A is only read until it is known to be finite, and Z is acquired later still, so a refusal changes neither.
    Frame::new(arguments("heev", usual_start, &which), (Use::new("A", a, Access::Read), Use::late("Z", z)))
        .borrowing(loan)
        .requiring(|| check_shapes(a.shape(), &which, z.map(|z| z.shape())))
        .run(
            ctx,
            |located, arena| {
                let problem = problem_in(located);
                (Probe::for_eigenproblem(arena, problem.a.rows.len), Solver::reserve(arena, &problem))
            },
            |ctx, located, (probe, solver)| {
                let problem = problem_in(located);
                let grading = solver.grading(ctx);
                require_finite("heev", 'A', grading.largest)?;
                if problem.is_empty() {
                    return Ok(Vec::new());
                }
                a.acquire(ctx, Access::Update);
                ctx.expect(|| solver.expected());
                writing_vectors(ctx, &which, z, || {
                    probe.check_eigenpairs(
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

/// The end of the matrix at which LAPACK starts to reduce this triangle.
fn usual_start<T: Scalar>(a: Operand<'_, T>) -> End {
    if a.kind.is_upper() { End::Last } else { End::First }
}

fn arguments(routine: &'static str, usual_start: End, which: &Spectrum) -> Arguments {
    Arguments::of(routine).with("A", usual_start).with("the range", which)
}

/// Runs `solve`, and marks the columns of `z` that it has written as current. `solve` writes one column on the target
/// for each value that it returns, as far as `z` has columns.
fn writing_vectors<T: Scalar>(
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
