//! Matrices that borrow the program's own arrays, on the host or on a GPU.

use std::marker::PhantomData;
use std::ops::Deref;

use super::storage::Storage;
use super::{Layout, Matrix, agreed, host_array};
use crate::comm::{self, Grid};
use crate::context::Context;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::{Block, HostBlock};
use crate::scalar::Scalar;

/// A [`Matrix`] that cannot be written, from [`Matrix::from_scalapack_ref`].
#[derive(Debug)]
pub struct ReadOnly<'a, T: Scalar>(Matrix<'a, T>);

impl<'a, T: Scalar> Deref for ReadOnly<'a, T> {
    type Target = Matrix<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a, T: Scalar> Matrix<'a, T> {
    /// Wraps this rank's part of a ScaLAPACK matrix, with no copy. `lld` is the leading dimension of `local`. Results
    /// that are on a GPU are copied back to `local` when the matrix is dropped. Collective over `grid`.
    ///
    /// # Errors
    /// `Shape` if `lld` or `local` is too short on any rank, and else as for [`Matrix::zeros`].
    ///
    /// # Example
    /// ```
    /// use slate::{Grid, Layout, Matrix};
    /// let (grid, layout) = (Grid::world()?, Layout::new(6, 6).blocks(2, 2));
    /// let (rows, cols) = layout.local_shape(&grid)?;
    /// let mut local = vec![0.0f32; rows * cols];
    /// Matrix::from_scalapack(&grid, layout, &mut local, rows)?.view_mut().fill_with(|_, _| 1.0);
    /// assert!(local.iter().all(|&x| x == 1.0));
    /// # Ok::<(), slate::Error>(())
    /// ```
    pub fn from_scalapack(grid: &Grid, layout: Layout, local: &'a mut [T], lld: usize) -> Result<Self> {
        // SAFETY: the array is borrowed for as long as the matrix lives.
        agreed("Matrix::from_scalapack", grid, layout, unsafe { wrap_whole(grid, layout, local, lld) })
    }

    /// Wraps a read-only array. The arguments and the errors are those of [`Matrix::from_scalapack`].
    ///
    /// # Example
    /// ```
    /// # use slate::*;
    /// # let grid = Grid::world()?;
    /// # let ctx = Context::new(&grid)?;
    /// let (rows, cols) = Layout::new(6, 6).local_shape(&grid)?;
    /// let local = vec![1.0; rows * cols];
    /// let a = Matrix::from_scalapack_ref(&grid, Layout::new(6, 6), &local, rows)?;
    /// assert_eq!(trace(&ctx, a.view())?, 6.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_scalapack_ref(grid: &Grid, layout: Layout, local: &'a [T], lld: usize) -> Result<ReadOnly<'a, T>> {
        // SAFETY: the array is borrowed for as long as the matrix lives, and only a `ViewMut` leads to a write.
        let made = unsafe { wrap_whole(grid, layout, std::ptr::from_ref(local).cast_mut(), lld) };
        agreed("Matrix::from_scalapack_ref", grid, layout, made).map(ReadOnly)
    }

    /// Wraps this rank's part of a matrix that is in the memory of the context's GPU, with no copy. Collective.
    ///
    /// The call waits for all work that the program has queued on that GPU. Routines on that GPU work in the array
    /// itself. The array is sure to hold every change once the matrix is dropped.
    ///
    /// # Errors
    /// `Argument` if the context has no GPU, if `local` is not in that GPU's memory, or if the address is not a
    /// multiple of the element size. Other errors are as for [`Matrix::from_scalapack`].
    ///
    /// # Safety
    /// `local` must be this rank's array for `layout`, with leading dimension `lld`. Nothing else may use it while the
    /// matrix lives.
    pub unsafe fn from_device(ctx: &Context, layout: Layout, local: *mut T, lld: usize) -> Result<Self> {
        let local = std::ptr::slice_from_raw_parts_mut(local, usize::MAX);
        // SAFETY: passed on to the caller.
        let made =
            unsafe { wrap_whole(ctx.grid(), layout, local, lld).and_then(|matrix| into_device_resident(ctx, matrix)) };
        agreed("Matrix::from_device", ctx.grid(), layout, made)
    }
}

