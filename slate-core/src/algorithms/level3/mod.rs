//! The level-3 BLAS. Each routine reduces its variants to a [`Product`], or to a solve from the left.

mod buffers;
mod herk;
mod product;
#[cfg(test)]
mod tests;
mod trsm;

pub(super) use buffers::{Pair, PanelBuffers};
pub(super) use herk::RankUpdate;
pub(super) use product::Product;
pub(super) use trsm::{local_trsm, panel_trsm};

use slate_macros::compiled_once;

use super::fallback::Fallback;
use super::frame::{Frame, Use, solving_work};
use super::verify::Probe;
use crate::comm::Arguments;
use crate::context::{Arena, Context};
use crate::dist::Structured;
use crate::error::{Result, ensure};
use crate::layout::{Band, Kind};
use crate::matrix::{Access, Hermitian, Operand, Symmetric, Triangular, View, ViewMut};
use crate::scalar::{Scalar, fingerprint, real};

/// The side on which the square operand of a product stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `a b`
    Left,
    /// `b a`
    Right,
}

impl Side {
    /// Returns the operands of the equivalent product with `a` on the left. For `Right`, these are their transposes.
    fn as_left_product<'a, T: Scalar, const N: usize>(self, operands: [Operand<'a, T>; N]) -> [Operand<'a, T>; N] {
        operands.map(|operand| if self == Self::Right { operand.transpose() } else { operand })
    }
}

/// Computes `c = alpha a b + beta c`. Collective.
///
/// Transpose an operand through its view. The operands' blocks and offsets are independent. With
/// `beta = 0`, `c` is not read; with `alpha = 0`, `a` and `b` are not.
///
/// # Errors
/// `Shape` if the shapes do not fit, `Grid` if an operand is not on the context's grid, `Inconsistent` and
/// `OutOfMemory`. `c` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (300, 20), |_, j| j as f64)?;
/// let mut gram = Matrix::zeros(&grid, (20, 20))?;
/// gemm(&ctx, 1.0, a.view().transpose(), a.view(), 0.0, gram.view_mut())?;
/// assert_eq!(gather_all(&ctx, gram.view())?[(2, 3)], 300.0 * 2.0 * 3.0);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gemm<T: Scalar>(
    ctx: &Context,
    alpha: T,
    a: View<'_, T>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T>,
) -> Result<()> {
    multiply("gemm", ctx, [alpha, beta], [a.operand, b.operand, c.operand], Terms::Product)
}

/// Computes `c = alpha a b + beta c` for a Hermitian `a`, or `c = alpha b a + beta c` with [`Side::Right`]. Collective.
/// The errors, and the rules for a zero `alpha` or `beta`, are the same as for [`gemm`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (2, 2), |i, j| if i >= j { 1.0 } else { f64::NAN })?;
/// let b = Matrix::from_fn(&grid, (2, 1), |_, _| 3.0)?;
/// let mut c = Matrix::zeros(&grid, (2, 1))?;
/// hemm(&ctx, Side::Left, 1.0, a.view().hermitian(Uplo::Lower), b.view(), 0.0, c.view_mut())?;
/// assert_eq!(gather_all(&ctx, c.view())?, ndarray::array![[6.0], [6.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn hemm<T: Scalar>(
    ctx: &Context,
    side: Side,
    alpha: T,
    a: View<'_, T, Hermitian>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T>,
) -> Result<()> {
    multiply("hemm", ctx, [alpha, beta], side.as_left_product([a.operand, b.operand, c.operand]), Terms::Product)
}

/// Computes the same product as [`hemm`], for a symmetric `a`. Collective.
///
/// # Errors
/// As for [`gemm`].
#[compiled_once]
pub fn symm<T: Scalar>(
    ctx: &Context,
    side: Side,
    alpha: T,
    a: View<'_, T, Symmetric>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T>,
) -> Result<()> {
    multiply("symm", ctx, [alpha, beta], side.as_left_product([a.operand, b.operand, c.operand]), Terms::Product)
}

