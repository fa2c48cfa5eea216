//! Transfers between distributed matrices and the caller's `ndarray`s. All of them run on the host.

use ndarray::{Array2, ArrayView2, CowArray, Ix2, ShapeBuilder};
use slate_macros::compiled_once;

use crate::comm::Arguments;
use crate::context::{Context, Loan};
use crate::dist::Dist;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::layout::{Axis, Span};
use crate::matrix::{Access, Matrix, View, ViewMut};
use crate::scalar::Scalar;

/// The ranks that a tile is broadcast to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scope {
    /// The ranks in the process row of the tile's owner.
    Row,
    /// The ranks in the process column of the tile's owner.
    Column,
    /// All ranks.
    Grid,
}

/// Sets `a` to the array that rank `root` passes. The other ranks' `array` is ignored. Collective.
///
/// # Errors
/// `Argument` if there is no rank `root`, or it passes no array. `Shape` if the shapes differ. `Grid`,
/// `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let array = (grid.rank() == 0).then(|| ndarray::array![[1.0, 2.0], [3.0, 4.0]]);
/// let mut a = Matrix::zeros(&grid, (2, 2))?;
/// scatter(&ctx, array.as_ref().map(|array| array.view()), 0, a.view_mut())?;
/// assert_eq!(gather(&ctx, a.view(), 0)?, array);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn scatter<T: Scalar>(
    ctx: &Context,
    array: Option<ArrayView2<'_, T>>,
    root: usize,
    a: ViewMut<'_, T>,
) -> Result<()> {
    let ctx = &ctx.only_on_host();
    let a = a.operand;
    let check = || {
        let owner = ctx.grid().place_of(root)?.index(Span::All);
        let source = match array.filter(|_| ctx.grid().rank() == root) {
            Some(array) => {
                ensure!(array.dim() == a.shape(), Shape, "the array is {:?}, but A is {:?}", array.dim(), a.shape());
                contiguous(array)?
            }
            None => {
                ensure!(ctx.grid().rank() != root, Argument, "the root passed no array");
                allocate((0, a.shape().1))?.into()
            }
        };
        Ok((source, owner, a.locate(ctx, "A")?))
    };
    let arguments = Arguments::of("scatter").with("the root", root).with("A", a.signature());
    ctx.routine(
        &arguments,
        Loan::default(),
        check,
        |_, _| (),
        |(source, owner, to), ()| {
            a.acquire(ctx, Access::Overwrite);
            to.set_from_array(ctx, source.view(), owner);
            Ok(())
        },
    )
}

/// Gathers `a` into an array on rank `root`. The other ranks get `None`. Collective. [`scatter`] has an example.
///
/// # Errors
/// `Argument` if there is no rank `root`. `Grid`, `Inconsistent` and `OutOfMemory`.
#[compiled_once]
pub fn gather<T: Scalar>(ctx: &Context, a: View<'_, T>, root: usize) -> Result<Option<Array2<T>>> {
    let array = collect(ctx, Arguments::of("gather").with("the root", root), Ok(a), |from| {
        let owner = ctx.grid().place_of(root)?.index(Span::All);
        Ok((ctx.place().single(from.rows.len, owner), Axis::whole(from.cols.len)))
    })?;
    Ok((ctx.grid().rank() == root).then_some(array))
}

/// Gathers `a` into an array on every rank. Collective.
///
/// # Errors
/// `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, (500, 500), |i, j| (i + j) as f64)?;
/// assert_eq!(gather_all(&ctx, a.view().slice(7..8, 1..3)?)?, ndarray::array![[8.0, 9.0]]);
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn gather_all<T: Scalar>(ctx: &Context, a: View<'_, T>) -> Result<Array2<T>> {
    collect(ctx, Arguments::of("gather_all"), Ok(a), |from| {
        Ok((Axis::whole(from.rows.len), Axis::whole(from.cols.len)))
    })
}

/// Returns a copy of tile (`i`, `j`) on the ranks in `scope`, and `None` on the others. Collective over the whole grid.
///
/// # Errors
/// `Shape` if there is no such tile. `Grid`, `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let a = Matrix::from_fn(&grid, Layout::new(4, 4).blocks(1, 2), |i, j| (10 * i + j) as f64)?;
/// assert_eq!(broadcast_tile(&ctx, &a, 3, 1, Scope::Grid)?, Some(ndarray::array![[32.0, 33.0]]));
/// # Ok::<(), Error>(())
/// ```
#[compiled_once]
pub fn broadcast_tile<T: Scalar>(
    ctx: &Context,
    a: &Matrix<'_, T>,
    i: usize,
    j: usize,
    scope: Scope,
) -> Result<Option<Array2<T>>> {
    let tile = a.tile_ranges(i, j).and_then(|(rows, cols)| a.view().slice(rows, cols));
    let arguments = Arguments::of("broadcast_tile").with("the tile", (i, j)).with("the scope", scope);
    let array = collect(ctx, arguments, tile, |from| {
        let axis = |axis: Axis, kept: bool| if kept { axis } else { Axis::whole(axis.len) };
        Ok((axis(from.rows, scope == Scope::Row), axis(from.cols, scope == Scope::Column)))
    })?;
    Ok((!array.is_empty()).then_some(array))
}

/// Redistributes `a` to the row and column axes that `axes` returns, and returns this rank's part as an array.
fn collect<T: Scalar>(
    ctx: &Context,
    arguments: Arguments,
    a: Result<View<'_, T>>,
    axes: impl Fn(Dist<T>) -> Result<(Axis, Axis)>,
) -> Result<Array2<T>> {
    let ctx = &ctx.only_on_host();
    let a = a.map(|a| a.operand);
    let arguments = arguments.with("A", a.as_ref().ok().map(|a| a.signature()));
    let check = || {
        let a = a.clone()?;
        let from = a.locate(ctx, "A")?;
        let (rows, cols) = axes(from)?;
        Ok((a, from, rows, cols, allocate((rows.local_len(), cols.local_len()))?))
    };
    ctx.routine(
        &arguments,
        Loan::default(),
        check,
        |_, _| (),
        |(a, from, rows, cols, mut array), ()| {
            a.acquire(ctx, Access::Read);
            from.copy_to_array(ctx, rows, cols, &mut array);
            Ok(array)
        },
    )
}

/// Allocates a column-major array of zeros, or fails with `OutOfMemory`.
fn allocate<T: Scalar>((rows, cols): (usize, usize)) -> Result<Array2<T>> {
    let len = rows.saturating_mul(cols);
    let mut elements = Vec::new();
    let failure = |_| error(ErrorKind::OutOfMemory, format!("cannot allocate an array of {rows} x {cols}"));
    elements.try_reserve_exact(len).map_err(failure)?;
    elements.resize(len, T::zero());
    Ok(Array2::from_shape_vec((rows, cols).f(), elements).expect("the length fits the shape"))
}

/// Returns `array` itself if it is contiguous in row-major or column-major order, and otherwise a contiguous copy.
fn contiguous<T: Scalar>(array: ArrayView2<'_, T>) -> Result<CowArray<'_, T, Ix2>> {
    if array.is_standard_layout() || array.t().is_standard_layout() {
        return Ok(array.into());
    }
    let mut copy = allocate(array.dim())?;
    copy.assign(&array);
    Ok(copy.into())
}
