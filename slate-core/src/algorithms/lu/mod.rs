//! The LU factorization with partial pivoting, and the solves and the inverse that use it.

mod factor;
mod gathered;
mod panel;
mod permute;
mod shared;
#[cfg(test)]
mod tests;

pub(super) use factor::Lu;

use std::cell::RefCell;

use slate_macros::compiled_once;

use super::frame::{Frame, Use, elimination_work, solving_work};
use super::level3::{PanelBuffers, panels_for};
use super::norm::NormWorkspace;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind};
use crate::matrix::{Access, Trans, View, ViewMut};
use crate::scalar::Scalar;
use permute::order_of;

/// Factors `a`, of any shape, as `P L U`. L and U overwrite `a`, and the unit diagonal of L is not stored. On every
/// rank, `pivots` receives the row interchanges: step i swapped rows i and `pivots[i]`, counted from 0. Collective.
///
/// # Errors
/// `Singular` if a pivot is zero; the factors and `pivots` are complete all the same. `Grid`, `Inconsistent` and
/// `OutOfMemory`, after which nothing has changed.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |i, j| [[0.0, 2.0], [4.0, 0.0]][i][j])?;
/// let mut b = Matrix::from_fn(&grid, (2, 1), |_, _| 8.0)?;
/// let mut pivots = Vec::new();
/// getrf(&ctx, a.view_mut(), &mut pivots)?;
/// getrs(&ctx, Trans::No, a.view(), &pivots, b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?, ndarray::array![[2.0], [4.0]]);
/// getri(&ctx, a.view_mut(), &pivots)?;
/// assert_eq!(gather_all(&ctx, a.view())?, ndarray::array![[0.0, 0.25], [0.5, 0.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn getrf<T: Scalar>(ctx: &Context, a: ViewMut<'_, T>, pivots: &mut Vec<usize>) -> Result<()> {
    let pivots = RefCell::new(pivots);
    Frame::new(Arguments::of("getrf"), [Use::new("A", a.operand, Access::Update)])
        .expecting(elimination_work(a.shape()))
        .run(
            ctx,
            |[a], arena| (Probe::reserve(arena, &[a.stored]), Lu::reserve(arena, a.stored)),
            |ctx, [a], (probe, lu)| {
                let factor = || lu.run(ctx, "getrf", &mut pivots.borrow_mut());
                probe
                    .check_factors(ctx, "getrf", a, &factors_of(a.stored), factor, |(), y| times_p(&pivots.borrow(), y))
            },
        )
}

fn check_pivots(pivots: &[usize], n: usize) -> Result<()> {
    ensure!(pivots.len() == n, Shape, "there are {} pivots, but the order is {n}", pivots.len());
    ensure!(pivots.iter().all(|&row| row < n), Argument, "a pivot is not within 0..{n}");
    Ok(())
}

/// Solves `A x = b`, given the factors and pivots from [`getrf`]. `trans` selects A, its transpose or its adjoint. The
/// solution overwrites `b`. Collective.
///
/// # Errors
/// `Singular`, `Shape`, `Argument` for a pivot outside the matrix, `Grid`, `Inconsistent` and `OutOfMemory`. `b` is
/// then untouched.
#[compiled_once]
pub fn getrs<T: Scalar>(
    ctx: &Context,
    trans: Trans,
    lu: View<'_, T>,
    pivots: &[usize],
    b: ViewMut<'_, T>,
) -> Result<()> {
    let arguments = Arguments::of("getrs").with("the transposition", trans).with("the pivots", pivots);
    let plan = |operands @ [lu, b]: [Structured<T>; 2], arena: &mut Arena<'_>| {
        (
            NormWorkspace::reserve(arena, lu.stored, Kind::UPPER),
            panels_for(operands, arena),
            Probe::reserve(arena, &[lu.stored, b.stored]),
        )
    };
    Frame::new(arguments, [Use::new("the factors", lu.operand, Access::Read), Use::new("B", b.operand, Access::Update)])
        .square()
        .requiring(|| check_pivots(pivots, lu.shape().0))
        .run(ctx, plan, |ctx, [lu, b], (norms, work, probe)| {
            norms.require_nonsingular(ctx, "getrs")?;
            with_interchanges(ctx, &work, trans, lu.stored, pivots, b.stored, |factors| {
                work.trsm_checked(ctx, "getrs", probe, &factors, b.stored)
            })
        })
}

/// Calls `solve` with the two triangular factors, in the order in which to solve with them. The row interchanges are
/// applied to `b` before the call, or undone after it for a transposed system.
fn with_interchanges<T: Scalar, R>(
    ctx: &Context,
    work: &PanelBuffers<T>,
    trans: Trans,
    lu: Dist<T>,
    pivots: &[usize],
    b: Dist<T>,
    solve: impl FnOnce([Structured<T>; 2]) -> R,
) -> R {
    let [l, u] = factors_of(lu);
    let order = order_of(pivots, 0, pivots.len());
    if trans == Trans::No {
        work.permute_rows(ctx, b, &order);
        return solve([l, u]);
    }
    let solved = solve([u, l].map(|factor| if trans == Trans::Adjoint { factor.h() } else { factor.t() }));
    work.unpermute_rows(ctx, b, &order);
    solved
}

