//! Strided views of column-major arrays, with different types for the host's memory and the target's.
//!
//! The *target* is the processor that a routine runs on: a GPU, or the host. A [`Block`] lies in the target's memory,
//! so only the target's operations may use its elements. A [`HostBlock`] lies in the host's memory whatever the target
//! is. The host can read it, and copy it to a `Block` or back.

use std::marker::PhantomData;
use std::ops::Range;

use crate::scalar::Scalar;

/// Marks a block in the memory of the processor that runs the routine's operations.
#[derive(Debug)]
pub enum TargetMemory {}

/// Marks a block in memory that the host can read and write.
#[derive(Debug)]
pub enum HostMemory {}

/// A rectangle of a column-major array, which may be viewed transposed or conjugated.
///
/// A block holds a pointer and a stride, not a slice, because two blocks may interleave in one array and the memory
/// may be a GPU's. It has no lifetime, so every method that follows the pointer is `unsafe`. Algorithms never call
/// those. They hand blocks to their context, whose module `queue` explains why that is sound.
#[derive(Debug)]
pub struct Block<T, M = TargetMemory> {
    ptr: *mut T,
    rows: usize,
    cols: usize,
    ld: usize,
    transposed: bool,
    conjugated: bool,
    /// The target is chosen at run time, so the type cannot say whether a target's block is on the host.
    is_on_host: bool,
    memory: PhantomData<M>,
}

/// A block that the host can read and write, whatever the target is.
///
/// A block of the target's is not accepted in its place:
///
/// ```compile_fail,E0308
/// use slate_core::{device::Device, layout::Block};
/// unsafe fn download(gpu: &dyn Device, from: Block<u8>, to: Block<u8>) {
///     unsafe { gpu.download(from, to) }
/// }
/// ```
pub type HostBlock<T> = Block<T, HostMemory>;

impl<T, M> Clone for Block<T, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, M> Copy for Block<T, M> {}

// SAFETY: a block is only an address and a shape. Code that follows the address must keep other threads away.
unsafe impl<T: Send, M> Send for Block<T, M> {}
// SAFETY: sharing a block shares only its address and shape, as sending it does.
unsafe impl<T: Sync, M> Sync for Block<T, M> {}

impl<T> HostBlock<T> {
    /// Views `rows` x `cols` elements of the host's memory, whose columns start `ld` elements apart.
    ///
    /// # Safety
    /// The elements must stay allocated, and must not be reached through references, until the last use of the block
    /// or of any part of it. That includes operations that are still queued on a device.
    pub unsafe fn from_raw(ptr: *mut T, rows: usize, cols: usize, ld: usize) -> Self {
        let ld = ld.max(rows).max(1);
        Self { ptr, rows, cols, ld, transposed: false, conjugated: false, is_on_host: true, memory: PhantomData }
    }

    /// The same elements as an operand for a context whose target is the host. A GPU refuses such an operand.
    pub fn for_host_target(self) -> Block<T> {
        self.relabelled()
    }
}

impl<T> Block<T> {
    /// Views `rows` x `cols` elements of a GPU's memory, whose columns start `ld` elements apart.
    ///
    /// # Safety
    /// The elements must stay allocated until the last use of the block or of any part of it.
    pub unsafe fn from_gpu_address(ptr: *mut T, rows: usize, cols: usize, ld: usize) -> Self {
        // SAFETY: the caller keeps the elements allocated, and the result is not marked as the host's.
        Self { is_on_host: false, ..unsafe { HostBlock::from_raw(ptr, rows, cols, ld) }.relabelled() }
    }

    /// The same elements as a block that the host can read, or `None` if they lie on a GPU.
    pub fn on_host(self) -> Option<HostBlock<T>> {
        self.is_on_host.then(|| self.relabelled())
    }

    /// The same view at another address, which is in the host's memory.
    ///
    /// # Safety
    /// The requirements are those of [`HostBlock::from_raw`].
    #[cfg(test)]
    pub(crate) unsafe fn moved_to_host(self, ptr: *mut T) -> Self {
        Self { ptr, is_on_host: true, ..self }
    }
}

impl<T, M> Block<T, M> {
    fn relabelled<N>(self) -> Block<T, N> {
        let Self { ptr, rows, cols, ld, transposed, conjugated, is_on_host, .. } = self;
        Block { ptr, rows, cols, ld, transposed, conjugated, is_on_host, memory: PhantomData }
    }

    /// The address of the first element.
    pub fn ptr(&self) -> *mut T {
        self.ptr
    }

    /// The number of rows of the view. For a transposed view, these are the stored columns.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns of the view.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The leading dimension: the distance between stored columns, in elements.
    pub fn ld(&self) -> usize {
        self.ld
    }

    /// The number of elements in the rectangle.
    pub fn len(&self) -> usize {
        self.rows * self.cols
    }

    /// Whether the rectangle has no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the stored columns are viewed as rows.
    pub fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// Whether the stored values are viewed conjugated.
    pub fn is_conjugated(&self) -> bool {
        self.conjugated
    }

    /// Whether the elements lie in the host's memory, and not in a GPU's.
    pub fn is_on_host(&self) -> bool {
        self.is_on_host
    }

    /// Whether the stored columns follow each other with no gap.
    pub fn is_packed(&self) -> bool {
        let stored = self.stored();
        stored.ld == stored.rows || stored.cols <= 1 || stored.rows == 0
    }

    /// The address of element (`i`, `j`) of the view.
    #[inline(always)]
    pub fn at(&self, i: usize, j: usize) -> *mut T {
        self.ptr.wrapping_add(if self.transposed { j + i * self.ld } else { i + j * self.ld })
    }

