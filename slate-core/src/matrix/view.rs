//! Views: submatrices at any offset, transposed or conjugated, with a structure. None copies anything.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::ferry;
use super::storage::{Region, Storage};
use super::{Access, Diag, General, Hermitian, Kind, Residency, Structure, Symmetric, Trans, Triangular, Uplo};
use crate::comm::{self, Grid};
use crate::context::Context;
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::intersect;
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

/// What both kinds of view are to a routine.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a, T: Scalar> {
    storage: &'a Storage<T>,
    /// The first row and column, and the shape, as stored.
    origin: (usize, usize),
    stored_shape: (usize, usize),
    transposed: bool,
    conjugated: bool,
    /// As seen.
    pub kind: Kind,
}

fn resolve(range: impl RangeBounds<usize>, len: usize, what: &str) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    ensure!(start <= end && end <= len, Shape, "{what} {start}..{end} are not within the view's 0..{len}");
    Ok(start..end)
}

impl<'a, T: Scalar> Operand<'a, T> {
    fn of(storage: &'a Storage<T>) -> Self {
        let stored_shape = storage.everything().shape;
        Self { storage, origin: (0, 0), stored_shape, transposed: false, conjugated: false, kind: Kind::General }
    }

    /// Turns a pair for (rows, columns) as seen into one as stored, or back.
    fn turn<P>(&self, (first, second): (P, P)) -> (P, P) {
        if self.transposed { (second, first) } else { (first, second) }
    }

    pub fn shape(&self) -> (usize, usize) {
        self.turn(self.stored_shape)
    }

    pub fn grid(&self) -> &'a Grid {
        &self.storage.grid
    }

    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, kind: self.kind.t(), ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { conjugated: self.conjugated != T::IS_COMPLEX, ..self.transpose() }
    }

    /// What a transpose does to a matrix, the adjoint does to its conjugate.
    pub fn for_adjoint_in_place_of(self, trans: Trans) -> Self {
        if trans == Trans::Transpose { self.adjoint().transpose() } else { self }
    }

    /// The other triangle of a Hermitian or symmetric matrix.
    pub fn mirror(self) -> Self {
        if matches!(self.kind, Kind::Symmetric(_)) { self.transpose() } else { self.adjoint() }
    }

    /// A Hermitian matrix by its lower triangle, or a Cholesky factor as the lower one.
    pub fn lower(self) -> Self {
        if self.kind.is_upper() { self.mirror() } else { self }
    }

    fn slice(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
        let (rows, cols) =
            self.turn((resolve(rows, self.shape().0, "rows")?, resolve(cols, self.shape().1, "columns")?));
        Ok(Self {
            origin: (self.origin.0 + rows.start, self.origin.1 + cols.start),
            stored_shape: (rows.len(), cols.len()),
            ..self
        })
    }

    fn region(&self) -> Region {
        let band = (if self.transposed { self.kind.t() } else { self.kind }).band();
        Region { origin: self.origin, shape: self.stored_shape, band }
    }

    fn part_of(&self, whole: Dist<T>) -> Dist<T> {
        let (rows, cols) = self.region().ranges();
        let part = whole.sub(rows, cols);
        let part = if self.transposed { part.t() } else { part };
        if self.conjugated { part.conj() } else { part }
    }

    /// What must be the same on all ranks.
    pub fn signature(&self) -> impl Hash + use<T> {
        let (whole, grid) = (self.storage.host, self.grid().shape());
        let view = (self.origin, self.stored_shape, self.transposed, self.conjugated, self.kind);
        (T::PRECISION as u8, grid, whole.rows.signature(), whole.cols.signature(), view)
    }

    /// Checks that the operand is on the context's grid, and gives it as it will be on the device.
    pub fn locate(&self, ctx: &Context, name: &str) -> Result<Dist<T>> {
        ensure!(self.grid().is(ctx.grid()), Grid, "{name} is on another grid than the context; copy it to that one");
        self.locate_anywhere(ctx, name)
    }

    /// The same for an operand on any grid.
    pub fn locate_anywhere(&self, ctx: &Context, name: &str) -> Result<Dist<T>> {
        let (rows, cols) = self.shape();
        let square = rows == cols || !self.kind.is_mirrored();
        ensure!(square, Shape, "{name} is {rows} x {cols}, but a Hermitian or symmetric matrix is square");
        // Without a mirror the routine will not run, but it can still count what else it needs.
        let (host, mirror) = (self.storage.host, self.storage.on(&ctx.device).ok());
        ctx.note_mirror(host.local.cast(), mirror.is_some());
        Ok(self.part_of(mirror.unwrap_or(host)))
    }

    /// Frees the device's copy of the whole matrix.
    pub fn evict(&self) {
        self.storage.evict();
    }

    /// Makes a located operand current on the device.
    pub fn acquire(&self, ctx: &Context, access: Access) {
        let side = if ctx.device.is_host() { Residency::Host } else { Residency::Device };
        self.storage.acquire(side, self.region(), access);
    }

    /// In place of [`Self::acquire`], for a `fill` that says how many of the first columns it has set. Those go straight
    /// to the host, and no other element moves.
    pub fn with_first_columns<R>(&self, ctx: &Context, fill: impl FnOnce() -> Result<(usize, R)>) -> Result<R> {
        self.storage.acquire(Residency::Host, self.region(), Access::Update);
        let (count, result) = fill()?;
        if !ctx.device.is_host() {
            let filled =
                |whole: Dist<T>| self.part_of(whole).col_range(0..count.min(self.shape().1)).local.cast::<u8>();
            let (there, here) = (filled(self.storage.on(&ctx.device)?), filled(self.storage.host));
            if !here.is_empty() {
                ferry::download(&ctx.device, &[[here, there]]);
            }
        }
        Ok(result)
    }

    /// This rank's place in the operand's grid.
    pub fn place(&self) -> crate::layout::Place {
        comm::place(self.grid())
    }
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
                $view::new(Operand { kind: Kind::Hermitian(uplo), ..self.operand })
            }

            /// The symmetric matrix, complex ones included, that one triangle of this view stands for.
            pub fn symmetric(self, uplo: Uplo) -> $view<'a, T, Symmetric> {
                $view::new(Operand { kind: Kind::Symmetric(uplo), ..self.operand })
            }

            /// One triangle of this view, with zeros in the other.
            pub fn triangular(self, uplo: Uplo, diag: Diag) -> $view<'a, T, Triangular> {
                $view::new(Operand { kind: Kind::Triangular(uplo, diag), ..self.operand })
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
    pub fn fill_with(&mut self, mut element: impl FnMut(usize, usize) -> T) {
        let (operand, region) = (self.operand, self.operand.region());
        operand.storage.acquire(Residency::Host, region, Access::Overwrite);
        let stored = operand.storage.host.sub(region.ranges().0, region.ranges().1);
        if stored.local.is_empty() {
            return;
        }
        let rows: Vec<usize> = stored.rows.owned().collect();
        for (col, j) in stored.cols.owned().enumerate() {
            for row in intersect(&(0..rows.len()), &stored.mask(region.band).rows_of(col)) {
                let (i, j) = operand.turn((rows[row], j));
                let value = element(i, j);
                // SAFETY: an element of this view, which is exclusive and current on the host.
                unsafe { stored.local.at(row, col).write(if operand.conjugated { value.conjugate() } else { value }) };
            }
        }
    }
}