/// Returns views of L and U in a factored matrix.
pub(super) fn factors_of<T: Scalar>(lu: Dist<T>) -> [Structured<T>; 2] {
    let steps = 0..lu.rows.len.min(lu.cols.len);
    [lu.col_range(steps.clone()).seen_as(Kind::UNIT_LOWER), lu.row_range(steps).seen_as(Kind::UPPER)]
}

/// Returns `P y`, for the P of `A = P L U`.
fn times_p<T>(pivots: &[usize], mut y: Vec<T>) -> Vec<T> {
    pivots.iter().enumerate().rev().for_each(|(i, &pivot)| y.swap(i, pivot));
    y
}

/// Overwrites `b` with `A⁻¹ b`, given the LU factors and pivots of A. Collective.
pub(super) fn solve_with_factors<T: Scalar>(
    ctx: &Context,
    work: &PanelBuffers<T>,
    lu: Dist<T>,
    pivots: &[usize],
    b: Dist<T>,
) {
    with_interchanges(ctx, work, Trans::No, lu, pivots, b, |factors| {
        factors.map(|factor| work.trsm(ctx, factor, b, Accuracy::Componentwise))
    });
}

/// Solves `a x = b` by [`getrf`] and [`getrs`]. The solution overwrites `b`. `a` and `pivots` receive the results of
/// [`getrf`]. Collective.
///
/// # Errors
/// As for [`getrf`], and `Shape`. `b` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (3, 3), |i, j| (i * j) as f64)?;
/// let mut b = Matrix::zeros(&grid, (3, 1))?;
/// let failure = gesv(&ctx, a.view_mut(), &mut Vec::new(), b.view_mut()).unwrap_err();
/// assert_eq!((failure.kind(), failure.index()), (ErrorKind::Singular, Some(0)));
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gesv<T: Scalar>(ctx: &Context, a: ViewMut<'_, T>, pivots: &mut Vec<usize>, b: ViewMut<'_, T>) -> Result<()> {
    let pivots = RefCell::new(pivots);
    let plan = |operands @ [a, b]: [Structured<T>; 2], arena: &mut Arena<'_>| {
        (
            Probe::reserve(arena, &[a.stored, b.stored]),
            arena.stage(|arena| Lu::reserve(arena, a.stored)),
            panels_for(operands, arena),
        )
    };
    let uses = [Use::new("A", a.operand, Access::Update), Use::new("B", b.operand, Access::Update)];
    Frame::new(Arguments::of("gesv"), uses)
        .expecting(elimination_work(a.shape()) + solving_work(b.shape()))
        .square()
        .run(ctx, plan, |ctx, [a, b], (probe, lu, work)| {
            let solve = || {
                ctx.stage("getrf", || lu.run(ctx, "gesv", &mut pivots.borrow_mut()))?;
                ctx.stage("getrs", || solve_with_factors(ctx, &work, a.stored, &pivots.borrow(), b.stored));
                Ok(())
            };
            probe.check_solve_with_growth(ctx, "gesv", &[a], [b.stored; 2], solve, |()| {
                Some(a.stored.seen_as(Kind::UPPER))
            })
        })
}

/// Overwrites the factors of A from [`getrf`] with `A⁻¹`. The workspace is one more matrix of the same size.
/// Collective.
///
/// # Errors
/// As for [`getrs`]. `lu` is then untouched.
#[compiled_once]
pub fn getri<T: Scalar>(ctx: &Context, lu: ViewMut<'_, T>, pivots: &[usize]) -> Result<()> {
    let plan = |[lu]: [Structured<T>; 1], arena: &mut Arena<'_>| {
        let lu = lu.stored;
        let probe = Probe::reserve(arena, &[lu]);
        (
            probe,
            NormWorkspace::reserve(arena, lu, Kind::UPPER),
            PanelBuffers::reserve(arena, lu, lu),
            Dist::reserve(arena, lu.rows, lu.cols),
        )
    };
    Frame::new(Arguments::of("getri").with("the pivots", pivots), [Use::new("the factors", lu.operand, Access::Update)])
        .square()
        .requiring(|| check_pivots(pivots, lu.shape().0))
        .run(ctx, plan, |ctx, [lu], (probe, norms, work, l)| {
            norms.require_nonsingular(ctx, "getri")?;
            let a = lu.stored;
            // A⁻¹ = U⁻¹ L⁻¹ Pᵀ.
            let invert = || {
                a.to(l).only(Band::BELOW).run(ctx);
                a.scale(ctx, Band::BELOW, T::zero());
                work.trtri(ctx, a.seen_as(Kind::UPPER));
                work.trsm(ctx, l.seen_as(Kind::UNIT_LOWER).t(), a.t(), Accuracy::Componentwise);
                work.unpermute_rows(ctx, a.t(), &order_of(pivots, 0, pivots.len()));
            };
            probe.check_inverse(ctx, "getri", &factors_of(a), |y| times_p(pivots, y), lu, invert)
        })
}
