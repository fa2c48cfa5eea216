//! Times the vendors' own routines on one GPU, so that the tester can compare ours with them.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Instant;

use slate_core::device::{Allocation, Device, Memory};
use slate_core::layout::{Block, HostBlock};
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::ops::multiply;
use crate::vendor::table::{Failure, Pointer, call};
use crate::vendor::{Vendor, cuda, hip};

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

fn timed(gpu: &Gpu, operation: &'static str, queue: impl FnOnce() -> Result<(), Failure>) -> Result<f64, String> {
    let _current = gpu.begin(operation);
    let start = Instant::now();
    let outcome = queue();
    gpu.wait();
    outcome.map(|()| start.elapsed().as_secs_f64()).map_err(|failure| gpu.api.describe(&failure))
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
    timed(&gpu, "the vendor's gemm", || {
        multiply(&gpu, T::one(), a.0, b.0, T::one(), c.0);
        Ok(())
    })
}

/// Returns the seconds that cuSOLVER or rocSOLVER takes on this rank's GPU for the eigenproblem with this `lower`
/// triangle. If cuSOLVER has a one-stage and a two-stage algorithm, both are timed, and the faster one counts.
///
/// # Errors
/// Fails if no GPU is open, if the problem does not fit in its memory, or if the vendor's solver fails.
pub fn time_heev<T: Scalar>(n: usize, vectors: bool, lower: impl Fn(usize, usize) -> T) -> Result<f64, String> {
    let gpu = opened()?;
    let _current = gpu.enter();
    let time = |solve: &dyn Fn(Eigenproblem<T>) -> Result<f64, String>| {
        let (a, _a) = upload(&gpu, (n, n), |i, j| if i < j { T::zero() } else { lower(i, j) })?;
        let (values, _values) = upload(&gpu, (n, 2), |_, _| T::zero())?;
        let (info, _info) = upload(&gpu, (1, 1), |_, _| 0f32)?;
        let seconds = solve(Eigenproblem { a, values, info: info.ptr().cast(), vectors })?;
        let mut code = 0i32;
        // SAFETY: `code` has the size of `info`, and outlives the wait.
        unsafe { gpu.download(info.cast(), HostBlock::from_raw(&raw mut code, 1, 1, 1).cast()) };
        gpu.wait();
        if code == 0 { Ok(seconds) } else { Err(format!("the vendor's eigensolver returned info = {code}")) }
    };
    if gpu.api.vendor == Vendor::Hip {
        return time(&|problem| time_rocsolver(&gpu, problem));
    }

    let functions = cuda::Eigensolver::load(Vendor::Cuda)?;
    let describe = |failure| gpu.api.describe(&failure);
    let mut solver = null_mut();
    let mut options = null_mut();
    // SAFETY: the handles are created here, and destroyed after their last use.
    unsafe {
        call!(functions.create, (&mut solver))
            .and_then(|()| call!(functions.set_stream, (solver, gpu.lane().stream)))
            .and_then(|()| call!(functions.create_options, (&mut options)))
            .map_err(describe)?;
        let solve = |problem| time_cusolver(&gpu, &functions, [solver, options], problem);
        // A release that has only one algorithm refuses the choice. The second may also lack memory.
        let choose = |algorithm| call!(functions.set_algorithm, (options, cuda::EIGENSOLVER, algorithm)).is_ok();
        let in_two_stages = choose(cuda::TWO_STAGES).then(|| time(&solve).ok()).flatten();
        choose(cuda::ONE_STAGE);
        let in_one_stage = time(&solve);
        call!(functions.destroy_options, (options)).and(call!(functions.destroy, (solver))).map_err(describe)?;
        Ok(in_one_stage?.min(in_two_stages.unwrap_or(f64::INFINITY)))
    }
}

/// The arguments of a vendor's eigensolver, on the GPU.
struct Eigenproblem<T> {
    a: Block<T>,
    /// One column for the eigenvalues, and one of workspace.
    values: Block<T>,
    info: *mut c_int,
    vectors: bool,
}

fn time_cusolver<T: Scalar>(
    gpu: &Rc<Gpu>,
    functions: &cuda::Eigensolver,
    [solver, options]: [Pointer; 2],
    Eigenproblem { a, values, info, vectors }: Eigenproblem<T>,
) -> Result<f64, String> {
    let job = if vectors { cuda::VECTORS } else { cuda::VALUES };
    let [n, lda] = [a.rows(), a.rows().max(1)].map(|size| size as i64);
    let [kind, real_kind] = [T::PRECISION, T::Real::PRECISION]
        .map(|precision| [cuda::TYPE_S, cuda::TYPE_D, cuda::TYPE_C, cuda::TYPE_Z][precision as usize]);
    let [a, values] = [a, values].map(|x| x.ptr().cast());
    let mut on_device = 0;
    let mut on_host = 0;
    // SAFETY: the arrays have the sizes that cuSOLVER asks for, and live until the wait is over.
    unsafe {
        call!(
            functions.workspace,
            (solver, options, job, cuda::LOWER, n, kind, a, lda, real_kind, values, kind, &mut on_device, &mut on_host)
        )
        .map_err(|failure| gpu.api.describe(&failure))?;
        let work = Allocation::new(gpu.clone(), Memory::Device, on_device, "cuSOLVER")
            .map_err(|failure| failure.to_string())?;
        let mut host_work = vec![0u8; on_host];
        timed(gpu, "cuSOLVER's eigensolver", || {
            gpu.lane();
            call!(
                functions.solve,
                (
                    solver,
                    options,
                    job,
                    cuda::LOWER,
                    n,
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
                    info
                )
            )
        })
    }
}

/// rocSOLVER keeps its workspace in a BLAS handle. It gets a handle of its own, with the vendor's default settings.
fn time_rocsolver<T: Scalar>(
    gpu: &Gpu,
    Eigenproblem { a, values, info, vectors }: Eigenproblem<T>,
) -> Result<f64, String> {
    let hip::Eigensolver { destroy_blas, s, d, c, z } = hip::Eigensolver::load(Vendor::Hip)?;
    let function = &[s, d, c, z][T::PRECISION as usize];
    let job = if vectors { hip::VECTORS } else { hip::VALUES };
    let n = c_int::try_from(a.rows()).map_err(|_| "the matrix is too large for rocSOLVER")?;
    let [a, values, work] = [a, values, values.col_range(1..2)].map(|x| x.ptr().cast());
    let describe = |failure| gpu.api.describe(&failure);
    let mut blas = null_mut();
    // SAFETY: the arrays have the sizes that rocSOLVER needs. They and the handle live until the wait is over.
    unsafe {
        call!(gpu.api.runtime.create_blas, (&mut blas)).map_err(describe)?;
        let seconds = timed(gpu, "rocSOLVER's eigensolver", || {
            call!(gpu.api.runtime.set_blas_stream, (blas, gpu.lane().stream))?;
            call!(function, (blas, job, hip::LOWER, n, a, n.max(1), values, work, info))
        });
        call!(destroy_blas, (blas)).map_err(describe)?;
        seconds
    }
}
