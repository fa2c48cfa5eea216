//! Packs an operand of gemm in the order in which the microkernel reads it.
//!
//! The operand's rows are cut into *slivers* (the micro-panels of BLIS). A sliver is column-major. A complex one
//! has *planes*, which are real matrices such as its real and imaginary parts. For three real products, the planes
//! follow each other. For one, their columns alternate.

use std::ops::Range;

use pulp::Simd;

use super::kernel::Shape;
use super::method::Method;
use crate::layout::{Block, Mask, intersect, panels};
use crate::scalar::simd::{MOST_LANES, Vector, transpose, unzip, width, zeros};
use crate::scalar::{Scalar, components, real};

/// The number of columns that packing copies at a time.
const RUN: usize = 4;

/// The most real rows in a sliver.
const LONGEST: usize = 48;

/// A packed operand with `depth` columns, within a thread's pack buffer.
#[derive(Clone, Copy)]
pub(super) struct Packed<R> {
    start: *mut R,
    /// The number of rows in a sliver. The last sliver is padded with zeros.
    width: usize,
    /// The reals that each row takes in a plane's column.
    row_len: usize,
    planes: usize,
    /// The distances from one column to the next, and from one plane to the next.
    column_step: usize,
    plane_step: usize,
    depth: usize,
}

impl<R: Scalar> Packed<R> {
    /// Lays out a block of A, for a register tile with this many real `rows`.
    #[inline(always)]
    pub fn of_a(start: *mut R, method: Method, rows: usize, depth: usize) -> Self {
        Self { width: rows / method.expansion(), row_len: method.expansion(), ..Self::of_b(start, method, rows, depth) }
    }

    /// Lays out the transpose of a block of B, for a register tile of this `width`.
    #[inline(always)]
    pub fn of_b(start: *mut R, method: Method, width: usize, depth: usize) -> Self {
        let column_step = method.expansion() * width;
        let plane_step = if method == Method::Expanded { width } else { depth * width };
        Self { start, width, row_len: 1, planes: method.reals_in_b(), column_step, plane_step, depth }
    }

    /// Returns a view that skips the first `columns` columns. The view is only for reading.
    #[inline(always)]
    pub fn after(self, columns: usize) -> Self {
        Self { start: self.at(0, 0, columns), ..self }
    }

    #[inline(always)]
    pub fn sliver(&self, index: usize, plane: usize) -> *const R {
        self.at(index, plane, 0)
    }

    /// The distance from one sliver to the next.
    #[inline(always)]
    pub fn sliver_len(&self) -> usize {
        self.planes * self.depth * self.width * self.row_len
    }

    #[inline(always)]
    fn at(&self, sliver: usize, plane: usize, column: usize) -> *mut R {
        self.start.wrapping_add(sliver * self.sliver_len() + plane * self.plane_step + column * self.column_step)
    }

    /// Packs a complex block of A for one real product. The two planes are `x` and `i x`.
    ///
    /// # Safety
    /// The buffer is large enough for `x`, which has `depth` columns.
    #[inline(always)]
    pub unsafe fn expand<T: Scalar<Real = R>, S: Simd>(&self, x: Block<T>) {
        let width = Shape::of::<R, S>().rows / 2;
        let sign = real::<R>(if x.is_conjugated() { -1.0 } else { 1.0 });
        let whole = x.rows() / width;
        let first = x.ptr();
        let ld = x.ld();
        // SAFETY: every element read lies within `x`.
        unsafe {
            if x.is_transposed() {
                for sliver in 0..whole {
                    for k in 0..self.depth {
                        self.set_expanded(width, sliver, k, sign, |i| *first.add((sliver * width + i) * ld + k));
                    }
                }
            } else {
                for columns in panels(0..self.depth, RUN) {
                    for sliver in 0..whole {
                        for k in columns.clone() {
                            self.set_expanded(width, sliver, k, sign, |i| *first.add(sliver * width + i + k * ld));
                        }
                    }
                }
            }
            let rest = x.row_range(whole * width..x.rows());
            for k in 0..if rest.is_empty() { 0 } else { self.depth } {
                self.set_expanded(width, whole, k, sign, |i| if i < rest.rows() { *rest.at(i, k) } else { T::zero() });
            }
        }
    }

