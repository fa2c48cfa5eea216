//! Products, by the vendor's BLAS. A staircase is cut into large rectangles, and its edge goes through the scratch.

use std::ffi::c_int;

use slate_core::device::{Accuracy, Gemm, IndexedCopy, Map, Masked, Sizing};
use slate_core::layout::{Block, Mask, Run, Runs, panels};
use slate_core::scalar::Scalar;

use super::elementwise::{self, LeftOut};
use crate::gpu::Gpu;
use crate::trials::Method;
use crate::vendor::GemmFunction;
use crate::vendor::table::{Pointer, call};

/// A product that is thinner than this in any direction is bound by memory or latency, so 3M gains nothing.
pub const LEAST_FOR_3M: usize = 256;

pub fn run<T: Scalar>(gpu: &Gpu, gemm @ Gemm { alpha, a, b, beta, c, masked, .. }: Gemm<T>) {
    let function = function_for(gpu, gemm);
    let multiply = |a: Block<T>, b: Block<T>, beta: T, c: Block<T>| multiply_by(gpu, function, alpha, a, b, beta, c);
    let one = T::one();
    let zero = T::zero();
    let copy = |from: Block<T>, beta: T, to: Block<T>, mask: Mask| IndexedCopy {
        alpha: one,
        from,
        beta,
        to,
        rows: Runs::default(),
        cols: Runs::default(),
        mask,
        masks_source: false,
    };
    match masked {
        Masked::No => multiply(a, b, beta, c),
        Masked::C(mask) => mask.cover(0..c.rows(), 0..c.cols(), edge_scratch(gpu), |rows, cols, edge| {
            let a = a.row_range(rows.clone());
            let b = b.col_range(cols.clone());
            let Some(tile) = edge else { return multiply(a, b, beta, c.sub(rows, cols)) };
            multiply(a, b, zero, tile);
            let [rows, cols] = [rows, cols].map(|range| [Run { from: 0, to: range.start, len: range.len() }]);
            elementwise::copy_runs(gpu, &copy(tile, beta, c, mask), [&rows, &cols], LeftOut::Kept);
        }),
        Masked::A(mask) => {
            if !beta.is_one() {
                elementwise::map(
                    gpu,
                    c,
                    Mask::everything(c),
                    if beta.is_zero() { Map::Fill(zero) } else { Map::Scale(beta) },
                );
            }
            // The staircase is cut as it is stored.
            let stored = a.stored();
            let mask = if a.is_transposed() { mask.t() } else { mask };
            mask.cover(0..stored.rows(), 0..stored.cols(), edge_scratch(gpu), |rows, cols, edge| {
                if let Some(tile) = edge {
                    let [rows, cols] = [&rows, &cols].map(|range| [Run { from: range.start, to: 0, len: range.len() }]);
                    let kept_part = IndexedCopy { masks_source: true, ..copy(stored, zero, tile, mask) };
                    elementwise::copy_runs(gpu, &kept_part, [&rows, &cols], LeftOut::Cleared);
                }
                let piece = edge.unwrap_or(stored.sub(rows.clone(), cols.clone())).oriented_like(a);
                let (rows, inner) = if a.is_transposed() { (cols, rows) } else { (rows, cols) };
                multiply(piece, b.row_range(inner), one, c.row_range(rows));
            });
        }
    }
}

/// The vendor's 3M where that is allowed and faster, and else its usual gemm.
fn function_for<T: Scalar>(gpu: &Gpu, Gemm { a, c, accuracy, .. }: Gemm<T>) -> &'static GemmFunction {
    let suits = accuracy == Accuracy::Normwise && a.cols().min(c.rows()).min(c.cols()) >= LEAST_FOR_3M;
    let gemm3m = gpu.api.dialect.gemm3m(T::PRECISION).filter(|_| suits && gpu.may_use(Method::Gemm3m, T::PRECISION));
    gemm3m.unwrap_or(&gpu.api.runtime.gemm)
}

/// The first half of the lane's scratch, half a panel wide, for the edge of a staircase.
fn edge_scratch<T>(gpu: &Gpu) -> Block<T> {
    let scratch = gpu.lane().scratch.cast::<T>();
    let narrow = gpu.tuning().panel.div_ceil(2);
    scratch.carve(0, scratch.len() / 2 / narrow, narrow)
}

