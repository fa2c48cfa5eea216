//! The Hermitian eigensolver: full to band, band to tridiagonal, divide and conquer, and back.

mod band;
mod chase;
mod spectrum;
#[cfg(test)]
mod tests;
mod tridiagonal;

pub use spectrum::Spectrum;

use std::ops::Range;

use super::fallback::Fallback;
use super::norm::Gauge;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::device::{Map, STRIPE_COLUMNS};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Axis, Band, Block, Span};
use crate::matrix::{Access, Hermitian, Kind, Operand, Uplo, ViewMut};
use crate::scalar::{Scalar, components, equilibrating_factor, real};
use tridiagonal::Tridiagonal;

/// A matrix whose largest element is within this factor of 1 is not scaled.
const SAFE_RANGE: f64 = 1e6;

/// With fewer blocks than this for each owner, a shrinking matrix leaves ranks idle.
const FEWEST_BLOCKS: usize = 4;

/// The eigenvalues of `a` that `which` selects, in ascending order and equal on every rank. If `z` is given,
/// its columns become their orthonormal eigenvectors. Collective.
///
/// `which` is `..` for all, or a range of indices from 0. `z` has a column for each, in any layout.
/// The stored triangle of `a` is overwritten; the other is neither read nor written.
///
/// # Errors
/// `NotFinite` if `a` holds NaN or Inf. `Shape` if `a` is not square, the range goes beyond its order, or `z`
/// has the wrong shape. `Grid`, `Inconsistent` and `OutOfMemory`. After all these, `a` and `z` are untouched.
/// `NoConvergence` has never been seen.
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
    let (a, z) = (a.operand, z.map(|z| z.operand));
    Fallback::Host.guards(ctx, &[a, z.unwrap_or(a)], |ctx| drive(ctx, a, &which, z, loan))
}

fn drive<T: Scalar>(
    ctx: &Context,
    a: Operand<'_, T>,
    which: &Spectrum,
    z: Option<Operand<'_, T>>,
    loan: Loan<'_>,
) -> Result<Vec<T::Real>> {
    let arguments =
        Arguments::of("heev").with("A", a.signature()).with("the range", which).with("Z", z.map(|z| z.signature()));
    let check = || {
        let lower = if a.kind == Kind::Hermitian(Uplo::Upper) { a.adjoint() } else { a };
        Problem::new(lower.locate(ctx, "A")?, which, z.map(|z| z.locate(ctx, "Z")).transpose()?)
    };
    ctx.routine(arguments, loan, check, Workspace::take, |problem, work| {
        a.acquire(ctx, Access::Read);
        let largest = work.gauge.largest_element(ctx);
        ensure!(largest.is_finite(), NotFinite, "heev: A holds NaN or Inf");
        if problem.wanted.is_empty() {
            return Ok(Vec::new());
        }
        a.acquire(ctx, Access::Update);
        z.inspect(|z| z.acquire(ctx, Access::Overwrite));
        let factor =
            if (1.0 / SAFE_RANGE..SAFE_RANGE).contains(&largest) { 1.0 } else { equilibrating_factor::<T>(largest) };
        Ok(solve(ctx, &problem, &work, factor)?.into_iter().map(|value| real(value / factor)).collect())
    })
}

/// The eigenvalues of `factor` times the matrix.
fn solve<T: Scalar>(ctx: &Context, problem: &Problem<T>, work: &Workspace<T>, factor: f64) -> Result<Vec<f64>> {
    let a = work.balanced.unwrap_or(problem.a);
    ctx.stage("scale", || {
        if work.balanced.is_some() {
            problem.a.to(a).only(Band::LOWER).run(ctx);
        }
        a.map(ctx, Band::DIAGONAL, Map::RealPart);
        a.scale(ctx, Band::LOWER, real(factor));
    });
    ctx.stage("he2hb", || work.reduction.run(ctx, a, work.blocks));
    let t: Tridiagonal =
        ctx.stage("hb2st", || work.chase.run(ctx, work.blocks, work.vectors.as_ref().map(|v| &v.reflectors)));
    let (Some(z), Some(vectors)) = (problem.z, &work.vectors) else {
        return Ok(ctx.stage("stebz", || tridiagonal::bisect::<T>(ctx, &t, problem.wanted.clone())));
    };

    let pairs = ctx.stage("stedc", || vectors.divide.run(ctx, &t, problem.wanted.clone()))?;
    ctx.stage("unmtr_hb2st", || {
        pairs.vectors.to(vectors.real_columns).picking(&pairs.columns).run(ctx);
        vectors.chase_back.run(ctx, &vectors.reflectors, vectors.real_columns.local, vectors.columns.local);
    });
    ctx.stage("unmtr_he2hb", || {
        if vectors.finishes_in_place {
            vectors.columns.copy_to(ctx, z);
            vectors.band_back.run(ctx, a, work.blocks, z);
        } else {
            vectors.band_back.run(ctx, a, work.blocks, vectors.columns);
            vectors.columns.copy_to(ctx, z);
        }
    });
    Ok(pairs.values)
}

