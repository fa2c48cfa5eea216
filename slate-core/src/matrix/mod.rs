//! The matrices that users hold, and their views.

mod ferry;
mod layout;
mod operand;
mod storage;
#[cfg(test)]
mod tests;
mod tiles;
mod view;

pub(crate) use crate::device::Access;
pub(crate) use crate::layout::Kind;
pub use crate::layout::{Diag, General, Hermitian, Structure, Symmetric, Trans, Triangular, Uplo};
pub use layout::Layout;
pub(crate) use operand::Operand;
pub use storage::Residency;
pub use view::{View, ViewMut};

use std::marker::PhantomData;
use std::rc::Rc;

use crate::comm::{self, Arguments, Grid};
use crate::device::{Allocation, Memory};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::host::Host;
use crate::layout::{Block, Span};
use crate::scalar::Scalar;
use storage::Storage;

/// A matrix that is dealt out to the ranks of a grid, tile by tile, in the 2-D block-cyclic way.
///
/// A rank keeps its tiles in one column-major array, as ScaLAPACK does. The matrix owns that array, or
/// borrows it for `'a`. Routines take [`View`]s and [`ViewMut`]s of it.
///
/// # Example
/// ```
/// use slate::{Grid, Layout, Matrix};
/// let grid = Grid::world()?;
/// let a = Matrix::from_fn(&grid, Layout::new(100, 80).blocks(32, 16), |i, j| (i + j) as f64)?;
/// assert_eq!((a.shape(), a.tiles()), ((100, 80), (4, 5)));
/// if let Some(tile) = a.tile(1, 2)? {
///     assert_eq!(tile[(0, 0)], 64.0);
/// }
/// # Ok::<(), slate::Error>(())
/// ```
pub struct Matrix<'a, T: Scalar> {
    storage: Storage<T>,
    borrow: PhantomData<&'a mut [T]>,
}

/// Runs a constructor's local part, and agrees on its outcome.
fn agreed<'a, T: Scalar>(
    routine: &'static str,
    grid: &Grid,
    layout: Layout,
    made: Result<Matrix<'a, T>>,
) -> Result<Matrix<'a, T>> {
    let arguments = Arguments::of(routine).with("the layout", layout).with("the element type", T::PRECISION as u8);
    comm::communicator(grid, Span::All).agree(&arguments, made)
}

impl<T: Scalar> Matrix<'static, T> {
    /// A matrix of zeros. `layout` is a [`Layout`], or just `(rows, cols)`. Collective over `grid`.
    ///
    /// # Errors
    /// `Argument` for a layout that does not suit the grid, `Inconsistent` if it differs between ranks,
    /// and `OutOfMemory`.
    pub fn zeros(grid: &Grid, layout: impl Into<Layout>) -> Result<Self> {
        Self::from_fn(grid, layout, |_, _| T::zero())
    }

    /// The matrix whose element (i, j) is `element(i, j)`. Each rank calls that for its own elements only.
    /// Collective over `grid`.
    ///
    /// # Errors
    /// As for [`Matrix::zeros`].
    pub fn from_fn(grid: &Grid, layout: impl Into<Layout>, element: impl FnMut(usize, usize) -> T) -> Result<Self> {
        let layout = layout.into();
        let made = layout.axes(comm::place(grid)).and_then(|(rows, cols)| {
            let height = rows.local_len();
            let width = cols.local_len();
            let bytes = height.saturating_mul(width).saturating_mul(size_of::<T>());
            let memory = Allocation::new(Rc::new(Host::serial()), Memory::Device, bytes, "a matrix")?;
            // SAFETY: the storage keeps the allocation.
            let local = unsafe { Block::from_raw(memory.ptr(), height, width, height) };
            Ok(Self { storage: Storage::new(grid, Dist { rows, cols, local }, Some(memory)), borrow: PhantomData })
        });
        let mut matrix = agreed("Matrix", grid, layout, made)?;
        comm::guarded("Matrix::from_fn", || matrix.view_mut().fill_with(element));
        Ok(matrix)
    }
}

impl<'a, T: Scalar> Matrix<'a, T> {
    /// Wraps this rank's part of a ScaLAPACK matrix, with no copy. `lld` is the distance between the
    /// columns of `local`. Results that are on a GPU come back to `local` when the matrix is dropped.
    /// Collective over `grid`.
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
        let made = layout.local_shape(grid).and_then(|(rows, cols)| {
            let needed = if rows == 0 || cols == 0 { 0 } else { lld.saturating_mul(cols - 1).saturating_add(rows) };
            ensure!(lld >= rows || cols == 0, Shape, "lld is {lld}, but there are {rows} local rows");
            ensure!(local.len() >= needed, Shape, "the local array has {} elements, but needs {needed}", local.len());
            // SAFETY: the array is long enough, and is borrowed for as long as the matrix lives.
            unsafe { wrap(grid, layout, 0..layout.shape().0, 0..layout.shape().1, local.as_mut_ptr(), lld) }
        });
        agreed("Matrix::from_scalapack", grid, layout, made)
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.view().shape()
    }

    /// The grid that the matrix is on.
    pub fn grid(&self) -> &Grid {
        &self.storage.grid
    }

    /// The whole matrix, for reading.
    pub fn view(&self) -> View<'_, T> {
        View::of(&self.storage)
    }

    /// The whole matrix, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::of(&mut self.storage)
    }
}

/// A borrowed array gets back what is on a device. So the borrow lasts until the matrix is dropped:
///
/// ```compile_fail,E0505
/// # use slate::{Grid, Layout, Matrix};
/// let mut local = vec![0.0; 4];
/// let a = Matrix::from_scalapack(&Grid::world().unwrap(), Layout::new(2, 2), &mut local, 2).unwrap();
/// drop(local);
/// ```
impl<T: Scalar> Drop for Matrix<'_, T> {
    fn drop(&mut self) {
        if self.storage.memory.is_none() {
            self.storage.evict();
        }
    }
}

impl<T: Scalar> std::fmt::Debug for Matrix<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Matrix").field("shape", &self.shape()).field("grid", self.grid()).finish_non_exhaustive()
    }
}

/// Wraps a submatrix of a ScaLAPACK matrix as a matrix of its own. Not collective.
///
/// # Safety
/// `local` is this rank's array for `layout`, with columns `lld` apart. While the matrix lives, nothing
/// else uses the submatrix's elements, or, if it is only read, writes them.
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
    let local = unsafe { Block::from_raw(local, all_rows.local_len(), all_cols.local_len(), lld) };
    let part = Dist { rows: all_rows, cols: all_cols, local }.sub(rows, cols);
    Ok(Matrix { storage: Storage::new(grid, part, None), borrow: PhantomData })
}
