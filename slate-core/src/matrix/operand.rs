//! A view as routines use it: a region of a matrix's storage, which a routine locates on its device and brings up to
//! date there.

use std::hash::Hash;
use std::ops::{Bound, Range, RangeBounds};

use super::storage::{Region, Storage, on_host};
use super::{Access, Kind, Residency, Trans, buffered_copy};
use crate::comm::{self, Grid};
use crate::context::{Context, Staged};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::intersect;
use crate::scalar::Scalar;

/// A submatrix with its orientation and its structure. Every view wraps one.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a, T: Scalar> {
    storage: &'a Storage<T>,
    /// The first row and column of the submatrix, in the indices of the stored matrix.
    origin: (usize, usize),
    /// The shape of the submatrix, before any transposition.
    stored_shape: (usize, usize),
    transposed: bool,
    conjugated: bool,
    /// The structure of the view, after any transposition.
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
    pub(super) fn of(storage: &'a Storage<T>) -> Self {
        let stored_shape = storage.everything().shape;
        Self { storage, origin: (0, 0), stored_shape, transposed: false, conjugated: false, kind: Kind::General }
    }

    /// Converts a (row, column) pair from the view's orientation to the stored one, or back.
    fn swap_if_transposed<P>(&self, (first, second): (P, P)) -> (P, P) {
        if self.transposed { (second, first) } else { (first, second) }
    }

    pub fn shape(&self) -> (usize, usize) {
        self.swap_if_transposed(self.stored_shape)
    }

    pub fn grid(&self) -> &'a Grid {
        &self.storage.grid
    }

    pub fn seen_as(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, kind: self.kind.t(), ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { conjugated: self.conjugated != T::IS_COMPLEX, ..self.transpose() }
    }

    /// Conjugates the operand if `trans` is `Transpose`, so that the caller can apply the adjoint instead:
    /// `Aᵀ = conj(A)ᴴ`.
    pub fn for_adjoint_in_place_of(self, trans: Trans) -> Self {
        if trans == Trans::Transpose { self.adjoint().transpose() } else { self }
    }

    /// Returns the same Hermitian or symmetric matrix, viewed so that the other triangle is the stored one.
    pub fn mirror(self) -> Self {
        if matches!(self.kind, Kind::Symmetric(_)) { self.transpose() } else { self.adjoint() }
    }

    /// Reduces the upper case to the lower one. A Hermitian matrix is viewed by its lower triangle, and a Cholesky
    /// factor U becomes `L = Uᴴ`.
    pub fn lower(self) -> Self {
        if self.kind.is_upper() { self.mirror() } else { self }
    }

    /// Transposes the operand if `model` is transposed, and conjugates it if `model` is conjugated. In particular,
    /// `a.oriented_like(a)` views `a` as it is stored.
    pub fn oriented_like(self, model: Self) -> Self {
        let turned = if model.transposed { self.transpose() } else { self };
        if model.conjugated { turned.adjoint().transpose() } else { turned }
    }

    pub fn slice(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
        let (rows, cols) = self
            .swap_if_transposed((resolve(rows, self.shape().0, "rows")?, resolve(cols, self.shape().1, "columns")?));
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

    /// Returns the properties of the operand that must be the same on all ranks, for hashing.
    pub fn signature(&self) -> impl Hash + use<T> {
        let whole = self.storage.host;
        let grid = self.grid().shape();
        let view = (self.origin, self.stored_shape, self.transposed, self.conjugated, self.kind);
        (T::PRECISION as u8, grid, whole.rows.signature(), whole.cols.signature(), view)
    }

    /// Checks that the operand is on the context's grid, and returns its location on the context's device.
    /// [`Self::acquire`] copies the elements there.
    pub fn locate(&self, ctx: &Context, name: &str) -> Result<Dist<T>> {
        self.require_grid_of(ctx, name)?;
        self.locate_anywhere(ctx, name)
    }

    pub fn require_grid_of(&self, ctx: &Context, name: &str) -> Result<()> {
        ensure!(self.grid().is(ctx.grid()), Grid, "{name} is on another grid than the context; copy it to that one");
        Ok(())
    }

    /// Does what [`Self::locate`] does, but accepts an operand on any grid.
    pub fn locate_anywhere(&self, ctx: &Context, name: &str) -> Result<Dist<T>> {
        self.require_square_if_mirrored(name)?;
        // If the device mirror cannot be allocated, the routine will not run on this device. It still gets the host's
        // array, so that it can count the rest of the memory that it needs.
        let host = self.storage.host;
        let mirror = self.storage.on(&ctx.device).ok();
        ctx.note_operand(host.local.cast(), mirror.and_then(|_| self.storage.mirror_memory()));
        Ok(self.part_of(mirror.unwrap_or(host)))
    }

    pub fn require_square_if_mirrored(&self, name: &str) -> Result<()> {
        let (rows, cols) = self.shape();
        let square = rows == cols || !self.kind.is_mirrored();
        ensure!(square, Shape, "{name} is {rows} x {cols}, but a Hermitian or symmetric matrix is square");
        Ok(())
    }

    /// Frees the device's copy of the whole matrix.
    pub fn evict(&self) {
        self.storage.evict();
    }

    /// Brings the operand's elements up to date on the context's device. The operand must have been located.
    pub fn acquire(&self, ctx: &Context, access: Access) {
        let side = if ctx.device.is_host() { Residency::Host } else { Residency::Device };
        self.storage.acquire(side, self.region(), access);
    }

    /// Replaces [`Self::acquire`] for an output of which only the leading columns are written. `fill` writes them, and
    /// returns their number. Those columns are copied straight to the host, and all other elements keep their values.
    pub fn with_first_columns<R>(&self, ctx: &Context, fill: impl FnOnce() -> Result<(usize, R)>) -> Result<R> {
        self.storage.acquire(Residency::Host, self.region(), Access::Update);
        let (count, result) = fill()?;
        if !ctx.device.is_host() {
            let filled =
                |whole: Dist<T>| self.part_of(whole).col_range(0..count.min(self.shape().1)).local.cast::<u8>();
            let part =
                Staged { device: filled(self.storage.on(&ctx.device)?), host: on_host(filled(self.storage.host)) };
            if !part.host.is_empty() {
                // SAFETY: the blocks are the same part of the host array and of its mirror, and this view has exclusive
                // access to that part.
                unsafe { buffered_copy::download(&ctx.device, &[part]) };
            }
        }
        Ok(result)
    }

    /// Sets this rank's stored elements, on the host.
    pub(super) fn fill_with(self, mut element: impl FnMut(usize, usize) -> T) {
        // SAFETY: `visit` passes the address of a host element to which this view has exclusive access.
        self.visit(Access::Overwrite, |i, j, stored| unsafe { stored.write(self.seen(element(i, j))) });
    }

    /// Replaces each of this rank's stored elements by `element(i, j, old)`, on the host.
    pub(super) fn map_in_place(self, mut element: impl FnMut(usize, usize, T) -> T) {
        // SAFETY: `visit` passes the address of an up-to-date host element to which this view has exclusive access.
        self.visit(Access::Update, |i, j, stored| unsafe { *stored = self.seen(element(i, j, self.seen(*stored))) });
    }

    /// Converts a stored value to the value in the view, or back.
    fn seen(&self, value: T) -> T {
        if self.conjugated { value.conjugate() } else { value }
    }

    /// Calls `visit(i, j, address)` for each of this rank's stored elements, after acquiring them on the host. The view
    /// has exclusive access to these elements.
    fn visit(self, access: Access, mut visit: impl FnMut(usize, usize, *mut T)) {
        let region = self.region();
        self.storage.acquire(Residency::Host, region, access);
        let stored = self.storage.host.sub(region.ranges().0, region.ranges().1);
        if stored.local.is_empty() {
            return;
        }
        let rows: Vec<usize> = stored.rows.owned().collect();
        for (col, j) in stored.cols.owned().enumerate() {
            for row in intersect(&(0..rows.len()), &stored.mask(region.band).rows_of(col)) {
                let (i, j) = self.swap_if_transposed((rows[row], j));
                visit(i, j, stored.local.at(row, col));
            }
        }
    }

    /// This rank's place in the operand's grid.
    pub fn place(&self) -> crate::layout::Place {
        comm::place(self.grid())
    }
}