/// The one case that the stages handle: `a` is a lower triangle, seen as stored or as its adjoint.
struct Problem<T> {
    a: Dist<T>,
    z: Option<Dist<T>>,
    wanted: Range<usize>,
}

impl<T: Scalar> Problem<T> {
    fn new(a: Dist<T>, which: &Spectrum, z: Option<Dist<T>>) -> Result<Self> {
        let (n, wanted) = (a.rows.len, which.indices(a.rows.len)?);
        if let Some((rows, cols)) = z.map(|z| (z.rows.len, z.cols.len)) {
            ensure!(
                (rows, cols) == (n, wanted.len()),
                Shape,
                "Z is {rows} x {cols}, but the vectors need {n} x {}",
                wanted.len()
            );
        }
        // The conjugate matrix has the conjugate vectors.
        let usable = a.local.is_transposed() == a.local.is_conjugated();
        Ok(if usable { Self { a, z, wanted } } else { Self { a: a.conj(), z: z.map(Dist::conj), wanted } })
    }
}

struct Workspace<T: Scalar> {
    gauge: Gauge<T>,
    /// A copy of A in smaller blocks, if its own would leave ranks idle.
    balanced: Option<Dist<T>>,
    blocks: band::Blocks<T>,
    reduction: band::Reduction<T>,
    chase: chase::Chase<T>,
    vectors: Option<VectorWorkspace<T>>,
}

struct VectorWorkspace<T: Scalar> {
    reflectors: chase::Reflectors<T>,
    divide: tridiagonal::Divide<T::Real>,
    /// The tridiagonal matrix's vectors, and then A's, each whole on one rank.
    real_columns: Dist<T::Real>,
    columns: Dist<T>,
    chase_back: chase::Back<T>,
    band_back: band::Back<T>,
    /// Whether the last stage works in the caller's layout, where a rank needs only its own rows of each reflector.
    finishes_in_place: bool,
}

/// Whether an axis spreads the work about as evenly as blocks of `block` would.
fn is_balanced(axis: &Axis, block: usize) -> bool {
    axis.procs == 1 || axis.first.max(axis.block) <= block.max(axis.len / (FEWEST_BLOCKS * axis.procs))
}

impl<T: Scalar> Workspace<T> {
    fn take(problem: &Problem<T>, arena: &mut Arena<'_>) -> Self {
        let (Problem { a, z, wanted }, place, tuning) = (problem, arena.place, arena.tuning);
        let (n, b) = (a.rows.len, tuning.band.min(a.rows.len.saturating_sub(1)).max(1));
        let [rows, cols] = [Span::Rows, Span::Cols].map(|span| place.cyclic(span, n, tuning.block));
        let by_columns = place.cyclic(Span::All, wanted.len(), wanted.len().div_ceil(place.count(Span::All)).max(1));
        let schedule = chase::Schedule::new(n, b, place.count(Span::All), tuning.chase_sweeps);

        // What outlives a stage comes first, and the largest first of all, to make the most of a loan.
        // Divide and conquer alternates between two arrays, which then hold the columns.
        let lasting = z.map(|_| {
            let (square, width) = (rows.local_len().saturating_mul(cols.local_len()), by_columns.local_len());
            let sizes = [width.next_multiple_of(STRIPE_COLUMNS) * components::<T>(), width];
            let arrays: [Block<T::Real>; 2] = sizes.map(|width| arena.block(square.max(width.saturating_mul(n)), 1));
            (arrays, chase::Reflectors::take(arena, schedule))
        });
        let balanced =
            [a.rows, a.cols].iter().any(|axis| !is_balanced(axis, tuning.block)).then(|| Dist::take(arena, rows, cols));
        let blocks = band::Blocks::take(arena, n, b);

        let vectors = z.zip(lasting).map(|(z, (arrays, reflectors))| {
            let columns = Dist::within(arrays[0].cast(), Axis::whole(n), by_columns);
            let suits = [z.rows, z.cols].iter().all(|axis| is_balanced(axis, tuning.block));
            let plain = !z.local.is_transposed() && !z.local.is_conjugated();
            let finishes_in_place = place.count(Span::All) > tuning.few_ranks && suits && plain;
            VectorWorkspace {
                reflectors,
                divide: arena.stage(|arena| {
                    tridiagonal::Divide::take(arena, arrays.map(|array| Dist::within(array, rows, cols)))
                }),
                real_columns: Dist::within(arrays[1], Axis::whole(n), by_columns),
                columns,
                chase_back: arena.stage(|arena| chase::Back::take(arena, schedule, columns.local.cols())),
                band_back: arena.stage(|arena| band::Back::take(arena, b, if finishes_in_place { z } else { columns })),
                finishes_in_place,
            }
        });
        Self {
            gauge: arena.stage(|arena| Gauge::take(arena, *a, Kind::Hermitian(Uplo::Lower))),
            reduction: arena.stage(|arena| band::Reduction::take(arena, b, balanced.unwrap_or(*a))),
            chase: arena.stage(|arena| chase::Chase::take(arena, schedule)),
            balanced,
            blocks,
            vectors,
        }
    }
}
