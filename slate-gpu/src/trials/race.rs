//! Times the vendor's 3M complex gemm against its ordinary gemm.

use std::rc::Rc;
use std::time::Instant;

use slate_core::device::{Accuracy, Allocation, Device, Gemm, Map, Memory, Op};
use slate_core::layout::Mask;
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::{MIN_SIZE_FOR_3M, MIN_SPEEDUP_OF_3M};

const REPETITIONS: usize = 4;

/// Returns whether the 3M gemm is clearly faster. Returns `None` if there is not enough memory for the test.
pub fn gemm3m_is_faster<T: Scalar>(gpu: Rc<dyn Device>) -> Option<bool> {
    // The test product is one of the thinnest that 3M would be used for.
    let [m, n, k] = [1, 32, 2].map(|times| times * MIN_SIZE_FOR_3M);
    let len = m * k + k * n + m * n;
    let memory = Allocation::new(gpu.clone(), Memory::Device, len * size_of::<T>(), "a trial").ok()?;
    // SAFETY: the allocation holds `len` elements, and outlives the last wait.
    let all = unsafe { memory.block::<T>(len, 1) };
    // SAFETY: the operations use only that allocation.
    let submit = |op: Op<T>| unsafe { gpu.submit(op.checked_for(&*gpu)) };
    submit(Op::Map { a: all, mask: Mask::everything(all), map: Map::Fill(T::from_parts(0.3, -0.7)) });
    let gemm =
        Gemm::new(T::one(), all.carve(0, m, k), all.carve(m * k, k, n), T::zero(), all.carve(m * k + k * n, m, n));
    let time = |accuracy: Accuracy| {
        gpu.wait();
        let start = Instant::now();
        submit(Op::Gemm(Gemm { accuracy, ..gemm }));
        gpu.wait();
        start.elapsed().as_secs_f64()
    };
    let best = |accuracy: Accuracy| (0..REPETITIONS).map(|_| time(accuracy)).fold(f64::INFINITY, f64::min);
    Some(MIN_SPEEDUP_OF_3M * best(Accuracy::Normwise) < best(Accuracy::Componentwise))
}
