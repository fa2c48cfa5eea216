//! Copying, adding and scaling matrices, between any two layouts.

use slate_macros::compiled_once;

use super::fallback::Fallback;
use crate::comm::{Arguments, communicator};
use crate::context::{Context, Loan};
use crate::error::{Result, ensure};
use crate::layout::{Place, Span};
use crate::matrix::{Access, Kind, Layout, Matrix, Operand, Structure, View, ViewMut};
use crate::scalar::{Scalar, fingerprint};

/// Copies `a` to `b`. This is [`add`] with `alpha = 1` and `beta = 0`, and has the same errors. Collective.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (3, 2), |i, j| (10 * i + j) as f64)?;
/// let mut b = Matrix::zeros(&grid, (2, 3))?;
/// copy(&ctx, a.view().transpose(), b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?[(1, 2)], 21.0);
/// # Ok::<(), Error>(())
/// ```
pub fn copy<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>, b: ViewMut<'_, T, S>) -> Result<()> {
    combine("copy", ctx, T::one(), a.operand, T::zero(), b.operand)
}

/// Computes `b = alpha a + beta b`, on the stored elements of `b`. Collective.
///
/// The layouts may differ in every way, and `a` may be on another grid of the same ranks. Hermitian
/// or symmetric operands may store different triangles. An operand whose factor is zero is not read.
///
/// # Errors
/// `Shape` if the shapes differ. `Argument` if triangular operands differ in triangle or diagonal, or if a
/// Hermitian one has a factor that is not real. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (4, 4), |_, _| 1.0)?;
/// let mut b = Matrix::from_fn(&grid, (4, 4), |_, _| 5.0)?;
/// add(&ctx, 2.0, a.view(), -1.0, b.view_mut())?;
/// assert_eq!(gather_all(&ctx, b.view())?[(3, 0)], -3.0);
/// # Ok::<(), Error>(())
/// ```
pub fn add<T: Scalar, S: Structure>(
    ctx: &Context,
    alpha: T,
    a: View<'_, T, S>,
    beta: T,
    b: ViewMut<'_, T, S>,
) -> Result<()> {
    combine("add", ctx, alpha, a.operand, beta, b.operand)
}

/// Multiplies the stored elements of `a` by `alpha`. If `alpha` is zero, they become zero even if they were NaN.
/// Collective.
///
/// # Errors
/// `Argument` if `a` is Hermitian and `alpha` is not real. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |_, _| 1.0)?;
/// scale(&ctx, 3.0, a.view_mut().triangular(Uplo::Lower, Diag::NonUnit))?;
/// assert_eq!(gather_all(&ctx, a.view())?, ndarray::array![[3.0, 1.0], [3.0, 3.0]]);
/// # Ok::<(), Error>(())
/// ```
pub fn scale<T: Scalar, S: Structure>(ctx: &Context, alpha: T, a: ViewMut<'_, T, S>) -> Result<()> {
    combine("scale", ctx, T::zero(), a.operand, alpha, a.operand)
}

/// Returns a copy of `a` with `layout`, on the context's grid. `a` may be on another grid of the same ranks.
/// Collective.
///
/// # Errors
/// As for [`Matrix::zeros`] and [`add`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (90, 90), |i, j| (i * j) as f32)?;
/// let b = redistribute(&ctx, a.view(), Layout::new(90, 90).blocks(10, 30))?;
/// assert_eq!(b.tiles(), (9, 3));
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn redistribute<T: Scalar>(ctx: &Context, a: View<'_, T>, layout: Layout) -> Result<Matrix<'static, T>> {
    let mut b = Matrix::zeros(ctx.grid(), layout)?;
    combine("redistribute", ctx, T::one(), a.operand, T::zero(), b.view_mut().operand)?;
    Ok(b)
}

impl<T: Scalar> Matrix<'_, T> {
    /// Returns a copy that owns its elements and has the same layout. The copy is made on the context's target, host or
    /// GPU. Collective.
    ///
    /// # Errors
    /// As for [`redistribute`].
    pub fn try_clone(&self, ctx: &Context) -> Result<Matrix<'static, T>> {
        redistribute(ctx, self.view(), self.layout())
    }
}

/// Computes `b = alpha a + beta b` for the routine `name`, and falls back to the host if device memory is short.
#[compiled_once]
fn combine<T: Scalar>(
    name: &'static str,
    ctx: &Context,
    alpha: T,
    a: Operand<'_, T>,
    beta: T,
    b: Operand<'_, T>,
) -> Result<()> {
    Fallback::Host.run_with_retries(ctx, &[a, b], &|ctx| combine_on(name, ctx, [alpha, beta], [a, b]))
}

fn combine_on<T: Scalar>(
    name: &'static str,
    ctx: &Context,
    [alpha, beta]: [T; 2],
    [a, b]: [Operand<'_, T>; 2],
) -> Result<()> {
    let all = ctx.comm(Span::All);
    let same_grid = a.grid().is(ctx.grid());
    let arguments = Arguments::of(name)
        .with("a factor", [alpha, beta].map(fingerprint))
        .with("the source", (a.signature(), same_grid))
        .with("the destination", b.signature());
    let hermitian = matches!(b.kind, Kind::Hermitian(_));
    let a = if b.kind.is_mirrored() && a.kind != b.kind { a.mirror() } else { a };

    let check = || {
        ensure!(a.shape() == b.shape(), Shape, "the source is {:?}, but the destination is {:?}", a.shape(), b.shape());
        ensure!(a.kind == b.kind, Argument, "the source is {:?}, but the destination is {:?}", a.kind, b.kind);
        let real_factors = alpha.parts().1 == 0.0 && beta.parts().1 == 0.0;
        ensure!(real_factors || !hermitian, Argument, "the factor of a Hermitian matrix must be real");
        ensure!(
            all.has_ranks_of(communicator(a.grid(), Span::All)),
            Grid,
            "the source's grid has other ranks than the context's"
        );
        Ok((a.locate_anywhere(ctx, "the source")?, b.locate(ctx, "the destination")?))
    };
    ctx.routine(
        &arguments,
        Loan::default(),
        check,
        |_, _| (),
        |(from, to), ()| {
            b.acquire(ctx, if beta.is_zero() { Access::Overwrite } else { Access::Update });
            if alpha.is_zero() {
                to.scale(ctx, b.kind.band(), beta);
                return Ok(());
            }
            a.acquire(ctx, Access::Read);
            let places = (!same_grid).then(|| {
                let here = a.place();
                let positions = all.collect(&[here.row, here.col]);
                positions.chunks(2).map(|at| Place { row: at[0], col: at[1], ..here }).collect::<Vec<_>>()
            });
            from.to(to).scaled(alpha, beta).only(b.kind.band()).across_grids(places.as_deref()).run(ctx);
            Ok(())
        },
    )
}
