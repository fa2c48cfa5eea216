//! Multiplies the reflectors of g sweeps and g / b steps into one dense unitary matrix U of order 2g, and applies U by
//! gemm. This takes twice the useful flops, but runs at the rate of a large gemm. Here b is the bandwidth.
//!
//! Each U overlaps the next one by half. A product cannot be done in place, so the rows that a U acts on are copied to
//! a buffer called a window. Two windows are used alternately.
//!
//! ```text
//!   g rows | done    |        | carried |
//!   g rows | carried |  =  U  | fresh   |
//! ```

use slate_core::device::{Accuracy, Gemm};
use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;
use slate_core::tuning::gpu::MIN_COLUMNS_PER_DENSE_ROW;

use super::super::elementwise::assign;
use super::super::gemm;
use super::staggered::{Staggered, shapes};
use super::{Batch, Scratch, Sizes, aligned_len};
use crate::gpu::launch::{Threads, launch};
use crate::gpu::{Gpu, MayUse};

/// The dimensions of the matrices U of one batch.
#[derive(Clone, Copy)]
struct Shape {
    /// Half of U's order. This is g, a multiple of the bandwidth.
    half: usize,
    /// The number of steps in one U.
    steps: usize,
    /// The batch's sizes, with the steps rounded up to a whole number of Us.
    sizes: Sizes,
}

impl Shape {
    fn new(sizes: Sizes) -> Self {
        let steps = sizes.sweeps.div_ceil(sizes.band);
        Self { half: steps * sizes.band, steps, sizes: Sizes { steps: sizes.steps.next_multiple_of(steps), ..sizes } }
    }

    /// Returns the shapes of four buffers: the Us that are formed together, side by side; the products Vᴴ U; and the
    /// two windows.
    fn buffers(self) -> [(usize, usize); 4] {
        let order = 2 * self.half;
        let cols = order * self.sizes.steps / self.steps;
        [(order, cols), (self.sizes.band, cols), (order, self.sizes.cols), (order, self.sizes.cols)]
    }
}

/// Returns whether Z has enough columns for dense matrices U to be faster than thin blocks.
pub fn is_faster(sizes: Sizes) -> bool {
    sizes.cols >= MIN_COLUMNS_PER_DENSE_ROW * 2 * Shape::new(sizes).half
}

/// Returns the number of scratch elements that [`apply`] needs. This is also enough for a batch with fewer sweeps,
/// which may round its steps up further.
pub fn scratch_len(sizes: Sizes) -> usize {
    let shape = Shape::new(Sizes { steps: sizes.steps + Shape::new(sizes).steps, ..sizes });
    aligned_len(&shapes(shape.sizes, sizes.band)) + aligned_len(&shape.buffers())
}

/// Applies a batch of reflectors to Z through dense matrices U.
pub fn apply<T: Scalar>(
    gpu: &Gpu,
    batch @ Batch { band, z, .. }: Batch<T>,
    mut scratch: Scratch<T>,
    may_use: MayUse<'_>,
) {
    let shape @ Shape { half, .. } = Shape::new(batch.sizes(gpu.tuning.get()));
    let blocks = Staggered::within(&mut scratch, shape.sizes, band);
    let [unitaries, products, mut window, mut next_window] = shape.buffers().map(|shape| scratch.take(shape));
    // No reflector reaches the rows from `end` on.
    let end = z.rows().min(batch.steps() * band + half);
    let fetch = |top: usize, to: Block<T>| {
        let rows = top..end.min(top + to.rows());
        if !rows.is_empty() {
            assign(gpu, z.row_range(rows.clone()), to.row_range(0..rows.len()));
        }
    };
    let multiply = |u: Block<T>, given: Block<T>, to: Block<T>| {
        gemm::run(gpu, Gemm { accuracy: Accuracy::Normwise, ..Gemm::new(T::one(), u, given, T::zero(), to) }, may_use);
    };

    fetch(0, window);
    for steps in panels(0..batch.steps(), shape.sizes.steps) {
        blocks.form(gpu, batch, steps.clone());
        multiply_out(gpu, &blocks, shape, steps.len(), unitaries, products);
        for (index, own) in panels(steps, shape.steps).enumerate() {
            let top = own.start * band;
            let order = (2 * half).min(end - top);
            let u = unitaries.carve(index * 4 * half * half, 2 * half, order);
            let given = window.row_range(0..order);
            let done = if own.end == batch.steps() { order } else { half };
            multiply(u.row_range(0..done), given, z.row_range(top..top + done));
            if done < order {
                multiply(u.row_range(done..order), given, next_window.row_range(0..order - done));
                fetch(top + 2 * half, next_window.row_range(half..2 * half));
                std::mem::swap(&mut window, &mut next_window);
            }
        }
    }
}

/// Forms the `unitaries` for `steps` steps, all at once, by applying the staggered `blocks` to identity matrices.
fn multiply_out<T: Scalar>(
    gpu: &Gpu,
    blocks: &Staggered<T>,
    shape: Shape,
    steps: usize,
    unitaries: Block<T>,
    products: Block<T>,
) {
    let band = blocks.group;
    let order = 2 * shape.half;
    let all = unitaries.col_range(0..order * steps.div_ceil(shape.steps));
    let threads = Threads::Plane(order, all.cols());
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"set_identities", threads, all.ptr(), order, all.cols()) };
    for j in (0..blocks.groups).rev() {
        for k in 0..shape.steps.min(steps) {
            let top = (j + k) * band;
            // In this block's rows, the earlier blocks have filled in only these columns.
            let cols = j * band..shape.half + (k + 1) * band;
            let parts = (all.sub(top..top + blocks.height(), cols), order * order);
            let count = (steps - k).div_ceil(shape.steps);
            blocks.apply(gpu, blocks.position(j, k), blocks.position(0, shape.steps), count, parts, products);
        }
    }
}