/// Computes `c = alpha a aᴴ + beta c`, on the stored triangle of `c`. Collective. The errors, and the rules for a zero
/// `alpha` or `beta`, are the same as for [`gemm`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (5, 2), |_, _| 1.0)?;
/// let mut gram = Matrix::zeros(&grid, (2, 2))?;
/// herk(&ctx, 1.0, a.view().adjoint(), 0.0, gram.view_mut().hermitian(Uplo::Upper))?;
/// assert_eq!(gather_all(&ctx, gram.view())?, ndarray::array![[5.0, 5.0], [0.0, 5.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn herk<T: Scalar>(
    ctx: &Context,
    alpha: T::Real,
    a: View<'_, T>,
    beta: T::Real,
    c: ViewMut<'_, T, Hermitian>,
) -> Result<()> {
    multiply(
        "herk",
        ctx,
        [alpha, beta].map(|factor| real(factor.into())),
        [a.operand, a.adjoint().operand, c.operand],
        Terms::Product,
    )
}

/// Computes `c = alpha a aᵀ + beta c`, the counterpart of [`herk`] for a symmetric `c`. Collective.
///
/// # Errors
/// As for [`gemm`].
#[compiled_once]
pub fn syrk<T: Scalar>(ctx: &Context, alpha: T, a: View<'_, T>, beta: T, c: ViewMut<'_, T, Symmetric>) -> Result<()> {
    multiply("syrk", ctx, [alpha, beta], [a.operand, a.transpose().operand, c.operand], Terms::Product)
}

/// Computes `c = alpha a bᴴ + conj(alpha) b aᴴ + beta c`, on the stored triangle of `c`. Collective. The errors, and
/// the rules for a zero `alpha` or `beta`, are the same as for [`gemm`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (2, 1), |i, _| i as f64)?;
/// let b = Matrix::from_fn(&grid, (2, 1), |_, _| 1.0)?;
/// let mut c = Matrix::zeros(&grid, (2, 2))?;
/// her2k(&ctx, 1.0, a.view(), b.view(), 0.0, c.view_mut().hermitian(Uplo::Lower))?;
/// assert_eq!(gather_all(&ctx, c.view())?, ndarray::array![[0.0, 0.0], [1.0, 2.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn her2k<T: Scalar>(
    ctx: &Context,
    alpha: T,
    a: View<'_, T>,
    b: View<'_, T>,
    beta: T::Real,
    c: ViewMut<'_, T, Hermitian>,
) -> Result<()> {
    multiply("her2k", ctx, [alpha, real(beta.into())], [a.operand, b.adjoint().operand, c.operand], Terms::Mirrored)
}

/// Computes `c = alpha (a bᵀ + b aᵀ) + beta c`, the counterpart of [`her2k`] for a symmetric `c`. Collective.
///
/// # Errors
/// As for [`gemm`].
#[compiled_once]
pub fn syr2k<T: Scalar>(
    ctx: &Context,
    alpha: T,
    a: View<'_, T>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T, Symmetric>,
) -> Result<()> {
    multiply("syr2k", ctx, [alpha, beta], [a.operand, b.transpose().operand, c.operand], Terms::Mirrored)
}

/// The terms that are added to `beta c`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Terms {
    /// `alpha a b`.
    Product,
    /// `alpha a b` plus its transpose (symmetric `c`) or adjoint (Hermitian `c`), as in a rank-2k update.
    Mirrored,
}

/// The common driver of gemm, hemm, symm, and the rank-k and rank-2k updates.
fn multiply<T: Scalar>(
    name: &'static str,
    ctx: &Context,
    [alpha, beta]: [T; 2],
    [a, b, c]: [Operand<'_, T>; 3],
    terms: Terms,
) -> Result<()> {
    let twice = terms == Terms::Mirrored;
    let arguments = Arguments::of(name).with("alpha", fingerprint(alpha)).with("beta", fingerprint(beta));
    let result = Access::scaled_by(beta);
    let products = |[a, b, c]: [Structured<T>; 3]| {
        let first = Product::new(alpha, a, b.stored, beta, c);
        std::iter::once(first).chain(twice.then(|| first.mirrored()))
    };
    let plan = |operands @ [a, _, c]: [Structured<T>; 3], arena: &mut Arena<'_>| {
        let probe = Probe::reserve(arena, &[a.stored, c.stored]);
        if a.kind != Kind::General {
            return (probe, PanelBuffers::reserve(arena, a.stored, c.stored).pairs);
        }
        let lens_of_each = products(operands).map(|product| product.buffer_lens(arena.tuning.panel));
        let lens = lens_of_each.fold([0; 2], |most, lens| [0, 1].map(|side| most[side].max(lens[side])));
        (probe, [(); 2].map(|()| lens.map(|elements| arena.block(elements, 1))))
    };
    let share = if c.kind == Kind::General || twice { 1.0 } else { 0.5 };
    let is_plain = a.kind == Kind::General && c.kind == Kind::General;
    Frame::new(arguments, [Use::new("A", a, Access::Read), Use::new("B", b, Access::Read), Use::new("C", c, result)])
        .falling_back_on(if is_plain { Fallback::Streaming } else { Fallback::Host })
        .expecting(share * a.shape().0 as f64 * a.shape().1 as f64 * b.shape().1 as f64)
        .requiring(|| {
            let (m, k) = a.shape();
            let (inner, n) = b.shape();
            let (rows, cols) = c.shape();
            ensure!(
                (m, k, n) == (rows, inner, cols),
                Shape,
                "{m} x {k} times {inner} x {n} does not give {rows} x {cols}"
            );
            Ok(())
        })
        .run(ctx, plan, |ctx, operands @ [.., c], (probe, buffers)| {
            let terms: Vec<_> = products(operands).map(Product::term).collect();
            probe.check_product(ctx, name, &terms, beta, c, || {
                products(operands).for_each(|product| product.run(ctx, &buffers))
            })
        })
}

