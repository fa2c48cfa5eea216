//! Views: submatrices at any offset, which may be transposed or conjugated, and have a structure. A view copies
//! nothing.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::storage::Storage;
use super::{Diag, General, Hermitian, Kind, Operand, Structure, Symmetric, Trans, Triangular, Uplo};
use crate::error::Result;
use crate::scalar::Scalar;

/// A part of a [`Matrix`](super::Matrix), for reading. Making views is not collective.
///
/// # Example
/// ```
/// # let grid = slate::Grid::world()?;
/// let a = slate::Matrix::<f64>::zeros(&grid, (100, 80))?;
/// assert_eq!(a.view().slice(10..40, 5..)?.transpose().shape(), (75, 30));
/// let lower = a.view().slice(..80, ..)?.hermitian(slate::Uplo::Lower);
/// # Ok::<(), slate::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a, T: Scalar, S: Structure = General> {
    pub(crate) operand: Operand<'a, T>,
    structure: PhantomData<S>,
}

/// A part of a [`Matrix`](super::Matrix), for writing. It has the methods of a [`View`], and splits into
/// disjoint parts.
pub struct ViewMut<'a, T: Scalar, S: Structure = General> {
    pub(crate) operand: Operand<'a, T>,
    structure: PhantomData<(S, &'a mut T)>,
}

macro_rules! view_methods {
    ($view:ident) => {
        impl<'a, T: Scalar, S: Structure> $view<'a, T, S> {
            pub(crate) fn new(operand: Operand<'a, T>) -> Self {
                Self { operand, structure: PhantomData }
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> (usize, usize) {
                self.operand.shape()
            }

            /// The transpose.
            #[must_use]
            pub fn transpose(self) -> Self {
                Self::new(self.operand.transpose())
            }

            /// The conjugate transpose.
            #[must_use]
            pub fn adjoint(self) -> Self {
                Self::new(self.operand.adjoint())
            }

            /// This view, its transpose or its adjoint.
            #[must_use]
            pub fn with(self, trans: Trans) -> Self {
                match trans {
                    Trans::No => self,
                    Trans::Transpose => self.transpose(),
                    Trans::Adjoint => self.adjoint(),
                }
            }
        }

        impl<'a, T: Scalar> $view<'a, T> {
            /// A submatrix. The ranges count elements, and need not follow the tiles.
            ///
            /// # Errors
            /// `Shape` if a range is not within the view.
            pub fn slice(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
                self.operand.slice(rows, cols).map(Self::new)
            }

            /// Views the matrix as Hermitian, or real symmetric, with only the triangle `uplo` stored.
            pub fn hermitian(self, uplo: Uplo) -> $view<'a, T, Hermitian> {
                $view::new(self.operand.seen_as(Kind::Hermitian(uplo)))
            }

            /// Views the matrix as symmetric, even if it is complex, with only the triangle `uplo` stored.
            pub fn symmetric(self, uplo: Uplo) -> $view<'a, T, Symmetric> {
                $view::new(self.operand.seen_as(Kind::Symmetric(uplo)))
            }

            /// Views the matrix as triangular. The triangle opposite `uplo` counts as zero.
            pub fn triangular(self, uplo: Uplo, diag: Diag) -> $view<'a, T, Triangular> {
                $view::new(self.operand.seen_as(Kind::Triangular(uplo, diag)))
            }
        }

        impl<T: Scalar, S: Structure> std::fmt::Debug for $view<'_, T, S> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($view));
                fields.field("shape", &self.shape()).field("structure", &self.operand.kind).finish_non_exhaustive()
            }
        }
    };
}

view_methods!(View);
view_methods!(ViewMut);

impl<'a, T: Scalar> View<'a, T> {
    pub(super) fn of(storage: &'a Storage<T>) -> Self {
        Self::new(Operand::of(storage))
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    pub(super) fn of(storage: &'a mut Storage<T>) -> Self {
        Self::new(Operand::of(storage))
    }

    /// Splits the view into the rows before `row`, and the rest.
    ///
    /// # Errors
    /// `Shape` if the view has fewer rows.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.operand.slice(..row, ..)?), Self::new(self.operand.slice(row.., ..)?)))
    }

    /// Splits the view into the columns before `col`, and the rest.
    ///
    /// # Errors
    /// `Shape` if the view has fewer columns.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.operand.slice(.., ..col)?), Self::new(self.operand.slice(.., col..)?)))
    }
}

impl<T: Scalar, S: Structure> ViewMut<'_, T, S> {
    /// Returns a read-only view of these elements.
    pub fn view(&self) -> View<'_, T, S> {
        View::new(self.operand)
    }

    /// Reborrows the view, so that it can be passed to a routine and still be used afterwards.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, S> {
        ViewMut::new(self.operand)
    }

    /// Sets each stored element (i, j) that this rank owns to `element(i, j)`, on the host.
    /// Not collective.
    pub fn fill_with(&mut self, element: impl FnMut(usize, usize) -> T) {
        self.operand.fill_with(element);
    }

    /// Replaces each stored element (i, j) that this rank owns with `element(i, j, old)`, on the host. Not collective.
    ///
    /// # Example
    /// ```
    /// # use slate::*;
    /// # let grid = Grid::world()?;
    /// # let ctx = Context::new(&grid)?;
    /// let mut a = Matrix::from_fn(&grid, (4, 4), |_, _| 1.0)?;
    /// a.view_mut().map_in_place(|i, j, old| if i == j { old + 2.0 } else { old });
    /// assert_eq!(trace(&ctx, a.view())?, 12.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map_in_place(&mut self, element: impl FnMut(usize, usize, T) -> T) {
        self.operand.map_in_place(element);
    }
}
