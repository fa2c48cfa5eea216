//! A block of host memory that the calling thread has borrowed, and the level-2 operations that algorithms run on it
//! between messages.
//!
//! A `HostMatrix` has exclusive access to its elements, as a `&mut` does. Every `unsafe` block here relies on that.

use std::marker::PhantomData;
use std::ops::{Index, Range};

use super::Host;
use super::columns::{self, Columns, by_groups};
use crate::device::{Access, Visitor};
use crate::layout::{Block, HostBlock, intersect};
use crate::scalar::Scalar;
use crate::scalar::simd::dispatch;

pub(crate) struct HostMatrix<'a, T> {
    block: Block<T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl Host {
    /// Calls `work` with exclusive access to `block`, in its stored orientation.
    ///
    /// # Safety
    /// `block` is allocated host memory, which no queued operation uses.
    ///
    /// # Panics
    /// If any part of `block` is already borrowed.
    pub unsafe fn lend<T, R>(&self, block: HostBlock<T>, work: impl FnOnce(HostMatrix<'_, T>) -> R) -> R {
        self.require_not_lent(block);
        self.lent.borrow_mut().push(block.extent());
        let result = work(HostMatrix::of(block.stored().for_host_target()));
        self.lent.borrow_mut().pop();
        result
    }

    fn require_not_lent<T, M>(&self, block: Block<T, M>) {
        let is_free = self.lent.borrow().iter().all(|lent| intersect(lent, &block.extent()).is_empty());
        assert!(is_free, "a block is used while the calling thread has borrowed it");
    }
}

impl Visitor for &Host {
    fn visit<U>(&mut self, block: &mut Block<U>, _: Access) {
        self.require_not_lent(*block);
    }
}

impl<'a, T> HostMatrix<'a, T> {
    fn of(block: Block<T>) -> Self {
        Self { block, borrow: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.block.rows()
    }

    pub fn cols(&self) -> usize {
        self.block.cols()
    }

    pub fn col(&self, j: usize) -> &[T] {
        // SAFETY: a `HostMatrix` has exclusive access to its elements, and no slice of them outlives the borrow of
        // `self`.
        unsafe { self.block.col_range(j..j + 1).col(0) }
    }

    pub fn col_mut(&mut self, j: usize) -> &mut [T] {
        // SAFETY: a `HostMatrix` has exclusive access to its elements, and no slice of them outlives the borrow of
        // `self`.
        unsafe { self.block.col_range(j..j + 1).col_mut(0) }
    }

    /// Returns all elements as one slice. The columns must be contiguous.
    pub fn into_slice(self) -> &'a mut [T] {
        // SAFETY: a `HostMatrix` has exclusive access to its elements for `'a`, and this call consumes it.
        unsafe { self.block.elements() }
    }

    pub fn sub(&mut self, rows: Range<usize>, cols: Range<usize>) -> HostMatrix<'_, T> {
        HostMatrix::of(self.block.sub(rows, cols))
    }

    /// Splits the matrix into the columns before `j` and the columns from `j` on.
    pub fn split_at_col(self, j: usize) -> (Self, Self) {
        (Self::of(self.block.col_range(0..j)), Self::of(self.block.col_range(j..self.cols())))
    }
}

impl<T: Scalar> HostMatrix<'_, T> {
    pub fn swap_rows(&mut self, first: usize, second: usize) {
        (0..self.cols()).for_each(|j| self.col_mut(j).swap(first, second));
    }

    /// gemv: `y -= A x`.
    pub fn subtract_product(&self, x: &[T], y: &mut [T]) {
        assert!(x.len() == self.cols() && y.len() == self.rows());
        // SAFETY: a `HostMatrix` has exclusive access to its elements, so `y` does not overlap them. The lengths were
        // checked.
        dispatch!(|simd| unsafe { columns::subtract(simd, y, self.block, 0..self.cols(), |j| x[j]) });
    }

    /// gemv: `y = Aᴴ x`, where A is the given `rows` of the first `y.len()` columns.
    pub fn adjoint_product(&self, rows: Range<usize>, x: &[T], y: &mut [T]) {
        assert_eq!(x.len(), rows.len());
        let a = self.block.sub(rows, 0..y.len());
        dispatch!(|simd| by_groups!(4, 0..a.cols(), |j, C| {
            // SAFETY: a `HostMatrix` has exclusive access to its elements, and the columns are as long as `x`.
            let dots = unsafe { Columns::<T, _, C>::new(simd, a.at(0, j), a.ld()) }.dots(x);
            y[j..j + C].copy_from_slice(&dots.map(T::conjugate));
        }));
    }
}

impl<T> Index<(usize, usize)> for HostMatrix<'_, T> {
    type Output = T;

    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.col(j)[i]
    }
}
