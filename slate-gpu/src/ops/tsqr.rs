//! The QR factorization of a strip of columns in a few kernel launches, by TSQR.
//!
//! Each thread block factors one slice of rows. The slices' R factors are stacked, and the stack is factored in the
//! same way. The Householder form is then reconstructed from Q (Ballard and others, J. Parallel Distrib. Comput. 85,
//! 2015).

use std::ptr::null_mut;

use slate_core::layout::Block;
use slate_core::scalar::{Scalar, components};

use crate::gpu::Gpu;
use crate::gpu::launch::{MAX_BLOCKS, Threads, launch};

/// The thread block dimensions of `factor_slices` and `reconstruct_strip`.
const SLICE_THREADS: [usize; 2] = [32, 8];

/// The number of threads in a block of `multiply_slices`.
const ROW_THREADS: usize = 64;

/// The slice size and workspace for TSQR on strips up to a given shape.
#[derive(Clone, Copy)]
pub struct Tsqr<'a, T> {
    gpu: &'a Gpu,
    /// The maximum number of rows in a slice.
    height: usize,
    /// A slice's rows are a multiple of this number, so that no triangle of a stack is split between two slices. A
    /// split triangle would give a slice small pivots beside large elements.
    unit: usize,
    scratch: Block<T>,
}

impl<'a, T: Scalar> Tsqr<'a, T> {
    /// Prepares TSQR for strips of at most this shape. Returns `None` if the strips are too tall for `scratch` or for
    /// one launch, or if the block sizes turn slicing off.
    pub fn new(gpu: &'a Gpu, (rows, cols): (usize, usize), scratch: Block<T>) -> Option<Self> {
        let wanted = gpu.tuning.get().slice_rows / components::<T>();
        let height = wanted.max(4 * cols);
        // Each stack of R factors has at most half the rows of the previous stack.
        let squares = 2 * rows.div_ceil(height) + 2;
        (wanted > 0 && squares <= MAX_BLOCKS && squares * cols * cols <= scratch.len()).then_some(Self {
            gpu,
            height,
            unit: 1,
            scratch,
        })
    }

    /// Factors the strip `v`, and sets `r` and `taus`. It overwrites `v` with V, including V's ones and zeros.
    pub fn factor(self, v: Block<T>, r: Block<T>, taus: Block<T>) {
        let n = v.cols();
        if v.rows() <= self.height {
            return self.factor_slices(v, 1, r, taus.ptr());
        }
        self.orthonormalize(v, r);
        let u_inverse = self.scratch.carve(0, n, n);
        let threads = Threads::Blocks([1, 1], SLICE_THREADS);
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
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

    /// Factors `a = Q R`, and overwrites `a` with the explicit Q.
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
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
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
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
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