    /// A rectangle within this block.
    ///
    /// # Panics
    /// If a range reaches beyond the block.
    #[inline]
    pub fn sub(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        if rows.start > rows.end || rows.end > self.rows || cols.start > cols.end || cols.end > self.cols {
            out_of_bounds(rows, cols, self.rows, self.cols);
        }
        Self { ptr: self.at(rows.start, cols.start), rows: rows.len(), cols: cols.len(), ..self }
    }

    /// A range of the rows, with all columns.
    pub fn row_range(self, rows: Range<usize>) -> Self {
        self.sub(rows, 0..self.cols)
    }

    /// A range of the columns, with all rows.
    pub fn col_range(self, cols: Range<usize>) -> Self {
        self.sub(0..self.rows, cols)
    }

    /// The diagonal of a square block, viewed as a row.
    pub(crate) fn diagonal(self) -> Self {
        assert!(self.cols <= self.rows || self.rows == 0, "a wide block's diagonal is shorter than its rows");
        Self { rows: self.rows.min(1), ld: self.ld + 1, transposed: false, ..self }
    }

    /// The transpose.
    pub fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, transposed: !self.transposed, ..self }
    }

    /// The rectangle as it lies in memory, neither transposed nor conjugated.
    pub fn stored(self) -> Self {
        Self { conjugated: false, ..if self.transposed { self.t() } else { self } }
    }

    /// Treats this packed block as a buffer, and returns a packed `rows` x `cols` block from element `offset` on.
    ///
    /// # Panics
    /// If this block is not packed, or is too small.
    pub fn carve(self, offset: usize, rows: usize, cols: usize) -> Self {
        if !self.is_packed() || offset + rows * cols > self.len() {
            overrun(rows, cols);
        }
        let ptr = self.ptr.wrapping_add(offset);
        Self { ptr, rows, cols, ld: rows.max(1), transposed: false, conjugated: false, ..self }
    }

    /// The stored rectangle as elements of another size. A column keeps its number of bytes.
    pub fn cast<U>(self) -> Block<U, M> {
        let Self { ptr, rows, cols, ld, is_on_host, .. } = self.stored();
        let scale = |count: usize| count * size_of::<T>() / size_of::<U>();
        Block {
            ptr: ptr.cast(),
            rows: scale(rows),
            cols,
            ld: scale(ld).max(1),
            transposed: false,
            conjugated: false,
            is_on_host,
            memory: PhantomData,
        }
    }

    /// The addresses from the first stored element to the end of the last.
    pub(crate) fn extent(&self) -> Range<usize> {
        let stored = self.stored();
        let len = if stored.is_empty() { 0 } else { (stored.cols - 1) * stored.ld + stored.rows };
        self.ptr.addr()..self.ptr.addr() + len * size_of::<T>()
    }

    /// All elements of a packed block in their stored order, as a raw slice that may point to a GPU.
    pub fn as_raw_slice(self) -> *mut [T] {
        std::ptr::slice_from_raw_parts_mut(self.carve(0, self.len(), 1).ptr, self.len())
    }

    /// Column `j` of a block that is not transposed.
    ///
    /// # Safety
    /// The block must be in host memory, and nothing may write to the column while the slice lives.
    #[inline(always)]
    pub unsafe fn col<'a>(self, j: usize) -> &'a [T] {
        debug_assert!(self.is_on_host && !self.transposed && j < self.cols);
        // SAFETY: the column lies within the block, and the caller rules out writers.
        if self.rows == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.at(0, j), self.rows) } }
    }

    /// Column `j` of a block that is not transposed, for writing.
    ///
    /// # Safety
    /// The block must be in host memory, and nothing else may use the column while the slice lives.
    #[inline(always)]
    pub unsafe fn col_mut<'a>(self, j: usize) -> &'a mut [T] {
        debug_assert!(self.is_on_host && !self.transposed && j < self.cols);
        // SAFETY: the column lies within the block, and the caller rules out other users.
        if self.rows == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.at(0, j), self.rows) } }
    }

    /// All elements of a packed block, in their stored order.
    ///
    /// # Safety
    /// The block must be in host memory, and nothing else may use it while the slice lives.
    pub unsafe fn elements<'a>(self) -> &'a mut [T] {
        // SAFETY: the caller's promise covers the whole block, which is viewed as one column.
        unsafe { self.carve(0, self.len(), 1).col_mut(0) }
    }
}

impl<T: Scalar, M> Block<T, M> {
    /// The complex conjugate.
    pub fn conj(self) -> Self {
        Self { conjugated: self.conjugated != T::IS_COMPLEX, ..self }
    }

    /// The conjugate transpose.
    pub fn h(self) -> Self {
        self.t().conj()
    }

    /// This block, transposed if `model` is and conjugated if `model` is. So `x.oriented_like(x)` is `x.stored()`.
    pub fn oriented_like<U, N>(self, model: Block<U, N>) -> Self {
        let turned = if model.transposed { self.t() } else { self };
        if model.conjugated { turned.conj() } else { turned }
    }

    /// The stored rectangle as real numbers, with the two parts of a complex element in adjacent rows.
    pub fn reals(self) -> Block<T::Real, M> {
        self.cast()
    }
}

// The messages are formatted out of line, because `sub` and `carve` are inlined in thousands of places.
#[cold]
#[inline(never)]
#[track_caller]
fn out_of_bounds(rows: Range<usize>, cols: Range<usize>, height: usize, width: usize) -> ! {
    panic!("rows {rows:?} and columns {cols:?} are not within a {height} x {width} block")
}

#[cold]
#[inline(never)]
#[track_caller]
fn overrun(rows: usize, cols: usize) -> ! {
    panic!("a {rows} x {cols} block overruns its buffer")
}
