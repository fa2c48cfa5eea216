//! The Cholesky factorization, and what follows from it. An upper triangle is the lower one of the adjoint view.

mod factor;
mod invert;
#[cfg(test)]
mod tests;

pub(super) use factor::Cholesky;

use super::frame::{Frame, Use, elimination_work, solving_work};
use super::level3::{PanelBuffers, panels_for, probe_and_panels};
use super::norm::NormWorkspace;
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::device::Accuracy;
use crate::dist::{Balanced, Dist, Structured};
use crate::error::{Result, ensure};
use crate::layout::Kind;
use crate::matrix::{Access, Diag, Hermitian, Operand, Triangular, Uplo, View, ViewMut};
use crate::scalar::Scalar;

/// Factors a positive definite `a` as `L Lᴴ`, or as `Uᴴ U` if its upper triangle is stored. The factor overwrites that
/// triangle, and is returned as a view. Collective.
///
/// # Errors
/// `NotPositiveDefinite`, also for NaN: the columns before [`Error::index`](crate::error::Error::index) are then the
/// factor's, and the rest of the triangle is their Schur complement. `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`, after which `a` is untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (3, 3), |i, j| (1 + i.min(j)) as f64)?;
/// let mut b = Matrix::from_fn(&grid, (3, 1), |_, _| 1.0)?;
/// let factor = potrf(&ctx, a.view_mut().hermitian(Uplo::Lower))?;
/// potrs(&ctx, factor.view(), b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?, ndarray::array![[1.0], [0.0], [0.0]]);
/// potri(&ctx, factor)?;
/// assert_eq!(gather_all(&ctx, a.view())?[(1, 0)], -1.0);
/// # Ok::<(), Error>(())
/// ```
pub fn potrf<'a, T: Scalar>(ctx: &Context, a: ViewMut<'a, T, Hermitian>) -> Result<ViewMut<'a, T, Triangular>> {
    Frame::new(Arguments::of("potrf"), [Use::new("A", a.operand.lower(), Access::Update)])
        .expecting(elimination_work(a.shape()) / 2.0)
        .run(
            ctx,
            |[a], arena| {
                (Probe::reserve(arena, &[a.stored]), Cholesky::reserve(arena, a.stored, Accuracy::Componentwise))
            },
            |ctx, [a], (probe, cholesky)| {
                let l = a.stored.seen_as(Kind::LOWER);
                let factor = || cholesky.run(ctx, "potrf", 'A');
                let no_p_or_q = |_: &(), y| y;
                // It runs `factor`. If verification is on, it checks that A = L Lᴴ.
                probe.factoring(ctx, "potrf", a, &[l, l.h()], factor, no_p_or_q)
            },
        )?;
    Ok(ViewMut::new(as_factor(a.operand)))
}

/// The triangle of a Hermitian matrix, once it is factored.
pub(super) fn as_factor<T: Scalar>(mut a: Operand<'_, T>) -> Operand<'_, T> {
    a.kind = a.kind.uplo().map_or(a.kind, |uplo| Kind::Triangular(uplo, Diag::NonUnit));
    a
}

/// `b = A⁻¹ b`, for the A whose `factor` [`potrf`] gave. Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `b` is then untouched.
pub fn potrs<T: Scalar>(ctx: &Context, factor: View<'_, T, Triangular>, b: ViewMut<'_, T>) -> Result<()> {
    let uses = [Use::new("the factor", factor.operand.lower(), Access::Read), Use::new("B", b.operand, Access::Update)];
    Frame::new(Arguments::of("potrs"), uses).expecting(solving_work(b.shape())).square().run(
        ctx,
        probe_and_panels,
        |ctx, [l, b], (probe, work)| work.trsm_checked(ctx, "potrs", probe, &[l, l.h()], b.stored),
    )
}

pub(super) fn solve_with_factor<T: Scalar>(ctx: &Context, work: &PanelBuffers<T>, l: Structured<T>, b: Dist<T>) {
    work.trsm(ctx, l, b, Accuracy::Componentwise);
    work.trsm(ctx, l.h(), b, Accuracy::Componentwise);
}

/// `b = a⁻¹ b`, by [`potrf`] and [`potrs`]. `a` is left as its factor. Collective.
///
/// # Errors
/// As for [`potrf`]. `b` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (3, 3), |_, _| 1.0)?;
/// let mut b = Matrix::zeros(&grid, (3, 1))?;
/// let failure = posv(&ctx, a.view_mut().hermitian(Uplo::Upper), b.view_mut()).unwrap_err();
/// assert_eq!((failure.kind(), failure.index()), (ErrorKind::NotPositiveDefinite, Some(1)));
/// # Ok::<(), Error>(())
/// ```
pub fn posv<T: Scalar>(ctx: &Context, a: ViewMut<'_, T, Hermitian>, b: ViewMut<'_, T>) -> Result<()> {
    let uses = [Use::new("A", a.operand.lower(), Access::Update), Use::new("B", b.operand, Access::Update)];
    let plan = |operands @ [a, b]: [Structured<T>; 2], arena: &mut Arena<'_>| {
        let probe = Probe::reserve(arena, &[a.stored, b.stored]);
        (
            probe,
            arena.stage(|arena| Cholesky::reserve(arena, a.stored, Accuracy::Componentwise)),
            panels_for(operands, arena),
        )
    };
    Frame::new(Arguments::of("posv"), uses)
        .expecting(elimination_work(a.shape()) / 2.0 + solving_work(b.shape()))
        .square()
        .run(ctx, plan, |ctx, [a, b], (probe, cholesky, work)| {
            probe.solving(ctx, "posv", &[a], b.stored, b.stored, || {
                ctx.stage("potrf", || cholesky.run(ctx, "posv", 'A'))?;
                ctx.stage("potrs", || solve_with_factor(ctx, &work, a.stored.seen_as(Kind::LOWER), b.stored));
                Ok(())
            })
        })
}

