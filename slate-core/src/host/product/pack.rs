//! An operand in the order that the kernel reads it.
//!
//! Its rows are cut into *slivers*. A sliver is its planes, one after the other, and a plane is column after column.

use std::ops::Range;

use crate::layout::{Block, Mask, intersect, panels};
use crate::scalar::{Scalar, real};

/// A transposing copy moves this many elements of a stored column at a time.
const RUN: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Packed<R> {
    start: *mut R,
    /// Rows in a sliver. The last is padded with zeros.
    width: usize,
    planes: usize,
    pub depth: usize,
}

impl<R: Scalar> Packed<R> {
    #[inline(always)]
    pub fn new(start: *mut R, width: usize, planes: usize, depth: usize) -> Self {
        Self { start, width, planes, depth }
    }

    /// The same without its first columns, for reading.
    #[inline(always)]
    pub fn after(self, columns: usize) -> Self {
        Self { start: self.start.wrapping_add(columns * self.width), ..self }
    }

    #[inline(always)]
    pub fn sliver(&self, index: usize, plane: usize) -> *const R {
        self.at(index, plane, 0)
    }

    #[inline(always)]
    fn at(&self, sliver: usize, plane: usize, column: usize) -> *mut R {
        self.start.wrapping_add(((sliver * self.planes + plane) * self.depth + column) * self.width)
    }

    /// Sets one column of a sliver.
    #[inline(always)]
    unsafe fn set<T: Scalar<Real = R>>(&self, sliver: usize, column: usize, sign: R, element: impl Fn(usize) -> T) {
        const LONGEST: usize = 48;
        // The copies tell the compiler that what is read and what is written do not overlap.
        let mut re = [R::zero(); LONGEST];
        let mut im = [R::zero(); LONGEST];
        for i in 0..self.width {
            (re[i], im[i]) = (element(i).reals().0, sign * element(i).reals().1);
        }
        // SAFETY: the caller has room for the sliver.
        unsafe {
            (0..self.width).for_each(|i| *self.at(sliver, 0, column).add(i) = re[i]);
            if T::IS_COMPLEX {
                (0..self.width).for_each(|i| *self.at(sliver, 1, column).add(i) = im[i]);
                if self.planes > 2 {
                    (0..self.width).for_each(|i| *self.at(sliver, 2, column).add(i) = re[i] + im[i]);
                }
            }
        }
    }

    /// # Safety
    /// There is room for `x`, which has `depth` columns.
    #[inline(always)]
    pub unsafe fn fill<T: Scalar<Real = R>>(&self, x: Block<T>) {
        let sign = real::<R>(if x.is_conjugated() { -1.0 } else { 1.0 });
        let whole = x.rows() / self.width;
        let first = x.ptr();
        let ld = x.ld();
        // SAFETY: every element read lies within `x`.
        unsafe {
            if x.is_transposed() {
                for sliver in 0..whole {
                    let top = first.add(sliver * self.width * ld);
                    for run in 0..self.depth / RUN {
                        for k in 0..RUN {
                            self.set(sliver, run * RUN + k, sign, |i| *top.add(i * ld + run * RUN + k));
                        }
                    }
                    for k in self.depth / RUN * RUN..self.depth {
                        self.set(sliver, k, sign, |i| *top.add(i * ld + k));
                    }
                }
            } else {
                for columns in panels(0..self.depth, RUN) {
                    for sliver in 0..whole {
                        for k in columns.clone() {
                            self.set(sliver, k, sign, |i| *first.add(sliver * self.width + i + k * ld));
                        }
                    }
                }
            }
            let rest = x.row_range(whole * self.width..x.rows());
            if !rest.is_empty() {
                self.fill_last(whole, rest, sign);
            }
        }
    }

    #[inline(never)]
    unsafe fn fill_last<T: Scalar<Real = R>>(&self, sliver: usize, rest: Block<T>, sign: R) {
        for k in 0..self.depth {
            // SAFETY: as in `fill`.
            unsafe { self.set(sliver, k, sign, |i| if i < rest.rows() { *rest.at(i, k) } else { T::zero() }) };
        }
    }

    /// Clears what `mask` leaves out, if this holds that rectangle of the mask's matrix.
    ///
    /// # Safety
    /// It has been filled.
    pub unsafe fn confine(&self, mask: Mask, rows: Range<usize>, cols: Range<usize>) {
        let kept = |j: usize| intersect(&rows, &mask.rows_of(j));
        if cols.is_empty() || (kept(cols.start) == rows && kept(cols.end - 1) == rows) {
            return;
        }
        for (k, kept) in cols.map(kept).enumerate() {
            for part in [0..kept.start - rows.start, kept.end - rows.start..rows.len()] {
                for sliver in part.start / self.width..part.end.div_ceil(self.width) {
                    let within = intersect(&(sliver * self.width..(sliver + 1) * self.width), &part);
                    for first in (0..self.planes).map(|plane| self.at(sliver, plane, k)) {
                        // SAFETY: elements of the sliver.
                        within.clone().for_each(|i| unsafe { *first.add(i - sliver * self.width) = R::zero() });
                    }
                }
            }
        }
    }
}
