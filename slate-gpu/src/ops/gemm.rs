//! Matrix products, by the vendor's BLAS.
//!
//! A masked operand has the shape of a staircase. It is cut into large rectangles, and the tiles on its edge go through
//! the lane's scratch buffer.

use std::ffi::c_int;

use slate_core::device::{Accuracy, Gemm, IndexedCopy, Map, Masked};
use slate_core::layout::{Block, Mask, Run, Runs, panels};
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MIN_SIZE_FOR_3M;

use super::elementwise::{self, LeftOut};
use crate::gpu::{Gpu, MayUse, Method};
use crate::vendor::GemmFunction;
use crate::vendor::table::{Pointer, call};

pub fn run<T: Scalar>(gpu: &Gpu, gemm @ Gemm { alpha, a, b, beta, c, masked, .. }: Gemm<T>, may_use: MayUse<'_>) {
    let function = function_for(gpu, gemm, may_use);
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
            // The staircase is cut in its stored orientation, before any transposition.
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

/// Returns the vendor's 3M gemm where it is allowed and faster, and otherwise the ordinary gemm.
fn function_for<T: Scalar>(
    gpu: &Gpu,
    Gemm { a, c, accuracy, .. }: Gemm<T>,
    may_use: MayUse<'_>,
) -> &'static GemmFunction {
    let suits = accuracy == Accuracy::Normwise && a.cols().min(c.rows()).min(c.cols()) >= MIN_SIZE_FOR_3M;
    let gemm3m = gpu.api.dialect.gemm3m(T::PRECISION).filter(|_| suits && may_use(Method::Gemm3m));
    gemm3m.unwrap_or(&gpu.api.runtime.gemm)
}

/// Returns the workspace for the edge of a staircase: the first half of the lane's scratch, as a matrix that is half a
/// panel wide.
fn edge_scratch<T>(gpu: &Gpu) -> Block<T> {
    let scratch = gpu.lane().scratch.cast::<T>();
    let narrow = gpu.tuning.get().panel.div_ceil(2);
    scratch.carve(0, scratch.len() / 2 / narrow, narrow)
}

/// Computes a product in which an operand is conjugated but not transposed, which no BLAS supports. Such an operand is
/// conjugated tile by tile into the second half of the lane's scratch.
fn multiply_conjugates<T: Scalar>(gpu: &Gpu, alpha: T, a: Block<T>, b: Block<T>, beta: T, c: Block<T>) {
    let scratch = gpu.lane().scratch.cast::<T>();
    let side = gpu.tuning.get().panel.div_ceil(2);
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

/// Aligns alpha or beta to 16 bytes. cuBLAS loads a complex scalar with an instruction that needs more alignment than
/// Rust gives it.
#[repr(C, align(16))]
struct Aligned<T>(T);

impl<T> Aligned<T> {
    fn pointer(&self) -> Pointer {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// Computes `c = alpha a b + beta c` with the vendor's ordinary gemm.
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
    // SAFETY: the operation owns `a`, `b` and `c`. BLAS reads alpha and beta before the call returns.
    gpu.or_abort(unsafe {
        call!(function, T::PRECISION, (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))
    });
}

/// An operand of a strided batch: the first matrix, and the stride to the next one, in elements.
pub type Strided<T> = (Block<T>, usize);

/// Computes `count` products `c = alpha a b + beta c` in one call of the strided batched gemm.
pub fn multiply_batched<T: Scalar>(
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
    let count = to_c_int(gpu, count);
    let [(a, next_a), (b, next_b), (c, next_c)] = [a, b, c].map(|(first, stride)| (first.ptr().cast(), stride as i64));
    // SAFETY: the operation owns all matrices of the batch. BLAS reads alpha and beta before the call returns.
    gpu.or_abort(unsafe {
        call!(
            gpu.api.runtime.batched_gemm,
            T::PRECISION,
            (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, next_a, b, ldb, next_b, beta, c, ldc, next_c, count)
        )
    });
}

/// Returns BLAS's arguments TRANSA, TRANSB, M, N, K, LDA, LDB and LDC.
fn integers<T>(gpu: &Gpu, a: Block<T>, b: Block<T>, c: Block<T>) -> [c_int; 8] {
    let code =
        |x: Block<T>| gpu.api.dialect.operations()[usize::from(x.is_transposed()) + usize::from(x.is_conjugated())];
    let [m, n, k, lda, ldb, ldc] =
        [c.rows(), c.cols(), a.cols(), a.ld(), b.ld(), c.ld()].map(|size| to_c_int(gpu, size));
    [code(a), code(b), m, n, k, lda, ldb, ldc]
}

/// Converts a size to the 32-bit integer that the vendors' libraries take, and ends the job if it does not fit.
fn to_c_int(gpu: &Gpu, size: usize) -> c_int {
    size.try_into()
        .unwrap_or_else(|_| gpu.fail(&format!("a local dimension of {size} is too large for the vendor's BLAS")))
}
