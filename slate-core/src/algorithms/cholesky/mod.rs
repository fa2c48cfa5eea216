//! The Cholesky factorization, and the solves and inverses that use it. An upper triangle is handled as the lower
//! triangle of the adjoint view.

mod factor;
mod invert;
#[cfg(test)]
mod tests;

pub(super) use factor::Cholesky;

use slate_macros::compiled_once;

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
/// `NotPositiveDefinite`, also if a pivot is NaN. The columns before [`Error::index`](crate::error::Error::index) then
/// hold the factor, and the rest of the triangle holds their Schur complement.
///
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`, after which `a` is untouched.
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
#[compiled_once]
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
                // The probe runs `factor`. If verification is on, it also checks that A = L Lᴴ.
                probe.check_factors(ctx, "potrf", a, &[l, l.h()], factor, no_p_or_q)
            },
        )?;
    Ok(ViewMut::new(as_factor(a.operand)))
}

/// Returns the view of a factored Hermitian matrix as its triangular factor.
pub(super) fn as_factor<T: Scalar>(mut a: Operand<'_, T>) -> Operand<'_, T> {
    a.kind = a.kind.uplo().map_or(a.kind, |uplo| Kind::Triangular(uplo, Diag::NonUnit));
    a
}

/// Solves `A x = b`, given the `factor` of A from [`potrf`]. The solution overwrites `b`. Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `b` is then untouched.
#[compiled_once]
pub fn potrs<T: Scalar>(ctx: &Context, factor: View<'_, T, Triangular>, b: ViewMut<'_, T>) -> Result<()> {
    let uses = [Use::new("the factor", factor.operand.lower(), Access::Read), Use::new("B", b.operand, Access::Update)];
    Frame::new(Arguments::of("potrs"), uses).expecting(solving_work(b.shape())).square().run(
        ctx,
        probe_and_panels,
        |ctx, [l, b], (probe, work)| work.trsm_checked(ctx, "potrs", probe, &[l, l.h()], b.stored),
    )
}

/// Overwrites `b` with `(L Lᴴ)⁻¹ b`, by two triangular solves. Collective.
pub(super) fn solve_with_factor<T: Scalar>(ctx: &Context, work: &PanelBuffers<T>, l: Structured<T>, b: Dist<T>) {
    work.trsm(ctx, l, b, Accuracy::Componentwise);
    work.trsm(ctx, l.h(), b, Accuracy::Componentwise);
}

/// Solves `a x = b` by [`potrf`] and [`potrs`]. The solution overwrites `b`, and the Cholesky factor overwrites `a`.
/// Collective.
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
#[compiled_once]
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
            probe.check_solve(ctx, "posv", &[a], b.stored, b.stored, || {
                ctx.stage("potrf", || cholesky.run(ctx, "posv", 'A'))?;
                ctx.stage("potrs", || solve_with_factor(ctx, &work, a.stored.seen_as(Kind::LOWER), b.stored));
                Ok(())
            })
        })
}

/// Overwrites the `factor` of A from [`potrf`] with the same triangle of `A⁻¹`. Collective.
///
/// # Errors
/// As for [`trtri`], and `Argument` if the view has a unit diagonal.
#[compiled_once]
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
#[compiled_once]
pub fn trtri<T: Scalar>(ctx: &Context, a: ViewMut<'_, T, Triangular>) -> Result<()> {
    invert("trtri", ctx, a.operand, Inverse::OfTriangle)
}

/// The matrix that `invert` inverts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inverse {
    /// The triangular matrix itself, as in `trtri`.
    OfTriangle,
    /// The product `L Lᴴ`, as in `potri`.
    OfProduct,
}

fn invert<T: Scalar>(name: &'static str, ctx: &Context, a: Operand<'_, T>, inverse: Inverse) -> Result<()> {
    let of_product = inverse == Inverse::OfProduct;
    let is_upper = a.kind.is_upper();
    // For `potri`, the product of the two inverses has a small residual only if L is inverted, and not its adjoint.
    // `trtri` inverts the triangle as the caller gave it.
    let as_given = |l: Structured<T>| if is_upper && !of_product { l.h() } else { l };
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
            ensure!(!(of_product && a.kind.is_unit()), Argument, "a Cholesky factor has no unit diagonal");
            Ok(())
        })
        .run(ctx, plan, |ctx, [a], (probe, norms, balanced, work)| {
            norms.require_nonsingular(ctx, name)?;
            let (factors, inverse) = match of_product {
                true => (vec![a, a.h()], a.stored.seen_as(Kind::Hermitian(Uplo::Lower))),
                false => (vec![as_given(a)], as_given(a)),
            };
            let invert = || {
                let l = balanced.load(ctx, a.kind.band());
                work.trtri(ctx, as_given(l.seen_as(a.kind)));
                if of_product {
                    work.lauum(ctx, l);
                }
                balanced.store(ctx, a.kind.band());
            };
            probe.check_inverse(ctx, name, &factors, |y| y, inverse, invert)
        })
}
