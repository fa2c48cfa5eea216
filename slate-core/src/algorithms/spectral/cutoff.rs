//! The generalized eigenproblem for a B that is singular to working precision, by canonical orthogonalization (Löwdin,
//! Adv. Quantum Chem. 5, 1970).
//!
//! ```text
//!   B = U S Uᴴ        X = U S^(-1/2), with only the eigenvalues above the cutoff
//!   Xᴴ A X = W Λ Wᴴ   Z = X W
//! ```

use slate_macros::compiled_once;

use super::intermediate;
use crate::algorithms::frame::{Frame, Use};
use crate::algorithms::{Norm, Side, Spectrum, gemm, heev, hemm, norm, scale_columns};
use crate::comm::Arguments;
use crate::context::Context;
use crate::error::{Result, ensure, require_finite};
use crate::layout::Uplo;
use crate::matrix::{Hermitian, View, ViewMut};
use crate::scalar::{Scalar, real};

/// Solves `A x = λ B x` without the directions in which B's eigenvalue is at most `cutoff`. This suits the overlap
/// matrix of a nearly dependent basis, which [`hegv`](crate::algorithms::hegv) refuses. Collective.
///
/// The remaining problem has one eigenpair for each eigenvalue of B above the cutoff. The call returns those that
/// `which` selects, in ascending order. A range of indices ends with the last remaining pair at the latest, so there
/// may be fewer values than were asked for. If `z` is given, its first columns receive as many vectors as fit, with
/// `Zᴴ B Z = I`. Its other columns stay as they are.
///
/// `a` is only read, and the stored triangle of `b` is overwritten. The cutoff is not relative to B's norm. It should
/// be well above the rounding errors of B, since errors in A grow by up to its reciprocal. The workspace is three
/// matrices.
///
/// # Errors
/// The errors of [`heev`], and `Argument` unless the cutoff is positive.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// // All three basis functions are the same.
/// let h = Matrix::from_fn(&grid, (3, 3), |_, _| -2.0f64)?;
/// let mut s = Matrix::from_fn(&grid, (3, 3), |_, _| 1.0)?;
/// let (h, s) = (h.view().hermitian(Uplo::Lower), s.view_mut().hermitian(Uplo::Lower));
/// let values = hegv_with_cutoff(&ctx, h, s, 1e-10, .., None)?;
/// assert!(values.len() == 1 && (values[0] + 2.0).abs() < 1e-14);
/// # Ok::<(), Error>(())
/// ```
pub fn hegv_with_cutoff<T: Scalar>(
    ctx: &Context,
    a: View<'_, T, Hermitian>,
    b: ViewMut<'_, T, Hermitian>,
    cutoff: f64,
    which: impl Into<Spectrum>,
    z: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    solve(ctx, a, b, cutoff, which.into(), z)
}

#[compiled_once]
fn solve<T: Scalar>(
    ctx: &Context,
    a: View<'_, T, Hermitian>,
    b: ViewMut<'_, T, Hermitian>,
    cutoff: f64,
    which: Spectrum,
    z: Option<ViewMut<'_, T>>,
) -> Result<Vec<T::Real>> {
    const ROUTINE: &str = "hegv_with_cutoff";
    let (n, _) = a.shape();
    let arguments = Arguments::of(ROUTINE).with("the cutoff", cutoff.to_bits()).with("the range", &which);
    let uses = ([Use::late("A", a.operand), Use::late("B", b.operand)], Use::late("Z", z.as_ref().map(|z| z.operand)));
    let frame = Frame::new(arguments, uses).requiring(|| {
        ensure!(
            [a.shape(), b.shape()] == [(n, n); 2],
            Shape,
            "A is {:?} and B is {:?}, but both must be square and of one order",
            a.shape(),
            b.shape()
        );
        ensure!(z.as_ref().is_none_or(|z| z.shape().0 == n), Shape, "Z must have {n} rows");
        ensure!(cutoff > 0.0 && cutoff.is_finite(), Argument, "the cutoff is {cutoff}, but must be positive");
        which.check(n)
    });
    frame.check(ctx)?;
    require_finite(ROUTINE, 'A', norm(ctx, Norm::Max, a)?.into())?;
    require_finite(ROUTINE, 'B', norm(ctx, Norm::Max, b.view())?.into())?;

    let mut u = intermediate(ctx, n, n)?;
    let overlaps = heev(ctx, b, .., Some(u.view_mut()))?;
    let dropped = overlaps.partition_point(|&value| value.into() <= cutoff);
    let rank = n - dropped;
    let factors = Vec::from_iter(overlaps[dropped..].iter().map(|&value| real::<T>(value.into().sqrt().recip())));
    scale_columns(ctx, &factors, u.view_mut().slice(.., dropped..)?)?;
    let x = u.view().slice(.., dropped..)?;

    // The longest columns of X come first, and the eigensolver is accurate for a matrix that is graded in that way.
    let mut product = intermediate(ctx, n, rank)?;
    let mut reduced = intermediate(ctx, rank, rank)?;
    hemm(ctx, Side::Left, T::one(), a, x, T::zero(), product.view_mut())?;
    gemm(ctx, T::one(), x.adjoint(), product.view(), T::zero(), reduced.view_mut())?;

    let (which, most) = match which {
        Spectrum::Indices(range) => {
            let range = range.start.min(rank)..range.end.min(rank);
            (Spectrum::Indices(range.clone()), range.len())
        }
        other => (other, rank),
    };
    let w = z.is_some().then(|| product.view_mut().slice(..rank, ..most)).transpose()?;
    let values = heev(ctx, reduced.view_mut().hermitian(Uplo::Lower), which, w)?;
    if let Some(z) = z {
        let filled = ..values.len().min(z.shape().1);
        gemm(ctx, T::one(), x, product.view().slice(..rank, filled)?, T::zero(), z.slice(.., filled)?)?;
    }
    Ok(values)
}
