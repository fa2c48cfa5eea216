//! The polar decomposition, from the singular value decomposition `A = W Σ Vᴴ`.

use slate_macros::compiled_once;

use super::{from_eigenpairs, intermediate};
use crate::algorithms::frame::{Frame, Use};
use crate::algorithms::{Side, gemm, gesvd};
use crate::comm::Arguments;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::matrix::ViewMut;
use crate::scalar::{Scalar, real};

/// Overwrites `a` with the factor U of its polar decomposition. U has orthonormal columns, or orthonormal rows if A is
/// wide, whatever the rank of A. Collective.
///
/// If `p` is given, it receives the positive semidefinite factor. That is the P of `A = U P` for [`Side::Right`], and
/// of `A = P U` for [`Side::Left`].
///
/// # Errors
/// The errors of [`gesvd`].
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 2), |i, j| [[0.0f64, -3.0], [2.0, 0.0]][i][j])?;
/// let mut p = Matrix::zeros_like(&a)?;
/// polar(&ctx, Side::Right, a.view_mut(), Some(p.view_mut()))?;
/// assert!((element(&ctx, a.view(), 0, 1)? + 1.0).abs() < 1e-14 && (trace(&ctx, p.view())? - 5.0).abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn polar<T: Scalar>(ctx: &Context, side: Side, a: ViewMut<'_, T>, p: Option<ViewMut<'_, T>>) -> Result<()> {
    let mut a = a;
    let (m, n) = a.shape();
    let order = if side == Side::Right { n } else { m };
    let uses = (Use::late("A", a.operand), Use::late("P", p.as_ref().map(|p| p.operand)));
    let frame = Frame::new(Arguments::of("polar").with("the side", side), uses).requiring(|| {
        let fits = p.as_ref().is_none_or(|p| p.shape() == (order, order));
        ensure!(fits, Shape, "A is {m} x {n}, so P must be {order} x {order} on this side");
        Ok(())
    });
    frame.check(ctx)?;
    let mut w = intermediate(ctx, m, m.min(n))?;
    let mut vh = intermediate(ctx, m.min(n), n)?;
    let values = gesvd(ctx, a.view_mut(), Some(w.view_mut()), Some(vh.view_mut()))?;
    gemm(ctx, T::one(), w.view(), vh.view(), T::zero(), a)?;
    let Some(p) = p else { return Ok(()) };
    let vectors = if side == Side::Right { vh.view().adjoint() } else { w.view() };
    from_eigenpairs(ctx, vectors, &Vec::from_iter(values.into_iter().map(|value| real::<T>(value.into()))), p)
}