    /// Sets row i of one column of an expanded sliver to `element(i)`, for each i up to `width`.
    #[inline(always)]
    unsafe fn set_expanded<T: Scalar<Real = R>>(
        &self,
        width: usize,
        sliver: usize,
        column: usize,
        sign: R,
        element: impl Fn(usize) -> T,
    ) {
        let mut elements = [T::zero(); LONGEST / 2];
        (0..width).for_each(|i| elements[i] = element(i));
        let to = self.at(sliver, 0, column).cast::<T>();
        for (i, (re, im)) in elements[..width].iter().map(|x| x.reals()).enumerate() {
            // SAFETY: the caller guarantees that the sliver fits in the buffer.
            unsafe { (*to.add(i), *to.add(width + i)) = (T::from_reals(re, sign * im), T::from_reals(-sign * im, re)) };
        }
    }

    /// Packs `x` in planes. `rows` is the number of rows in a sliver, as a constant that lets the loops be unrolled.
    ///
    /// # Safety
    /// The buffer is large enough for `x`, which has `depth` columns.
    #[inline(always)]
    pub unsafe fn fill<T: Scalar<Real = R>, S: Simd>(&self, simd: S, rows: usize, x: Block<T>) {
        // SAFETY: the caller's guarantees are passed on.
        unsafe { Self { width: rows, row_len: 1, ..*self }.fill_planes(simd, x) };
    }