/// No BLAS conjugates without transposing. So such operands go through the second half of the scratch, tile by tile.
fn multiply_conjugates<T: Scalar>(gpu: &Gpu, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
    let scratch = gpu.lane().scratch.cast::<T>();
    let side = gpu.tuning().panel.div_ceil(2);
    let usable = |x: Block<T>, quarter: usize| {
        if !is_only_conjugated(x) {
            return x;
        }
        let copy = scratch.carve(scratch.len() / 4 * quarter, x.rows(), x.cols());
        elementwise::assign(gpu, x, copy);
        copy
    };
    let cut = |len: usize, x: Block<T>| panels(0..len, if is_only_conjugated(x) { side } else { len });
    for inner in panels(0..a.cols(), side) {
        for rows in cut(c.rows(), a) {
            let a = usable(a.sub(rows.clone(), inner.clone()), 2);
            let beta = if inner.start == 0 { beta } else { T::one() };
            for cols in cut(c.cols(), b) {
                multiply(gpu, alpha, a, usable(b.sub(inner.clone(), cols.clone()), 3), beta, c.sub(rows.clone(), cols));
            }
        }
    }
}

fn is_only_conjugated<T>(x: Block<T>) -> bool {
    x.is_conjugated() && !x.is_transposed()
}

/// cuBLAS loads a complex factor with an instruction that needs more alignment than Rust gives it.
#[repr(C, align(16))]
struct Aligned<T>(T);

impl<T> Aligned<T> {
    fn pointer(&self) -> Pointer {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// `c = alpha a b + beta c`.
pub fn multiply<T: Scalar>(gpu: &Gpu, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
    multiply_by(gpu, &gpu.api.runtime.gemm, alpha, a, b, beta, c);
}

fn multiply_by<T: Scalar>(
    gpu: &Gpu,
    function: &GemmFunction,
    alpha: T,
    a: Block<T>,
    b: Block<T>,
    beta: T,
    c: Block<T>,
) {
    if is_only_conjugated(a) || is_only_conjugated(b) {
        return multiply_conjugates(gpu, alpha, a, b, beta, c);
    }
    let factors = [alpha, beta].map(Aligned);
    let [alpha, beta] = factors.each_ref().map(Aligned::pointer);
    let [op_a, op_b, m, n, k, lda, ldb, ldc] = integers(gpu, a, b, c);
    let [a, b, c] = [a, b, c].map(|x| x.ptr().cast());
    // SAFETY: see the folder's note. The factors are read before the call returns.
    gpu.must(unsafe {
        call!(function, T::PRECISION, (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))
    });
}

/// The first of some blocks of one shape, and the distance to the next.
pub type Strided<T> = (Block<T>, usize);

/// `count` products in one call.
pub fn multiply_each<T: Scalar>(
    gpu: &Gpu,
    count: usize,
    alpha: T,
    a: Strided<T>,
    b: Strided<T>,
    beta: T,
    c: Strided<T>,
) {
    if count == 1 {
        return multiply(gpu, alpha, a.0, b.0, beta, c.0);
    }
    let factors = [alpha, beta].map(Aligned);
    let [alpha, beta] = factors.each_ref().map(Aligned::pointer);
    let [op_a, op_b, m, n, k, lda, ldb, ldc] = integers(gpu, a.0, b.0, c.0);
    let count = narrowed(gpu, count);
    let [(a, next_a), (b, next_b), (c, next_c)] = [a, b, c].map(|(first, stride)| (first.ptr().cast(), stride as i64));
    // SAFETY: see the folder's note. The factors are read before the call returns.
    gpu.must(unsafe {
        call!(
            gpu.api.runtime.batched_gemm,
            T::PRECISION,
            (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, next_a, b, ldb, next_b, beta, c, ldc, next_c, count)
        )
    });
}

/// BLAS's TRANSA, TRANSB, M, N, K, LDA, LDB and LDC.
fn integers<T>(gpu: &Gpu, a: Block<T>, b: Block<T>, c: Block<T>) -> [c_int; 8] {
    let code =
        |x: Block<T>| gpu.api.dialect.operations()[usize::from(x.is_transposed()) + usize::from(x.is_conjugated())];
    let [m, n, k, lda, ldb, ldc] =
        [c.rows(), c.cols(), a.cols(), a.ld(), b.ld(), c.ld()].map(|size| narrowed(gpu, size));
    [code(a), code(b), m, n, k, lda, ldb, ldc]
}

/// A size as the vendors' libraries take it.
fn narrowed(gpu: &Gpu, size: usize) -> c_int {
    size.try_into()
        .unwrap_or_else(|_| gpu.fail(&format!("a local dimension of {size} is too large for the vendor's BLAS")))
}
