//! The QR factorization of a strip in a few launches. Blocks of threads factor slices of it, and then slices of the stack of their
//! triangles (TSQR). The Householder form is reconstructed from Q (Ballard and others, J. Parallel Distrib. Comput. 85, 2015).

use std::ptr::null_mut;

use slate_core::device::Sizing;
use slate_core::layout::Block;
use slate_core::scalar::{Scalar, components};

use crate::gpu::Gpu;
use crate::gpu::launch::{MOST_BLOCKS, Threads, launch};

/// A block of `factor_slices`, or of `reconstruct_strip`.
const SLICE_THREADS: [usize; 2] = [32, 8];

/// A block of `multiply_slices`.
const ROW_THREADS: usize = 64;

/// The way for strips up to some size.
#[derive(Clone, Copy)]
pub struct Tsqr<'a, T> {
    gpu: &'a Gpu,
    /// The most rows in a slice.
    height: usize,
    /// A slice has a multiple of so many. A triangle that was cut in two would give a slice small pivots beside large elements.
    unit: usize,
    scratch: Block<T>,
}

impl<'a, T: Scalar> Tsqr<'a, T> {
    /// For strips of at most this shape, unless they are too tall for the `scratch`, or slices are not wanted.
    pub fn new(gpu: &'a Gpu, (rows, cols): (usize, usize), scratch: Block<T>) -> Option<Self> {
        let wanted = gpu.tuning().slice_rows / components::<T>();
        let height = wanted.max(4 * cols);
        // Each stack has at most half the rows of the one before.
        let squares = 2 * rows.div_ceil(height) + 2;
        (wanted > 0 && squares <= MOST_BLOCKS && squares * cols * cols <= scratch.len()).then_some(Self {
            gpu,
            height,
            unit: 1,
            scratch,
        })
    }

    /// Leaves V in `v`, with its ones and zeros.
    pub fn factor(self, v: Block<T>, r: Block<T>, taus: Block<T>) {
        let n = v.cols();
        if v.rows() <= self.height {
            return self.factor_slices(v, 1, r, taus.ptr());
        }
        self.orthonormalize(v, r);
        let u_inverse = self.scratch.carve(0, n, n);
        let threads = Threads::Blocks([1, 1], SLICE_THREADS);
        // SAFETY: see the folder's note.
        unsafe {
            launch!(
                self.gpu,
                T,
                c"reconstruct_strip",
                threads,
                v.ptr(),
                n,
                v.ld(),
                u_inverse.ptr(),
                r.ptr(),
                r.ld(),
                taus.ptr()
            )
        };
        self.multiply_slices(v.row_range(n..v.rows()), u_inverse);
    }

    /// `a = Q R`, with Q in its place.
    fn orthonormalize(self, a: Block<T>, r: Block<T>) {
        let count = a.rows().div_ceil(self.height / self.unit * self.unit);
        if count == 1 {
            return self.factor_slices(a, 1, r, null_mut());
        }
        let stack = self.scratch.carve(0, count * a.cols(), a.cols());
        let scratch = self.scratch.row_range(stack.len()..self.scratch.len());
        self.factor_slices(a, count, stack, null_mut());
        Self { scratch, unit: a.cols(), ..self }.orthonormalize(stack, r);
        self.multiply_slices(a, stack);
    }

    fn factor_slices(self, a: Block<T>, count: usize, r: Block<T>, taus: *mut T) {
        let threads = Threads::Blocks([count, 1], SLICE_THREADS);
        // SAFETY: see the folder's note.
        unsafe {
            launch!(
                self.gpu,
                T,
                c"factor_slices",
                threads,
                a.ptr(),
                a.rows(),
                self.unit,
                a.cols(),
                a.ld(),
                r.ptr(),
                r.ld(),
                taus
            )
        };
    }

    fn multiply_slices(self, a: Block<T>, squares: Block<T>) {
        let count = squares.rows() / a.cols();
        let threads = Threads::Blocks([a.rows().div_ceil(count * ROW_THREADS), count], [ROW_THREADS, 1]);
        // SAFETY: see the folder's note.
        unsafe {
            launch!(
                self.gpu,
                T,
                c"multiply_slices",
                threads,
                a.ptr(),
                a.rows(),
                self.unit,
                a.cols(),
                a.ld(),
                squares.ptr(),
                squares.ld()
            )
        };
    }
}
