//! The matrices that users hold, and their views.

mod borrowed;
mod buffered_copy;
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
pub use borrowed::{ReadOnly, into_device_resident, wrap};
pub use layout::Layout;
pub(crate) use operand::Operand;
pub use storage::Residency;
pub use view::{View, ViewMut};

use std::marker::PhantomData;
use std::rc::Rc;

use crate::comm::{self, Arguments, Grid};
use crate::device::{Allocation, Memory};
use crate::dist::Dist;
use crate::error::Result;
use crate::host::Host;
use crate::layout::{Axis, Span};
use crate::scalar::Scalar;
use storage::Storage;

/// A matrix that is distributed over the ranks of a grid, in the 2-D block-cyclic layout.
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

/// Makes a constructor fail on all ranks if its local result `made` is an error on any, or if the ranks' layouts or
/// element types differ. Collective.
fn agreed<'a, T: Scalar>(
    routine: &'static str,
    grid: &Grid,
    layout: Layout,
    made: Result<Matrix<'a, T>>,
) -> Result<Matrix<'a, T>> {
    let arguments = Arguments::of(routine).with("the layout", layout).with("the element type", T::PRECISION as u8);
    comm::communicator(grid, Span::All).agree(&arguments, made)
}

/// Allocates a rank's host array, with undefined elements. The returned allocation must outlive the array.
fn host_array<T: Scalar>(rows: Axis, cols: Axis) -> Result<(Dist<T>, Allocation)> {
    let height = rows.local_len();
    let width = cols.local_len();
    let bytes = height.saturating_mul(width).saturating_mul(size_of::<T>());
    let memory = Allocation::new(Rc::new(Host::serial()), Memory::Device, bytes, "a matrix")?;
    // SAFETY: the storage keeps the allocation.
    Ok((Dist { rows, cols, local: unsafe { memory.block(height, width) } }, memory))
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

    /// A matrix of zeros with the grid and the layout of `other`, whose type may differ. Collective.
    ///
    /// # Errors
    /// As for [`Matrix::zeros`].
    pub fn zeros_like(other: &Matrix<'_, impl Scalar>) -> Result<Self> {
        Self::zeros(other.grid(), other.layout())
    }

    /// Creates the matrix whose element (i, j) is `element(i, j)`. Each rank calls `element` for its own elements only.
    /// Collective over `grid`.
    ///
    /// # Errors
    /// As for [`Matrix::zeros`].
    pub fn from_fn(grid: &Grid, layout: impl Into<Layout>, element: impl FnMut(usize, usize) -> T) -> Result<Self> {
        let layout = layout.into();
        let made = layout.axes(comm::place(grid)).and_then(|(rows, cols)| {
            let (host, memory) = host_array(rows, cols)?;
            Ok(Self { storage: Storage::new(grid, host, Some(memory)), borrow: PhantomData })
        });
        let mut matrix = agreed("Matrix", grid, layout, made)?;
        comm::guarded("Matrix::from_fn", || matrix.view_mut().fill_with(element));
        Ok(matrix)
    }
}

impl<T: Scalar> Matrix<'_, T> {
    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.view().shape()
    }

    /// The matrix's shape, its tile sizes, and the owner of its first tile.
    pub fn layout(&self) -> Layout {
        Layout::of(self.storage.host.rows, self.storage.host.cols)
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

/// Dropping a matrix copies results from the device back to a borrowed array. So the borrow lasts until the matrix is
/// dropped:
///
/// ```compile_fail,E0505
/// # use slate::{Grid, Layout, Matrix};
/// let mut local = vec![0.0; 4];
/// let a = Matrix::from_scalapack(&Grid::world().unwrap(), Layout::new(2, 2), &mut local, 2).unwrap();
/// drop(local);
/// ```
impl<T: Scalar> Drop for Matrix<'_, T> {
    fn drop(&mut self) {
        self.storage.write_back();
    }
}

impl<T: Scalar> std::fmt::Debug for Matrix<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Matrix").field("shape", &self.shape()).field("grid", self.grid()).finish_non_exhaustive()
    }
}
