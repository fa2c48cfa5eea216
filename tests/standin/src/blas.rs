//! Imitates the vendors' gemm, and the handles that BLAS and the solver share.

use std::ffi::c_int;
use std::sync::Mutex;

use num_complex::{Complex, ComplexFloat};

use crate::export;
use crate::machine::{Count, Status, machine, require};
use crate::memory::resolve;

#[derive(Clone, Copy)]
struct Handle {
    stream: usize,
    allows_atomics: bool,
    emulates: bool,
}

/// All handles that have been created. A handle's number is its index plus one.
static HANDLES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

fn create(allows_atomics: bool) -> Status<usize> {
    drop(machine()?);
    let mut handles = HANDLES.lock().unwrap();
    handles.push(Handle { stream: 0, allows_atomics, emulates: false });
    Ok(handles.len())
}

/// Queues `work` on the stream of a BLAS or solver handle, and counts it as one launch.
pub fn queue(handle: usize, work: impl FnOnce() -> Status + 'static) -> Status {
    let stream = HANDLES.lock().unwrap()[handle - 1].stream;
    machine()?.queue(stream, Count::Launches, 1, work)
}

/// A column-major matrix in the device's memory.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    start: *mut T,
    pub rows: usize,
    pub cols: usize,
    ld: usize,
}

impl<T> Matrix<T> {
    pub fn new(address: usize, rows: c_int, cols: c_int, ld: c_int) -> Status<Self> {
        require(rows > 0 && cols > 0 && ld >= rows, "a matrix is not empty, and its columns do not overlap")?;
        let [rows, cols, ld] = [rows, cols, ld].map(|size| size as usize);
        Ok(Self { start: resolve(address, ((cols - 1) * ld + rows) * size_of::<T>())?, rows, cols, ld })
    }

    pub fn col<'a>(self, j: usize) -> &'a mut [T] {
        assert!(j < self.cols);
        // SAFETY: the column lies within an allocation, and only one task runs at a time.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(j * self.ld), self.rows) }
    }
}

/// An operand's address, its leading dimension, and its stride in a batch.
type Operand = (usize, c_int, i64);

/// Where the matrices of a batch are.
#[derive(Clone, Copy, PartialEq)]
enum Batch {
    Strided(c_int),
    /// Each operand's address is that of an array of addresses.
    Listed(c_int),
}

/// Checks and queues a batch of products. In `codes`, 0 means no transpose, 1 transpose, and 2 conjugate transpose.
fn gemm<T: ComplexFloat + 'static>(
    handle: usize,
    codes: [c_int; 2],
    [m, n, k]: [c_int; 3],
    [alpha, beta]: [T; 2],
    [a, b, c]: [Operand; 3],
    batch: Batch,
) -> Status {
    let (Batch::Strided(count) | Batch::Listed(count)) = batch;
    require(codes.iter().all(|code| (0..3).contains(code)) && count > 0, "the operations are this vendor's")?;
    require(
        count == 1
            || batch == Batch::Listed(count)
            || c.2 >= i64::from(c.1) * i64::from(n)
            || (c.2 >= m.into() && c.2 * i64::from(count - 1) + i64::from(m) <= c.1.into()),
        "the results of a batch are disjoint",
    )?;
    let product = move |index: usize| {
        let matrix = |(first, ld, stride): Operand, code: c_int, rows: c_int, cols: c_int| {
            let address = match batch {
                Batch::Strided(_) => first + index * stride as usize * size_of::<T>(),
                // SAFETY: the entry lies within an allocation, and only one task runs at a time.
                Batch::Listed(_) => unsafe { *resolve::<usize>(first + 8 * index, 8)? },
            };
            require(batch == Batch::Strided(count) || address % 16 == 0, "a listed address is aligned to 16 bytes")?;
            let (rows, cols) = if code == 0 { (rows, cols) } else { (cols, rows) };
            Matrix::<T>::new(address, rows, cols, ld)
        };
        Status::Ok([matrix(a, codes[0], m, k)?, matrix(b, codes[1], k, n)?, matrix(c, 0, m, n)?])
    };
    // A dry run checks a strided batch too. The arrays of addresses can be read only when the product runs.
    if batch == Batch::Strided(count) {
        product(0).and(product(count as usize - 1))?;
    }
    let multiply_adds = [m, n, k, count].map(|size| size as usize).iter().product();
    machine()?.count(Count::Products, multiply_adds);
    let tiles = (m as usize).div_ceil(64) * (n as usize).div_ceil(64) * count as usize;
    machine()?.count(Count::LargeProducts, if tiles >= 220 { multiply_adds } else { 0 });
    let real_products = (size_of::<T>() / size_of::<T::Real>()).pow(2);
    let Handle { stream, allows_atomics, emulates } = HANDLES.lock().unwrap()[handle - 1];
    require(!allows_atomics, "BLAS may not use atomics, so that results repeat")?;
    machine()?.count(Count::EmulatedProducts, if emulates { multiply_adds } else { 0 });
    machine()?.clocks.advance(stream, 2 * real_products * multiply_adds);
    let seen = |x: Matrix<T>, code: c_int, i: usize, j: usize| match code {
        0 => x.col(j)[i],
        1 => x.col(i)[j],
        _ => x.col(i)[j].conj(),
    };
    queue(handle, move || {
        for index in 0..count as usize {
            let [a, b, c] = product(index)?;
            let packed: Vec<T> =
                (0..k as usize).flat_map(|l| (0..c.rows).map(move |i| seen(a, codes[0], i, l))).collect();
            for j in 0..c.cols {
                let mut sums = vec![T::zero(); c.rows];
                for (l, column) in packed.chunks_exact(c.rows).enumerate() {
                    let factor = seen(b, codes[1], l, j);
                    sums.iter_mut().zip(column).for_each(|(sum, &x)| *sum = *sum + x * factor);
                }
                c.col(j)
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(x, sum)| *x = if beta.is_zero() { alpha * sum } else { alpha * sum + beta * *x });
            }
        }
        Ok(())
    })
}

