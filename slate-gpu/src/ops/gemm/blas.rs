//! Calls the vendor's gemm, for one product or for a batch of products with equal shapes.

use std::ffi::c_int;

use slate_core::device::Gemm;
use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::gpu::tables::MAX_TABLE_BYTES;
use crate::vendor::GemmFunction;
use crate::vendor::table::{Pointer, call};

/// Aligns alpha or beta to 16 bytes. cuBLAS loads a complex scalar with an instruction that needs more alignment than
/// Rust gives it.
#[repr(C, align(16))]
struct Aligned<T>(T);

impl<T> Aligned<T> {
    fn pointer(&self) -> Pointer {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// Computes an unmasked product with one call of `function`.
pub fn multiply_by<T: Scalar>(gpu: &Gpu, function: &GemmFunction, Gemm { alpha, a, b, beta, c, .. }: Gemm<T>) {
    let factors = [alpha, beta].map(Aligned);
    let [alpha, beta] = factors.each_ref().map(Aligned::pointer);
    let [op_a, op_b, m, n, k, lda, ldb, ldc] = integers(gpu, a, b, c);
    let [a, b, c] = [a, b, c].map(|x| x.ptr().cast());
    // SAFETY: the operation owns `a`, `b` and `c`. BLAS reads alpha and beta before the call returns.
    gpu.or_abort(unsafe {
        call!(function, T::PRECISION, (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))
    });
}

/// The operands `[a, b, c]` of one product in a batch.
type Operands<T> = [Block<T>; 3];

/// Computes `c = alpha a b + beta c` for each of the `products`. All have the same shapes, orientations and leading
/// dimensions.
pub fn multiply_listed<T: Scalar>(gpu: &Gpu, alpha: T, beta: T, products: &[Operands<T>]) {
    // The vendor chooses its kernel without seeing the addresses in a list, so it may rely on their alignment.
    let is_aligned =
        |blocks: &Operands<T>| blocks.iter().all(|x| x.ptr().addr().is_multiple_of(align_of::<Aligned<T>>()));
    let (aligned, others): (Vec<_>, Vec<_>) = products.iter().copied().partition(is_aligned);
    multiply_through_addresses(gpu, alpha, beta, &aligned);
    multiply_in_runs(gpu, alpha, beta, &others);
}

/// Computes each run of equally spaced `products` as one strided batch.
fn multiply_in_runs<T: Scalar>(gpu: &Gpu, alpha: T, beta: T, mut products: &[Operands<T>]) {
    let strides = |pair: &[Operands<T>]| {
        let [a, b, c] = [0, 1, 2].map(|x| pair[1][x].ptr().addr().checked_sub(pair[0][x].ptr().addr()));
        let strides = [a?, b?, c?].map(|bytes| bytes / size_of::<T>());
        let c = pair[0][2];
        (strides[2] == c.rows() || strides[2] >= c.ld() * c.cols()).then_some(strides)
    };
    while let [[a, b, c], ..] = *products {
        let first = products.get(..2).and_then(strides);
        let count = 1 + products.windows(2).take_while(|pair| first.is_some() && strides(pair) == first).count();
        let [next_a, next_b, next_c] = first.unwrap_or_default();
        multiply_batched(gpu, count, alpha, (a, next_a), (b, next_b), beta, (c, next_c));
        products = &products[count..];
    }
}

/// Computes the `products` by the batched gemm that takes arrays of addresses.
fn multiply_through_addresses<T: Scalar>(gpu: &Gpu, alpha: T, beta: T, products: &[Operands<T>]) {
    let factors = [alpha, beta].map(Aligned);
    let [alpha, beta] = factors.each_ref().map(Aligned::pointer);
    for products in products.chunks(MAX_TABLE_BYTES / size_of::<Pointer>()) {
        let [a, b, c] = products[0];
        let [op_a, op_b, m, n, k, lda, ldb, ldc] = integers(gpu, a, b, c);
        let addresses = [0, 1, 2].map(|operand| Vec::from_iter(products.iter().map(|blocks| blocks[operand].ptr())));
        let [a, b, c] = gpu.upload_tables(addresses.each_ref().map(Vec::as_slice));
        let count = to_c_int(gpu, products.len());
        // SAFETY: the operation owns all matrices of the batch. BLAS reads alpha and beta before the call returns.
        gpu.or_abort(unsafe {
            call!(
                gpu.api.runtime.listed_gemm,
                T::PRECISION,
                (gpu.lane().blas, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count)
            )
        });
    }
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
        return multiply_by(gpu, &gpu.api.runtime.gemm, Gemm::new(alpha, a.0, b.0, beta, c.0));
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
