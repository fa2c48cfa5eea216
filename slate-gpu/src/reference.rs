//! Times the vendors' own routines on one GPU, so that the tester can compare ours with them.

use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Instant;

use slate_core::device::{Allocation, Device, Memory};
use slate_core::layout::{Block, HostBlock};
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::ops::multiply;
use crate::vendor::table::call;
use crate::vendor::{Vendor, cuda};

fn opened() -> Result<Rc<Gpu>, String> {
    Gpu::opened().ok_or_else(|| "the vendor's routines need the target Devices".into())
}

/// Allocates a matrix on the GPU, and uploads its elements one column at a time.
fn upload<T: Scalar>(
    gpu: &Rc<Gpu>,
    (rows, cols): (usize, usize),
    element: impl Fn(usize, usize) -> T,
) -> Result<(Block<T>, Allocation), String> {
    let bytes = rows.saturating_mul(cols).saturating_mul(size_of::<T>());
    let memory = Allocation::new(gpu.clone(), Memory::Device, bytes, "the vendor's routine")
        .map_err(|failure| failure.to_string())?;
    // SAFETY: the allocation is returned together with the block, and each host column lives until its upload has been
    // waited for.
    unsafe {
        let matrix = memory.block(rows, cols);
        for j in 0..cols {
            let mut column: Vec<T> = (0..rows).map(|i| element(i, j)).collect();
            gpu.upload(
                HostBlock::from_raw(column.as_mut_ptr(), rows, 1, rows).cast(),
                matrix.col_range(j..j + 1).cast(),
            );
            gpu.wait();
        }
        Ok((matrix, memory))
    }
}

fn timed(gpu: &Gpu, operation: &'static str, queue: impl FnOnce()) -> f64 {
    let _current = gpu.begin(operation);
    let start = Instant::now();
    queue();
    gpu.wait();
    start.elapsed().as_secs_f64()
}

/// Returns the seconds that the vendor's BLAS takes for a product of sizes m, n and k on this rank's GPU.
///
/// # Errors
/// Fails if no GPU is open, or if the matrices do not fit in its memory.
pub fn time_gemm<T: Scalar>([m, n, k]: [usize; 3], element: impl Fn(usize, usize) -> T) -> Result<f64, String> {
    let gpu = opened()?;
    let [a, b, c] = [(m, k), (k, n), (m, n)].map(|shape| upload(&gpu, shape, &element));
    let a = a?;
    let b = b?;
    let c = c?;
    Ok(timed(&gpu, "the vendor's gemm", || multiply(&gpu, T::one(), a.0, b.0, T::one(), c.0)))
}

/// Returns the seconds that cuSOLVER takes on this rank's GPU for the eigenproblem with this `lower` triangle. Returns
/// `None` on an AMD GPU.
///
/// # Errors
/// Fails if no GPU is open, if the problem does not fit in its memory, or if cuSOLVER fails.
pub fn time_heev<T: Scalar>(n: usize, vectors: bool, lower: impl Fn(usize, usize) -> T) -> Result<Option<f64>, String> {
    let gpu = opened()?;
    if gpu.api.vendor != Vendor::Cuda {
        return Ok(None);
    }
    let functions = cuda::Eigensolver::load(Vendor::Cuda)?;
    let _current = gpu.enter();
    let a = upload(&gpu, (n, n), |i, j| if i < j { T::zero() } else { lower(i, j) })?;
    let values = upload(&gpu, (n, 1), |_, _| T::zero())?;
    let info = upload(&gpu, (1, 1), |_, _| 0f32)?;
    let job = if vectors { cuda::VECTORS } else { cuda::VALUES };
    let order = n as i64;
    let lda = order.max(1);
    let [kind, real_kind] = [T::PRECISION, T::Real::PRECISION]
        .map(|precision| [cuda::TYPE_S, cuda::TYPE_D, cuda::TYPE_C, cuda::TYPE_Z][precision as usize]);
    let mut on_device = 0;
    let mut on_host = 0;
    let mut code = 0i32;
    let a = a.0.ptr().cast();
    let values = values.0.ptr().cast();
    let describe = |failure| gpu.api.describe(&failure);
    // SAFETY: the arrays have the sizes that cuSOLVER asks for, and live until the waits are over.
    unsafe {
        let mut solver = null_mut();
        call!(functions.create, (&mut solver))
            .and_then(|()| call!(functions.set_stream, (solver, gpu.lane().stream)))
            .map_err(describe)?;
        call!(
            functions.workspace,
            (
                solver,
                null_mut(),
                job,
                cuda::LOWER,
                order,
                kind,
                a,
                lda,
                real_kind,
                values,
                kind,
                &mut on_device,
                &mut on_host
            )
        )
        .map_err(describe)?;
        let work = Allocation::new(gpu.clone(), Memory::Device, on_device, "cuSOLVER")
            .map_err(|failure| failure.to_string())?;
        let mut host_work = vec![0u8; on_host];
        let seconds = timed(&gpu, "cuSOLVER's eigensolver", || {
            gpu.lane();
            gpu.or_abort(call!(
                functions.solve,
                (
                    solver,
                    null_mut(),
                    job,
                    cuda::LOWER,
                    order,
                    kind,
                    a,
                    lda,
                    real_kind,
                    values,
                    kind,
                    work.ptr(),
                    on_device,
                    host_work.as_mut_ptr().cast(),
                    on_host,
                    info.0.ptr().cast()
                )
            ));
        });
        gpu.download(info.0.cast(), HostBlock::from_raw(&raw mut code, 1, 1, 1).cast());
        gpu.wait();
        call!(functions.destroy, (solver)).map_err(describe)?;
        if code == 0 { Ok(Some(seconds)) } else { Err(format!("cuSOLVER's eigensolver returned info = {code}")) }
    }
}
