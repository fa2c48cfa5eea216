//! IPIV and TAU: vectors that ScaLAPACK deals out as the rows of a matrix are, or as its columns are. Along the other
//! direction of the grid, ranks hold copies.

use std::ffi::c_int;

use slate::{Grid, Scalar};
use slate_arguments::descriptor::Operand;
use slate_core::comm::{Datum, Reduction, communicator};
use slate_core::layout::{Axis, Span};

use crate::arguments::Output;

/// A vector with an element for each row, or each column, of a submatrix.
pub struct Tied<E> {
    array: Output<E>,
    /// The whole matrix's.
    axis: Axis,
    /// Where the submatrix starts.
    pub first: usize,
}

impl<E: Default + Datum> Tied<E> {
    /// `a` is valid, and `span` is that of its rows or of its columns.
    pub fn new<T: Scalar>(array: Output<E>, grid: &Grid, a: &Operand<T>, span: Span) -> Self {
        Self { array, axis: a.axis(grid, span), first: a.along(span).offset() }
    }

    /// This rank's elements, of so many: their indices, and their addresses.
    fn own(&self, len: usize) -> impl Iterator<Item = (usize, *mut E)> {
        let local = self.axis.local(self.first..self.first + len);
        local.map(|at| (self.axis.global(at) - self.first, self.array.0.wrapping_add(at)))
    }

    pub fn set(&self, values: &[E]) {
        self.own(values.len()).for_each(|(index, address)| Output(address).set(values[index]));
    }

    /// The first `len` elements, alike on all ranks. Collective.
    pub fn get(&self, grid: &Grid, len: usize) -> Vec<E> {
        let mut all = vec![E::default(); len];
        let (row, col) = grid.position();
        let holds_first_copy = if self.axis.span == Span::Rows { col == 0 } else { row == 0 };
        if holds_first_copy {
            // SAFETY: the caller's array has an element for each of its rows, or columns.
            self.own(len).for_each(|(index, address)| all[index] = unsafe { address.read() });
        }
        communicator(grid, Span::All).all_reduce(&mut all, Reduction::Sum).wait();
        all
    }
}

impl Tied<c_int> {
    /// IPIV counts the rows of the whole matrix, from 1.
    pub fn set_pivots(&self, pivots: &[usize]) {
        self.set(&Vec::from_iter(pivots.iter().map(|row| (self.first + row + 1) as c_int)));
    }

    /// `None` if one is outside the submatrix, which has order `n`. Collective.
    pub fn pivots(&self, grid: &Grid, n: usize) -> Option<Vec<usize>> {
        let within = |row: c_int| usize::try_from(row).ok()?.checked_sub(self.first + 1).filter(|&row| row < n);
        self.get(grid, n).into_iter().map(within).collect()
    }
}
