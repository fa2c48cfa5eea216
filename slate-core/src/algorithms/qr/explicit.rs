//! The explicit Q of a QR factorization.

use slate_macros::compiled_once;

use super::{Unmqr, shared_reflectors};
use crate::algorithms::frame::{Frame, Use};
use crate::comm::Arguments;
use crate::context::Context;
use crate::device::Accuracy;
use crate::error::{Result, ensure};
use crate::matrix::{Access, View, ViewMut};
use crate::scalar::Scalar;

/// Sets `q` to the first columns of Q, the product of the first `taus.len()` reflectors that [`geqrf`](super::geqrf)
/// left in `qr`. `q` has as many rows as `qr`, and from `taus.len()` to that many columns. Collective.
///
/// # Errors
/// `Shape`, `Grid`, `Inconsistent` and `OutOfMemory`. `q` is then untouched.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (9, 4), |i, j| ((i + 1) as f64).powi(j as i32))?;
/// let mut q = Matrix::zeros_like(&a)?;
/// let taus = geqrf(&ctx, a.view_mut())?;
/// ungqr(&ctx, a.view(), &taus, q.view_mut())?;
/// assert!((norm(&ctx, Norm::Frobenius, q.view())? - 2.0f64).abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn ungqr<T: Scalar>(ctx: &Context, qr: View<'_, T>, taus: &[T], q: ViewMut<'_, T>) -> Result<()> {
    let (m, n) = qr.shape();
    let (rows, cols) = q.shape();
    let count = taus.len();
    let uses = [Use::new("the reflectors", qr.operand, Access::Read), Use::new("Q", q.operand, Access::Overwrite)];
    Frame::new(Arguments::of("ungqr").with("the number of taus", count), uses)
        .requiring(|| {
            ensure!(count <= m.min(n), Shape, "{m} x {n} cannot hold {count} reflectors");
            let fits = rows == m && (count..=m).contains(&cols);
            ensure!(fits, Shape, "Q is {rows} x {cols}, but needs {m} rows, and from {count} to {m} columns");
            Ok(())
        })
        .run(
            ctx,
            |[_, q], arena| {
                (arena.staged(1, count), Unmqr::reserve(arena, q.stored.rows, q.stored.cols, Accuracy::Componentwise))
            },
            |ctx, [qr, q], (staged, unmqr)| {
                q.stored.set_identity(ctx);
                unmqr.run_on_diagonal(ctx, shared_reflectors(ctx, qr.stored, taus, staged), q.stored);
                Ok(())
            },
        )
}
