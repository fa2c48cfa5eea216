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

use super::super::copy::assign;
use super::super::gemm;
use super::staggered::{Staggered, shapes};
use super::{Batch, Scratch, Sizes, aligned_len};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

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
        [(order, cols), (self.half, cols), (order, self.sizes.cols), (order, self.sizes.cols)]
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
pub fn apply<T: Scalar>(gpu: &Gpu, batch @ Batch { band, z, .. }: Batch<T>, mut scratch: Scratch<T>) {
    let shape @ Shape { half, .. } = Shape::new(batch.sizes(gpu.tuning.get()));
    let blocks = Staggered::within(&mut scratch, shape.sizes, band);
    let [unitaries, products, windows @ ..] = shape.buffers().map(|shape| scratch.take(shape));
    let end = z.rows().min(batch.steps() * band + half);
    // Two streams each take half of the columns, so that one's copies and launch gaps overlap the other's products.
    let middle = (z.cols() / 2).next_multiple_of(gpu.tuning.get().tile);
    let halves = middle < z.cols() && gpu.is_filled_by(half, z.cols() - middle);
    let middle = if halves { middle } else { z.cols() };
    let [left, right] = [0..middle, middle..z.cols()].map(|cols| Pass {
        gpu,
        shape,
        z: z.sub(0..end, cols.clone()),
        windows: windows.map(|window| window.col_range(cols.clone())),
        count: batch.steps().div_ceil(shape.steps),
    });

    for steps in panels(0..batch.steps(), shape.sizes.steps) {
        blocks.form(gpu, batch, steps.clone());
        multiply_out(gpu, &blocks, shape, steps.len(), unitaries, products);
        let apply = |pass: &Pass<'_, T>, index: usize| {
            pass.apply(steps.start / shape.steps + index, unitaries.carve(index * 4 * half * half, 2 * half, 2 * half));
        };
        let count = steps.len().div_ceil(shape.steps);
        if halves {
            gpu.side_by_side(count, |side, index| apply([&left, &right][side], index));
        } else {
            (0..count).for_each(|index| apply(&left, index));
        }
    }
}

/// Applies the Us of a batch to some columns of Z, from the top down.
struct Pass<'a, T> {
    gpu: &'a Gpu,
    shape: Shape,
    /// The rows that any reflector reaches.
    z: Block<T>,
    windows: [Block<T>; 2],
    /// The number of Us.
    count: usize,
}

impl<T: Scalar> Pass<'_, T> {
    /// Applies the U with this `number`. The window has its carried rows already, unless it is the first.
    fn apply(&self, number: usize, u: Block<T>) {
        let Self { gpu, z, windows, shape: Shape { half, .. }, .. } = *self;
        let top = number * half;
        let order = (2 * half).min(z.rows() - top);
        let given = windows[number % 2].row_range(0..order);
        // If half of U would not fill the GPU, one product computes all rows, and none are carried.
        let carries = gpu.is_filled_by(half, z.cols());
        let carried = if number == 0 || !carries { 0 } else { half.min(order) };
        if carried < order {
            assign(gpu, z.row_range(top + carried..top + order), given.row_range(carried..order));
        }
        let done = if number + 1 == self.count || !carries { order } else { half };
        self.multiply(u, 0, given, z.row_range(top..top + done));
        self.multiply(u, done, given, windows[(number + 1) % 2].row_range(0..order - done));
    }

    /// Sets `to` to the rows of `u given` from `first` on. In slices of whole bandwidths, U is zero beyond half its
    /// order from the diagonal. These corners are skipped if a quarter of U's rows still fills the GPU.
    fn multiply(&self, u: Block<T>, first: usize, given: Block<T>, to: Block<T>) {
        let Shape { half, steps, sizes } = self.shape;
        let slice = steps.div_ceil(2) * sizes.band;
        let height = if self.gpu.is_filled_by(slice, to.cols()) { slice } else { 2 * half };
        for rows in panels(first..first + to.rows(), height) {
            let inner = rows.start.saturating_sub(half)..given.rows().min(rows.end + half);
            let to = to.row_range(rows.start - first..rows.end - first);
            let gemm = Gemm::new(T::one(), u.sub(rows, inner.clone()), given.row_range(inner), T::zero(), to);
            gemm::run(self.gpu, Gemm { accuracy: Accuracy::Normwise, ..gemm });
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
    // The blocks (j, k) with the same k - j are independent, and have the same shape.
    for diagonal in 0..blocks.groups + shape.steps - 1 {
        let own = (0..steps).filter_map(|step| {
            let [number, k] = [step / shape.steps, step % shape.steps];
            let j = (k + blocks.groups - 1).checked_sub(diagonal).filter(|&j| j < blocks.groups)?;
            let top = (j + k) * band;
            // In this block's rows, the earlier blocks have filled in only these columns.
            let cols = number * order + j * band..number * order + shape.half + (k + 1) * band;
            Some((blocks.position(j, step), all.sub(top..top + blocks.height(), cols)))
        });
        blocks.apply(gpu, &Vec::from_iter(own), products);
    }
}