/// Reads alpha and beta, after checking their alignment.
///
/// # Safety
/// Both addresses must point to values of `T`.
unsafe fn factors<T>(addresses: [*const T; 2]) -> Status<[T; 2]> {
    require(
        addresses.iter().all(|address| address.addr().is_multiple_of(size_of::<T>())),
        "a factor is aligned to its size",
    )?;
    // SAFETY: the caller guarantees that the addresses are valid, and their alignment was checked above.
    Ok(addresses.map(|address| unsafe { address.read() }))
}

/// Exports a 3M gemm. Its work is counted separately, but is computed by the ordinary method.
macro_rules! gemm3m {
    ($t:ty, $name:literal) => {
        export! {
            [$name] (handle: usize, op_a: c_int, op_b: c_int, m: c_int, n: c_int, k: c_int, alpha: *const $t,
                     a: usize, lda: c_int, b: usize, ldb: c_int, beta: *const $t, c: usize, ldc: c_int) {
                machine()?.count(Count::Products3m, m as usize * n as usize * k as usize);
                gemm(
                    handle, [op_a, op_b], [m, n, k], factors([alpha, beta])?, [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)],
                    Batch::Strided(1)
                )
            }
        }
    };
}

gemm3m!(Complex<f32>, "cublasCgemm3m");
gemm3m!(Complex<f64>, "cublasZgemm3m");

macro_rules! gemms {
    ($t:ty, $upper:literal, $lower:literal) => {
        gemms!($t, 0, concat!("cublas", $upper, "gemm"), "_v2", "StridedBatched", "Batched");
        gemms!($t, 111, concat!("rocblas_", $lower, "gemm"), "", "_strided_batched", "_batched");
    };
    ($t:ty, $plain:literal, $stem:expr, $single:literal, $strided:literal, $listed:literal) => {
        export! {
            [concat!($stem, $single)]
                (handle: usize, op_a: c_int, op_b: c_int, m: c_int, n: c_int, k: c_int, alpha: *const $t, a: usize,
                 lda: c_int, b: usize, ldb: c_int, beta: *const $t, c: usize, ldc: c_int) {
                let operands = [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)];
                let codes = [op_a - $plain, op_b - $plain];
                gemm(handle, codes, [m, n, k], factors([alpha, beta])?, operands, Batch::Strided(1))
            }
            [concat!($stem, $strided)]
                (handle: usize, op_a: c_int, op_b: c_int, m: c_int, n: c_int, k: c_int, alpha: *const $t, a: usize,
                 lda: c_int, next_a: i64, b: usize, ldb: c_int, next_b: i64, beta: *const $t, c: usize, ldc: c_int,
                 next_c: i64, count: c_int) {
                let operands = [(a, lda, next_a), (b, ldb, next_b), (c, ldc, next_c)];
                let codes = [op_a - $plain, op_b - $plain];
                gemm(handle, codes, [m, n, k], factors([alpha, beta])?, operands, Batch::Strided(count))
            }
            [concat!($stem, $listed)]
                (handle: usize, op_a: c_int, op_b: c_int, m: c_int, n: c_int, k: c_int, alpha: *const $t, a: usize,
                 lda: c_int, b: usize, ldb: c_int, beta: *const $t, c: usize, ldc: c_int, count: c_int) {
                let operands = [(a, lda, 0), (b, ldb, 0), (c, ldc, 0)];
                let codes = [op_a - $plain, op_b - $plain];
                gemm(handle, codes, [m, n, k], factors([alpha, beta])?, operands, Batch::Listed(count))
            }
        }
    };
}

gemms!(f32, "S", "s");
gemms!(f64, "D", "d");
gemms!(Complex<f32>, "C", "c");
gemms!(Complex<f64>, "Z", "z");

export! {
    ["cublasCreate_v2", "cusolverDnCreate"] (out: *mut usize) { create(false).map(|handle| *out = handle) }
    ["rocblas_create_handle"] (out: *mut usize) { create(true).map(|handle| *out = handle) }
    ["cublasSetStream_v2", "rocblas_set_stream", "cusolverDnSetStream"] (handle: usize, stream: usize) {
        machine().map(|_| HANDLES.lock().unwrap()[handle - 1].stream = stream)
    }
    ["cublasSetMathMode"] (handle: usize, mode: c_int) {
        require([0, 8].contains(&mode), "only double precision is emulated")?;
        machine().map(|_| HANDLES.lock().unwrap()[handle - 1].emulates = mode != 0)
    }
    ["rocblas_set_atomics_mode"] (handle: usize, mode: c_int) {
        machine().map(|_| HANDLES.lock().unwrap()[handle - 1].allows_atomics = mode != 0)
    }

    // Reports the number of handles, and the number of handles that allow atomics.
    ["standin_handles"] (out: *mut [usize; 2]) {
        let handles = HANDLES.lock().unwrap();
        *out = [handles.len(), handles.iter().filter(|handle| handle.allows_atomics).count()];
        Ok(())
    }
}