/// Overwrites the `factor` that [`potrf`] gave with that triangle of A's inverse. Collective.
///
/// # Errors
/// As for [`trtri`], and `Argument` if the diagonal is not stored.
pub fn potri<T: Scalar>(ctx: &Context, factor: ViewMut<'_, T, Triangular>) -> Result<()> {
    invert("potri", ctx, factor.operand, Inverse::OfProduct)
}

/// Overwrites a square triangular `a` with its inverse. Collective.
///
/// # Errors
/// `Singular`, `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `a` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |_, _| 2.0)?;
/// trtri(&ctx, a.view_mut().triangular(Uplo::Upper, Diag::NonUnit))?;
/// assert_eq!(gather_all(&ctx, a.view())?, ndarray::array![[0.5, -0.5], [2.0, 0.5]]);
/// # Ok::<(), Error>(())
/// ```
pub fn trtri<T: Scalar>(ctx: &Context, a: ViewMut<'_, T, Triangular>) -> Result<()> {
    invert("trtri", ctx, a.operand, Inverse::OfTriangle)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Inverse {
    OfTriangle,
    /// Of `L Lᴴ`.
    OfProduct,
}

fn invert<T: Scalar>(name: &'static str, ctx: &Context, a: Operand<'_, T>, inverse: Inverse) -> Result<()> {
    let squared = inverse == Inverse::OfProduct;
    let is_upper = a.kind.is_upper();
    // The product of two inverses has a small residual only if it is L that is inverted, and not its adjoint.
    let as_given = |l: Structured<T>| if is_upper && !squared { l.h() } else { l };
    let plan = |[a]: [Structured<T>; 1], arena: &mut Arena<'_>| {
        let probe = Probe::reserve(arena, &[a.stored]);
        let balanced = Balanced::reserve(arena, a.stored);
        (
            probe,
            NormWorkspace::reserve(arena, a.stored, a.kind),
            balanced,
            PanelBuffers::reserve(arena, balanced.dist, balanced.dist),
        )
    };
    Frame::new(Arguments::of(name).with("the triangle", is_upper), [Use::new("A", a.lower(), Access::Update)])
        .square()
        .requiring(|| {
            ensure!(!(squared && a.kind.is_unit()), Argument, "a Cholesky factor has no unit diagonal");
            Ok(())
        })
        .run(ctx, plan, |ctx, [a], (probe, norms, balanced, work)| {
            norms.require_nonsingular(ctx, name)?;
            let (factors, inverse) = match squared {
                true => (vec![a, a.h()], a.stored.seen_as(Kind::Hermitian(Uplo::Lower))),
                false => (vec![as_given(a)], as_given(a)),
            };
            let invert = || {
                let l = balanced.load(ctx, a.kind.band());
                work.trtri(ctx, as_given(l.seen_as(a.kind)));
                if squared {
                    work.lauum(ctx, l);
                }
                balanced.store(ctx, a.kind.band());
            };
            probe.inverting(ctx, name, &factors, |y| y, inverse, invert)
        })
}
