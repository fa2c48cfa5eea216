//! A strided view of a column-major array, in the memory of the host or of a device.

use std::ops::Range;

use crate::scalar::{Scalar, components};

/// A rectangle of a column-major array, perhaps seen transposed or conjugated.
///
/// It holds a pointer and a stride, not a slice: two blocks may interleave in one array, and the
/// memory may be a device's. It has no lifetime, so it is only a description, and each way to follow it is `unsafe`.
/// Algorithms never do: they hand blocks to their context, whose module `queue` says why that is sound.
#[derive(Debug)]
pub struct Block<T> {
    ptr: *mut T,
    rows: usize,
    cols: usize,
    ld: usize,
    transposed: bool,
    conjugated: bool,
}

impl<T> Clone for Block<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Block<T> {}

// SAFETY: a block is only an address and a shape. Whoever follows it vouches for the threads.
unsafe impl<T: Send> Send for Block<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Block<T> {}

impl<T> Block<T> {
    /// A view of `rows` x `cols` elements whose columns start `ld` apart.
    ///
    /// # Safety
    /// The elements stay allocated, and are not reached through references, until the last use of the
    /// block or of a part of it. That includes operations still queued on a device.
    pub unsafe fn from_raw(ptr: *mut T, rows: usize, cols: usize, ld: usize) -> Self {
        Self { ptr, rows, cols, ld: ld.max(rows).max(1), transposed: false, conjugated: false }
    }

    /// The address of the first element.
    pub fn ptr(&self) -> *mut T {
        self.ptr
    }

    /// Rows, as seen.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Columns, as seen.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The distance between stored columns.
    pub fn ld(&self) -> usize {
        self.ld
    }

    /// Elements in the rectangle.
    pub fn len(&self) -> usize {
        self.rows * self.cols
    }

    /// Whether the rectangle has no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the stored columns are seen as rows.
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// Whether the stored values are seen conjugated.
    pub fn is_conjugated(&self) -> bool {
        self.conjugated
    }

    /// Whether the stored columns follow each other with no gap.
    pub fn is_packed(&self) -> bool {
        let stored = self.stored();
        stored.ld == stored.rows || stored.cols <= 1 || stored.rows == 0
    }

    /// The address of element (`i`, `j`), as seen.
    #[inline(always)]
    pub fn at(&self, i: usize, j: usize) -> *mut T {
        self.ptr.wrapping_add(if self.transposed { j + i * self.ld } else { i + j * self.ld })
    }

    /// A rectangle within this one.
    #[inline]
    pub fn sub(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows {rows:?} of {}", self.rows);
        assert!(cols.start <= cols.end && cols.end <= self.cols, "columns {cols:?} of {}", self.cols);
        Self { ptr: self.at(rows.start, cols.start), rows: rows.len(), cols: cols.len(), ..self }
    }

    /// Some of the rows.
    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.sub(rows, 0..self.cols)
    }

    /// Some of the columns.
    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.sub(0..self.rows, cols)
    }

    /// The diagonal of a square, as a row.
    pub(crate) fn diagonal(self) -> Self {
        Self { rows: self.rows.min(1), ld: self.ld + 1, transposed: false, ..self }
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, transposed: !self.transposed, ..self }
    }

    /// The rectangle as it lies in memory.
    pub fn stored(self) -> Self {
        Self { conjugated: false, ..if self.transposed { self.t() } else { self } }
    }

    /// A packed `rows` x `cols` block in this packed one's memory, from element `offset` on.
    pub fn carve(self, offset: usize, rows: usize, cols: usize) -> Self {
        assert!(self.is_packed() && offset + rows * cols <= self.len(), "{rows} x {cols} overruns its buffer");
        Self { ptr: self.ptr.wrapping_add(offset), rows, cols, ld: rows.max(1), transposed: false, conjugated: false }
    }

    /// The stored rectangle as elements of another size, with as many bytes in a column.
    pub fn cast<U>(self) -> Block<U> {
        let Self { ptr, rows, cols, ld, .. } = self.stored();
        let scale = |count: usize| count * size_of::<T>() / size_of::<U>();
        Block { ptr: ptr.cast(), rows: scale(rows), cols, ld: scale(ld).max(1), transposed: false, conjugated: false }
    }

    /// The addresses from the first stored element to the end of the last.
    pub(crate) fn extent(&self) -> Range<usize> {
        let stored = self.stored();
        let len = if stored.is_empty() { 0 } else { (stored.cols - 1) * stored.ld + stored.rows };
        self.ptr.addr()..self.ptr.addr() + len * size_of::<T>()
    }

    /// All elements of a packed block, as stored, in any memory.
    pub fn as_raw_slice(self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.carve(0, self.len(), 1).ptr, self.len())
    }

    /// The same view at another address.
    ///
    /// # Safety
    /// As for [`Block::from_raw`].
    #[cfg(test)]
    pub(crate) unsafe fn moved_to(self, ptr: *mut T) -> Self {
        Self { ptr, ..self }
    }

    /// Column `j` of a block that is not transposed.
    ///
    /// # Safety
    /// The block is in host memory, and nothing writes to the column while the slice lives.
    #[inline(always)]
    pub unsafe fn col<'a>(self, j: usize) -> &'a [T] {
        debug_assert!(!self.transposed && j < self.cols);
        // SAFETY: the column lies within the block; the caller vouches for the rest.
        if self.rows == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.at(0, j), self.rows) } }
    }

    /// Column `j` of a block that is not transposed.
    ///
    /// # Safety
    /// The block is in host memory, and nothing else uses the column while the slice lives.
    #[inline(always)]
    pub unsafe fn col_mut<'a>(self, j: usize) -> &'a mut [T] {
        debug_assert!(!self.transposed && j < self.cols);
        // SAFETY: the column lies within the block; the caller vouches for the rest.
        if self.rows == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.at(0, j), self.rows) } }
    }

    /// All elements of a packed block, as stored.
    ///
    /// # Safety
    /// The block is in host memory, and nothing else uses it while the slice lives.
    pub unsafe fn elements<'a>(self) -> &'a mut [T] {
        // SAFETY: passed on to the caller.
        unsafe { self.carve(0, self.len(), 1).col_mut(0) }
    }
}

impl<T: Scalar> Block<T> {
    /// The complex conjugate.
    pub fn conj(self) -> Self {
        Self { conjugated: self.conjugated != T::IS_COMPLEX, ..self }
    }

    /// The conjugate transpose.
    pub fn h(self) -> Self {
        self.t().conj()
    }

    /// This block, transposed if `model` is and conjugated if `model` is. A block oriented like
    /// itself is the stored one.
    pub fn oriented_like<U>(self, model: Block<U>) -> Self {
        let turned = if model.transposed { self.t() } else { self };
        if model.conjugated { turned.conj() } else { turned }
    }

    /// The stored rectangle as reals, with the two parts of a complex element in adjacent rows.
    pub fn reals(self) -> Block<T::Real> {
        debug_assert_eq!(size_of::<T>(), components::<T>() * size_of::<T::Real>());
        self.cast()
    }
}
