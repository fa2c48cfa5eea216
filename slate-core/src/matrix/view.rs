//! Views: submatrices at any offset, transposed or conjugated, with a structure. None copies anything.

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

            /// The Hermitian or real symmetric matrix that one triangle of this view stands for.
            pub fn hermitian(self, uplo: Uplo) -> $view<'a, T, Hermitian> {
                $view::new(self.operand.seen_as(Kind::Hermitian(uplo)))
            }

            /// The symmetric matrix, complex ones included, that one triangle of this view stands for.
            pub fn symmetric(self, uplo: Uplo) -> $view<'a, T, Symmetric> {
                $view::new(self.operand.seen_as(Kind::Symmetric(uplo)))
            }

            /// One triangle of this view, with zeros in the other.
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

    /// The rows before `row`, and the rest.
    ///
    /// # Errors
    /// `Shape` if the view has fewer rows.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.operand.slice(..row, ..)?), Self::new(self.operand.slice(row.., ..)?)))
    }

    /// The columns before `col`, and the rest.
    ///
    /// # Errors
    /// `Shape` if the view has fewer columns.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.operand.slice(.., ..col)?), Self::new(self.operand.slice(.., col..)?)))
    }
}

impl<T: Scalar, S: Structure> ViewMut<'_, T, S> {
    /// The same elements, for reading.
    pub fn view(&self) -> View<'_, T, S> {
        View::new(self.operand)
    }

    /// The same elements for a shorter time, so that this view outlives a call that takes one.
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