    #[inline(always)]
    unsafe fn fill_planes<T: Scalar<Real = R>, S: Simd>(&self, simd: S, x: Block<T>) {
        let sign = real::<R>(if x.is_conjugated() { -1.0 } else { 1.0 });
        let whole = x.rows() / self.width;
        let lanes = width::<R, S>();
        let first = x.ptr();
        let ld = x.ld();
        // SAFETY: every element read lies within `x`.
        unsafe {
            if x.is_transposed() {
                let has_squares = self.width.is_multiple_of(lanes) && lanes > 1;
                let in_squares = if has_squares { self.depth / lanes * lanes } else { 0 };
                for sliver in 0..whole {
                    let top = first.add(sliver * self.width * ld);
                    for i in (0..self.width).step_by(lanes) {
                        for k in (0..in_squares).step_by((lanes / components::<T>()).max(1)) {
                            self.set_square(simd, self.at(sliver, 0, k).add(i), sign, top.add(i * ld + k), ld);
                        }
                    }
                    let runs = (self.depth - in_squares) / RUN;
                    for run in 0..runs {
                        for k in 0..RUN {
                            let k = in_squares + run * RUN + k;
                            self.set(sliver, k, sign, |i| *top.add(i * ld + k));
                        }
                    }
                    for k in in_squares + runs * RUN..self.depth {
                        self.set(sliver, k, sign, |i| *top.add(i * ld + k));
                    }
                }
            } else {
                for columns in panels(0..self.depth, RUN) {
                    for sliver in 0..whole {
                        for k in columns.clone() {
                            self.set_column(simd, sliver, k, sign, first.add(sliver * self.width + k * ld));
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

    /// Sets column `k` of a sliver from the contiguous elements at `from`.
    #[inline(always)]
    unsafe fn set_column<T: Scalar<Real = R>, S: Simd>(
        &self,
        simd: S,
        sliver: usize,
        k: usize,
        sign: R,
        from: *const T,
    ) {
        let lanes = width::<R, S>();
        // SAFETY: the caller guarantees that the sliver fits in the buffer, and that `from` has `self.width` elements.
        unsafe {
            if !T::IS_COMPLEX || !self.width.is_multiple_of(lanes) {
                return self.set(sliver, k, sign, |i| *from.add(i));
            }
            for vector in 0..self.width / lanes {
                let parts = unzip::<R, S>(from.add(vector * lanes).cast::<[Vector<R, S>; 2]>().read_unaligned());
                self.set_complex(simd, self.at(sliver, 0, k).add(vector * lanes), sign, parts);
            }
        }
    }

    /// Packs one square of a transposed operand. It loads a SIMD vector from each of as many stored columns as a vector
    /// has lanes, transposes them in registers, and stores the result from `to` on.
    #[inline(always)]
    unsafe fn set_square<T: Scalar<Real = R>, S: Simd>(&self, simd: S, to: *mut R, sign: R, from: *const T, ld: usize) {
        let lanes = width::<R, S>();
        let mut square = [zeros::<R, S>(); MOST_LANES];
        // SAFETY: the caller guarantees that the sliver fits in the buffer, and that each column holds a whole vector.
        unsafe {
            for (j, row) in square[..lanes].iter_mut().enumerate() {
                *row = from.add(j * ld).cast::<Vector<R, S>>().read_unaligned();
            }
            transpose::<R, S>(&mut square);
            for k in 0..lanes / components::<T>() {
                let to = to.add(k * self.column_step);
                if T::IS_COMPLEX {
                    self.set_complex(simd, to, sign, [square[2 * k], square[2 * k + 1]]);
                } else {
                    to.cast::<Vector<R, S>>().write_unaligned(square[k]);
                }
            }
        }
    }

    /// Stores one SIMD vector in each plane of a complex operand. `to` is the position in the first plane.
    #[inline(always)]
    unsafe fn set_complex<S: Simd>(&self, simd: S, to: *mut R, sign: R, [re, im]: [Vector<R, S>; 2]) {
        let sign = R::splat(simd, sign);
        // SAFETY: the caller guarantees that the sliver fits in the buffer.
        unsafe {
            let plane = |index: usize| to.add(index * self.plane_step).cast::<Vector<R, S>>();
            plane(0).write_unaligned(re);
            plane(1).write_unaligned(R::fma(simd, sign, im, zeros::<R, S>()));
            if self.planes > 2 {
                plane(2).write_unaligned(R::fma(simd, sign, im, re));
            }
        }
    }

    /// Sets row i of one column of a sliver to `element(i)`, for each i.
    #[inline(always)]
    unsafe fn set<T: Scalar<Real = R>>(&self, sliver: usize, column: usize, sign: R, element: impl Fn(usize) -> T) {
        // Copying through local arrays tells the compiler that the source and the destination do not overlap.
        let mut re = [R::zero(); LONGEST];
        let mut im = [R::zero(); LONGEST];
        for i in 0..self.width {
            (re[i], im[i]) = (element(i).reals().0, sign * element(i).reals().1);
        }
        // SAFETY: the caller guarantees that the sliver fits in the buffer.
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

    #[inline(never)]
    unsafe fn fill_last<T: Scalar<Real = R>>(&self, sliver: usize, rest: Block<T>, sign: R) {
        for k in 0..self.depth {
            // SAFETY: the caller guarantees that the sliver fits in the buffer, and only rows within `rest` are read.
            unsafe { self.set(sliver, k, sign, |i| if i < rest.rows() { *rest.at(i, k) } else { T::zero() }) };
        }
    }

    /// Zeroes the packed elements that `mask` excludes. `rows` and `cols` give the position of the packed block in the
    /// mask's matrix.
    ///
    /// # Safety
    /// A block of that shape has been packed.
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
                        let skipped = (within.start - sliver * self.width) * self.row_len;
                        // SAFETY: `within` is a range of this sliver's rows.
                        unsafe { first.add(skipped).write_bytes(0, within.len() * self.row_len) };
                    }
                }
            }
        }
    }
}
