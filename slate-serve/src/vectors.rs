//! IPIV and TAU: vectors that ScaLAPACK distributes like the rows, or like the columns, of a matrix. They are
//! replicated along the other dimension of the grid.

use std::ffi::c_int;

use slate::{Grid, Scalar};
use slate_arguments::descriptor::Operand;
use slate_core::comm::{Reduction, communicator};
use slate_core::layout::{Axis, Span};
use slate_core::scalar::Datum;

use crate::arguments::Output;

/// A vector with an element for each row, or each column, of a submatrix.
pub struct DistributedVector<E> {
    array: Output<E>,
    /// The distribution of the whole matrix's rows or columns.
    axis: Axis,
    /// The global index of the submatrix's first row or column, counted from 0.
    pub first: usize,
}

impl<E: Default + Datum> DistributedVector<E> {
    /// Wraps `array` as a vector that is distributed like the rows or the columns of `a`, as `span` says. The
    /// descriptor of `a` must be valid.
    pub fn new<T: Scalar>(array: Output<E>, grid: &Grid, a: &Operand<T>, span: Span) -> Self {
        Self { array, axis: a.axis(grid, span), first: a.along(span).offset() }
    }

    /// Returns the index and address of each element that this rank owns, among the first `len`.
    fn own(&self, len: usize) -> impl Iterator<Item = (usize, *mut E)> {
        let local = self.axis.local(self.first..self.first + len);
        local.map(|at| (self.axis.global(at) - self.first, self.array.0.wrapping_add(at)))
    }

    /// Stores this rank's part of the whole vector `values`.
    pub fn set(&self, values: &[E]) {
        self.own(values.len()).for_each(|(index, address)| Output(address).set(values[index]));
    }

    /// Gathers the first `len` elements on every rank. Collective.
    pub fn get(&self, grid: &Grid, len: usize) -> Vec<E> {
        let mut all = vec![E::default(); len];
        let (row, col) = grid.position();
        let holds_first_copy = if self.axis.span == Span::Rows { col == 0 } else { row == 0 };
        if holds_first_copy {
            // SAFETY: the caller's array has an element for each local row, or each local column, of the matrix.
            self.own(len).for_each(|(index, address)| all[index] = unsafe { address.read() });
        }
        communicator(grid, Span::All).all_reduce(&mut all, Reduction::Sum);
        all
    }
}

impl DistributedVector<c_int> {
    /// Stores `pivots`, which are rows of the submatrix counted from 0. IPIV holds rows of the whole matrix, counted
    /// from 1.
    pub fn set_pivots(&self, pivots: &[usize]) {
        self.set(&Vec::from_iter(pivots.iter().map(|row| (self.first + row + 1) as c_int)));
    }

    /// Gathers the pivots as rows of the submatrix, counted from 0. Returns `None` if a pivot lies outside the
    /// submatrix, which has order `n`. Collective.
    pub fn pivots(&self, grid: &Grid, n: usize) -> Option<Vec<usize>> {
        let within = |row: c_int| usize::try_from(row).ok()?.checked_sub(self.first + 1).filter(|&row| row < n);
        self.get(grid, n).into_iter().map(within).collect()
    }
}
