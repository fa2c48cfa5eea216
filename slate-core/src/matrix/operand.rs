//! What a view is to a routine: a region of a matrix's storage, which it finds and makes current on its device.

use std::hash::Hash;
use std::ops::{Bound, Range, RangeBounds};

use super::storage::{Region, Storage};
use super::{Access, Kind, Residency, Trans, ferry};
use crate::comm::{self, Grid};
use crate::context::{Context, Staged};
use crate::dist::Dist;
use crate::error::{Result, ensure};
use crate::layout::intersect;
use crate::scalar::Scalar;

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
    pub(super) fn of(storage: &'a Storage<T>) -> Self {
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

    pub fn seen_as(self, kind: Kind) -> Self {
        Self { kind, ..self }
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

    /// Transposed and conjugated as `model` is. An operand so oriented like itself is seen as it is stored.
    pub fn oriented_like(self, model: Self) -> Self {
        let turned = if model.transposed { self.transpose() } else { self };
        if model.conjugated { turned.adjoint().transpose() } else { turned }
    }

    pub fn slice(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Result<Self> {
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
        let whole = self.storage.host;
        let grid = self.grid().shape();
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
        self.require_square_if_mirrored(name)?;
        // Without a mirror the routine will not run, but it can still count what else it needs.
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
            let part = Staged { device: filled(self.storage.on(&ctx.device)?), host: filled(self.storage.host) };
            if !part.host.is_empty() {
                // SAFETY: the same part of the array and of its mirror, which this view has to itself.
                unsafe { ferry::download(&ctx.device, &[part]) };
            }
        }
        Ok(result)
    }

    /// Sets this rank's stored elements, on the host.
    pub(super) fn fill_with(self, mut element: impl FnMut(usize, usize) -> T) {
        // SAFETY: see `visit`.
        self.visit(Access::Overwrite, |i, j, stored| unsafe { stored.write(self.seen(element(i, j))) });
    }

    /// The same from their old values.
    pub(super) fn map_in_place(self, mut element: impl FnMut(usize, usize, T) -> T) {
        // SAFETY: see `visit`.
        self.visit(Access::Update, |i, j, stored| unsafe { *stored = self.seen(element(i, j, self.seen(*stored))) });
    }

    /// Turns a value as it is stored into one as it is seen, or back.
    fn seen(&self, value: T) -> T {
        if self.conjugated { value.conjugate() } else { value }
    }

    /// Shows `visit` the address of each of this rank's stored elements. The view has those to itself, and they are current on the host.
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
                let (i, j) = self.turn((rows[row], j));
                visit(i, j, stored.local.at(row, col));
            }
        }
    }

    /// This rank's place in the operand's grid.
    pub fn place(&self) -> crate::layout::Place {
        comm::place(self.grid())
    }
}