/// Checks the leading dimension and the length of `local`, and wraps the whole matrix. Not collective.
///
/// # Safety
/// As for [`wrap`], if the array is long enough.
unsafe fn wrap_whole<'a, T: Scalar>(grid: &Grid, layout: Layout, local: *mut [T], lld: usize) -> Result<Matrix<'a, T>> {
    let (rows, cols) = layout.local_shape(grid)?;
    let needed = if rows == 0 || cols == 0 { 0 } else { lld.saturating_mul(cols - 1).saturating_add(rows) };
    ensure!(lld >= rows || cols == 0, Shape, "lld is {lld}, but there are {rows} local rows");
    ensure!(local.len() >= needed, Shape, "the local array has {} elements, but needs {needed}", local.len());
    // SAFETY: passed on to the caller.
    unsafe { wrap(grid, layout, 0..layout.shape().0, 0..layout.shape().1, local.cast(), lld) }
}

/// Wraps a submatrix of a ScaLAPACK matrix as a matrix of its own. Not collective.
///
/// # Safety
/// `local` must be this rank's array for `layout`, with leading dimension `lld`. While the matrix lives, nothing else
/// may write the submatrix's elements. If the matrix is written, nothing else may read them either.
pub unsafe fn wrap<'a, T: Scalar>(
    grid: &Grid,
    layout: Layout,
    rows: std::ops::Range<usize>,
    cols: std::ops::Range<usize>,
    local: *mut T,
    lld: usize,
) -> Result<Matrix<'a, T>> {
    let (all_rows, all_cols) = layout.axes(comm::place(grid))?;
    // SAFETY: passed on to the caller.
    let local =
        unsafe { HostBlock::from_raw(local, all_rows.local_len(), all_cols.local_len(), lld) }.for_host_target();
    let part = Dist { rows: all_rows, cols: all_cols, local }.sub(rows, cols);
    Ok(Matrix { storage: Storage::new(grid, part, None), borrow: PhantomData })
}

/// Converts `wrapped` into a matrix whose array is on the context's GPU. A host array is allocated too, but is touched
/// only if the host needs a tile. Not collective.
///
/// # Safety
/// `wrapped` comes straight from [`wrap`], which has been given the array's address on the GPU.
///
/// # Errors
/// As for [`Matrix::from_device`].
pub unsafe fn into_device_resident<'a, T: Scalar>(ctx: &Context, wrapped: Matrix<'a, T>) -> Result<Matrix<'a, T>> {
    let Dist { rows, cols, local } = wrapped.storage.host;
    ensure!(!ctx.device.is_host(), Argument, "the array is on a GPU, but the context's target is the host");
    ensure!(
        local.is_empty() || ctx.device.adopts(local.ptr().cast()),
        Argument,
        "the array is not in the memory of this rank's GPU"
    );
    // A GPU loads both parts of a complex number at once.
    let alignment = size_of::<T>();
    let is_aligned = local.is_empty() || local.ptr().addr().is_multiple_of(alignment);
    ensure!(is_aligned, Argument, "the array is on a GPU, so its address must be a multiple of {alignment} bytes");
    // SAFETY: the caller keeps the array, which the GPU has just confirmed to be its own.
    let local = unsafe { Block::from_gpu_address(local.ptr(), local.rows(), local.cols(), local.ld()) };
    let (host, memory) = host_array(rows, cols)?;
    let storage = Storage::new(wrapped.grid(), host, Some(memory)).with_device_array(&ctx.device, local);
    Ok(Matrix { storage, borrow: PhantomData })
}
