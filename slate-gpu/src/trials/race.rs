//! Times the vendor's 3M beside its usual gemm.

use std::rc::Rc;
use std::time::Instant;

use slate_core::device::{Accuracy, Allocation, Device, Gemm, Map, Memory, Op};
use slate_core::layout::{Block, Mask};
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::ops::{self, LEAST_FOR_3M};

/// A nearer race would be won by chance, and results would then differ between machines of one kind.
const LEAD: f64 = 1.1;

const HEATS: usize = 4;

/// `None` if there is no memory to find out.
pub fn is_won_by_3m<T: Scalar>(gpu: Rc<Gpu>) -> Option<bool> {
    // The thinnest products that it would be given.
    let [m, n, k] = [1, 32, 2].map(|times| times * LEAST_FOR_3M);
    let len = m * k + k * n + m * n;
    let memory = Allocation::new(gpu.clone(), Memory::Device, len * size_of::<T>(), "a trial").ok()?;
    // SAFETY: the allocation is that large, and outlives the last wait.
    let all = unsafe { Block::<T>::from_raw(memory.ptr(), len, 1, len) };
    ops::run(&gpu, Op::Map { a: all, mask: Mask::everything(all), map: Map::Fill(T::from_parts(0.3, -0.7)) });
    let gemm =
        Gemm::new(T::one(), all.carve(0, m, k), all.carve(m * k, k, n), T::zero(), all.carve(m * k + k * n, m, n));
    let time = |accuracy: Accuracy| {
        gpu.wait();
        let start = Instant::now();
        ops::run(&gpu, Op::Gemm(Gemm { accuracy, ..gemm }));
        gpu.wait();
        start.elapsed().as_secs_f64()
    };
    let best = |accuracy: Accuracy| (0..HEATS).map(|_| time(accuracy)).fold(f64::INFINITY, f64::min);
    Some(LEAD * best(Accuracy::Normwise) < best(Accuracy::Componentwise))
}
