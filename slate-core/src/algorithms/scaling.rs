//! In-place elementwise updates: row and column scaling, the Hadamard product, and filling the unstored triangle.

use slate_macros::compiled_once;

use super::frame::{Frame, Use};
use super::norm::NormWorkspace;
use crate::comm::Arguments;
use crate::context::Context;
use crate::device::Op;
use crate::dist::PanelPass;
use crate::error::{Result, ensure};
use crate::matrix::{Access, Kind, Operand, Structure, View, ViewMut};
use crate::scalar::{Scalar, equilibrating_factor, real};

/// Multiplies column j of `a` by `factors[j]`. Every rank passes all the factors, which may be real for a complex `a`.
/// Collective.
///
/// # Errors
/// `Shape` unless there is a factor for each column. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (3, 2), |_, _| Complex::new(1.0, -1.0))?;
/// scale_columns(&ctx, &[2.0, 3.0], a.view_mut())?;
/// assert_eq!(element(&ctx, a.view(), 0, 1)?, Complex::new(3.0, -3.0));
/// # Ok::<(), Error>(())
/// ```
pub fn scale_columns<T: Scalar>(ctx: &Context, factors: &[impl Copy + Into<T>], a: ViewMut<'_, T>) -> Result<()> {
    scale_each("scale_columns", ctx, &Vec::from_iter(factors.iter().map(|&factor| factor.into())), a.operand)
}

/// Multiplies row i of `a` by `factors[i]`. This is the same as [`scale_columns`] on the transpose. Collective.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (2, 3), |_, _| 1.0f64)?;
/// scale_rows(&ctx, &[2.0, 3.0], a.view_mut())?;
/// assert_eq!(row_sums(&ctx, a.view())?, [6.0, 9.0]);
/// # Ok::<(), Error>(())
/// ```
pub fn scale_rows<T: Scalar>(ctx: &Context, factors: &[impl Copy + Into<T>], a: ViewMut<'_, T>) -> Result<()> {
    scale_each("scale_rows", ctx, &Vec::from_iter(factors.iter().map(|&factor| factor.into())), a.operand.transpose())
}

/// Multiplies each column of `a` by the power of two that brings its largest element near 1, and returns those factors.
/// Collective.
///
/// # Errors
/// `Grid`, `Inconsistent` and `OutOfMemory`.
#[compiled_once]
pub fn equilibrate_columns<T: Scalar>(ctx: &Context, a: ViewMut<'_, T>) -> Result<Vec<T>> {
    let sizes = Frame::new(Arguments::of("equilibrate"), Use::new("A", a.operand, Access::Read)).run(
        ctx,
        |a, arena| NormWorkspace::reserve(arena, a.stored, a.kind),
        |ctx, _, norms| Ok(norms.largest_in_all_columns(ctx)),
    )?;
    let factors = Vec::from_iter(sizes.into_iter().map(|size| real(equilibrating_factor::<T>(size))));
    scale_each("equilibrate", ctx, &factors, a.operand).map(|()| factors)
}

#[compiled_once]
fn scale_each<T: Scalar>(name: &'static str, ctx: &Context, factors: &[T], a: Operand<'_, T>) -> Result<()> {
    let frame = Frame::new(Arguments::of(name), Use::new("A", a, Access::Update)).requiring(|| {
        ensure!(
            factors.len() == a.shape().1,
            Shape,
            "there are {} factors, but A needs {}",
            factors.len(),
            a.shape().1
        );
        Ok(())
    });
    frame.run(
        ctx,
        |a, arena| arena.staged(a.stored.local.cols(), 1),
        |ctx, a, own| {
            let local = a.stored.local;
            let as_stored = |factor: T| if local.is_conjugated() { factor.conjugate() } else { factor };
            if !local.is_empty() {
                ctx.write(own, |own| {
                    own.iter_mut().zip(a.stored.cols.owned()).for_each(|(x, j)| *x = as_stored(factors[j]))
                });
                ctx.submit(Op::ScaleColumns {
                    a: if local.is_conjugated() { local.conj() } else { local },
                    factors: own.device,
                });
            }
            Ok(())
        },
    )
}

/// Multiplies each element of `b` by the corresponding element of `a`. The layouts may differ, and `a` may be
/// Hermitian, symmetric or triangular. Collective.
///
/// # Errors
/// `Shape` if the shapes differ. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (2, 2), |i, j| (i + 2 * j) as f64)?;
/// let mut b = a.try_clone(&ctx)?;
/// hadamard(&ctx, a.view(), b.view_mut())?;
/// assert_eq!(element(&ctx, b.view(), 1, 1)?, 9.0);
/// # Ok::<(), Error>(())
/// ```
pub fn hadamard<T: Scalar, S: Structure>(ctx: &Context, a: View<'_, T, S>, b: ViewMut<'_, T>) -> Result<()> {
    multiply_elements(ctx, a.operand, b.operand)
}

#[compiled_once]
fn multiply_elements<T: Scalar>(ctx: &Context, a: Operand<'_, T>, b: Operand<'_, T>) -> Result<()> {
    let uses = [Use::new("A", a.oriented_like(b), Access::Read), Use::new("B", b.oriented_like(b), Access::Update)];
    let frame = Frame::new(Arguments::of("hadamard"), uses).requiring(|| {
        ensure!(a.shape() == b.shape(), Shape, "A is {:?}, but B is {:?}", a.shape(), b.shape());
        Ok(())
    });
    frame.run(
        ctx,
        |[_, b], arena| PanelPass::reserve(arena, b.stored),
        |ctx, [a, b], pass| {
            for cols in pass.steps() {
                ctx.scale_elements(b.stored.col_range(cols.clone()).local, pass.load(ctx, a, cols).local);
            }
            Ok(())
        },
    )
}

/// Writes the implicit elements of `a` into its storage. For a Hermitian or symmetric matrix, these are the mirror
/// image of the stored triangle. For a triangular matrix, they are the zeros and any unit diagonal. Collective.
///
/// # Errors
/// `Shape` if `a` is Hermitian or symmetric, but not square. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let mut a = Matrix::from_fn(&grid, (3, 3), |i, j| Complex::new(i as f64, j as f64))?;
/// fill_other_triangle(&ctx, a.view_mut().hermitian(Uplo::Lower))?;
/// assert_eq!(element(&ctx, a.view(), 1, 2)?, Complex::new(2.0, -1.0));
/// # Ok::<(), Error>(())
/// ```
pub fn fill_other_triangle<T: Scalar, S: Structure>(ctx: &Context, a: ViewMut<'_, T, S>) -> Result<()> {
    store_whole(ctx, a.operand.oriented_like(a.operand))
}

#[compiled_once]
fn store_whole<T: Scalar>(ctx: &Context, a: Operand<'_, T>) -> Result<()> {
    let uses = [Use::new("A", a, Access::Read), Use::new("A", a.seen_as(Kind::General), Access::Update)];
    Frame::new(Arguments::of("fill_other_triangle"), uses).run(
        ctx,
        |[a, _], arena| PanelPass::reserve(arena, a.stored),
        |ctx, [a, _], pass| {
            for cols in pass.steps() {
                pass.load(ctx, a, cols.clone()).copy_to(ctx, a.stored.col_range(cols));
            }
            Ok(())
        },
    )
}