/// Computes `b = alpha a b` for a square triangular `a`, or `b = alpha b a` with [`Side::Right`]. With `alpha = 0`,
/// neither `a` nor `b` is read. Collective.
///
/// # Errors
/// As for [`gemm`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 3), |_, _| 1.0)?;
/// let mut b = Matrix::from_fn(&grid, (3, 1), |_, _| 1.0)?;
/// let sums = a.view().triangular(Uplo::Lower, Diag::Unit);
/// trmm(&ctx, Side::Left, 1.0, sums, b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?, ndarray::array![[1.0], [2.0], [3.0]]);
/// trsm(&ctx, Side::Left, 5.0, sums, b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?, ndarray::array![[5.0], [5.0], [5.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn trmm<T: Scalar>(
    ctx: &Context,
    side: Side,
    alpha: T,
    a: View<'_, T, Triangular>,
    b: ViewMut<'_, T>,
) -> Result<()> {
    triangular_frame("trmm", alpha, side.as_left_product([a.operand, b.operand])).run(
        ctx,
        probe_and_panels,
        |ctx, [a, b], (probe, work)| {
            let product = Product::triangular(alpha, a, b.stored);
            probe.check_product(ctx, "trmm", &[product.term()], T::zero(), b, || product.run(ctx, &work.pairs))
        },
    )
}

/// Computes `b = alpha a⁻¹ b` for a square triangular `a`, or `b = alpha b a⁻¹` with [`Side::Right`]. With `alpha = 0`,
/// neither `a` nor `b` is read. As in the BLAS, a zero on the diagonal gives Inf or NaN. Collective. [`trmm`] has an
/// example.
///
/// # Errors
/// As for [`gemm`].
#[compiled_once]
pub fn trsm<T: Scalar>(
    ctx: &Context,
    side: Side,
    alpha: T,
    a: View<'_, T, Triangular>,
    b: ViewMut<'_, T>,
) -> Result<()> {
    triangular_frame("trsm", alpha, side.as_left_product([a.operand, b.operand])).run(
        ctx,
        probe_and_panels,
        |ctx, [a, b], (probe, work)| {
            b.stored.scale(ctx, Band::ALL, alpha);
            if alpha.is_zero() { Ok(()) } else { work.trsm_checked(ctx, "trsm", probe, &[a], b.stored) }
        },
    )
}

fn triangular_frame<'a, T: Scalar>(
    name: &'static str,
    alpha: T,
    [a, b]: [Operand<'a, T>; 2],
) -> Frame<'a, T, [Use<Operand<'a, T>>; 2]> {
    Frame::new(
        Arguments::of(name).with("alpha", fingerprint(alpha)),
        [Use::new("A", a, Access::Read), Use::new("B", b, Access::Update)],
    )
    .square()
    .expecting(solving_work(b.shape()) / 2.0)
}

/// Reserves the workspace of a routine that needs only panel buffers.
pub(super) fn panels_for<T: Scalar>([a, b]: [Structured<T>; 2], arena: &mut Arena<'_>) -> PanelBuffers<T> {
    PanelBuffers::reserve(arena, a.stored, b.stored)
}

/// Reserves panel buffers, and a probe that verifies the routine's result.
pub(super) fn probe_and_panels<T: Scalar>(
    operands: [Structured<T>; 2],
    arena: &mut Arena<'_>,
) -> (Probe<T>, PanelBuffers<T>) {
    (Probe::reserve(arena, &operands.map(|operand| operand.stored)), panels_for(operands, arena))
}
