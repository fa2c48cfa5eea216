//! Multiplies the reflectors of g sweeps and g / b steps into one unitary U of order 2g, and applies that by plain products.
//! It is twice the useful work, but at the rate of a large gemm.
//!
//! ```text
//!   g rows | done    |        | carried |     Each U overlaps the next by half. A product cannot be in place, so the rows
//!   g rows | carried |  =  U  | fresh   |     that a U acts on lie in a window, and two windows take turns.
//! ```

use slate_core::device::{Accuracy, Gemm, Sizing};
use slate_core::layout::{Block, panels};
use slate_core::scalar::Scalar;

use super::super::elementwise::assign;
use super::super::gemm;
use super::staggered::{Staggered, shapes};
use super::{Batch, Scratch, Sizes, room_for};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// With fewer columns for each row of a U, forming it takes longer than it saves.
const FEWEST_COLUMNS: usize = 2;

/// The sizes of a batch's Us.
#[derive(Clone, Copy)]
struct Shape {
    /// g, a multiple of the band.
    half: usize,
    /// The steps in a U.
    steps: usize,
    /// Those of the batch, with the steps of a whole number of Us.
    sizes: Sizes,
}

impl Shape {
    fn new(sizes: Sizes) -> Self {
        let steps = sizes.sweeps.div_ceil(sizes.band);
        Self { half: steps * sizes.band, steps, sizes: Sizes { steps: sizes.steps.next_multiple_of(steps), ..sizes } }
    }

    /// Those of the Us that are formed together, side by side; of Vᴴ U for them; and of the windows.
    fn buffers(self) -> [(usize, usize); 4] {
        let order = 2 * self.half;
        let cols = order * self.sizes.steps / self.steps;
        [(order, cols), (self.sizes.band, cols), (order, self.sizes.cols), (order, self.sizes.cols)]
    }
}

pub fn pays(sizes: Sizes) -> bool {
    sizes.cols >= FEWEST_COLUMNS * 2 * Shape::new(sizes).half
}

/// It is enough for fewer sweeps too, which may round their steps up further.
pub fn room(sizes: Sizes) -> usize {
    let shape = Shape::new(Sizes { steps: sizes.steps + Shape::new(sizes).steps, ..sizes });
    room_for(&shapes(shape.sizes, sizes.band)) + room_for(&shape.buffers())
}

pub fn apply<T: Scalar>(gpu: &Gpu, batch @ Batch { band, z, .. }: Batch<T>, mut scratch: Scratch<T>) {
    let shape @ Shape { half, .. } = Shape::new(batch.sizes(gpu.tuning()));
    let blocks = Staggered::within(&mut scratch, shape.sizes, band);
    let [unitaries, products, mut window, mut next_window] = shape.buffers().map(|shape| scratch.take(shape));
    // The rows that any reflector reaches.
    let end = z.rows().min(batch.steps() * band + half);
    let fetch = |top: usize, to: Block<T>| {
        let rows = top..end.min(top + to.rows());
        if !rows.is_empty() {
            assign(gpu, z.row_range(rows.clone()), to.row_range(0..rows.len()));
        }
    };
    let multiply = |u: Block<T>, given: Block<T>, to: Block<T>| {
        gemm::run(gpu, Gemm { accuracy: Accuracy::Normwise, ..Gemm::new(T::one(), u, given, T::zero(), to) });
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

/// Sets the `unitaries` for the `blocks` of so many `steps`, all at once, by applying those to the identity.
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
    // SAFETY: see the note of the folder above.
    unsafe { launch!(gpu, T, c"set_identities", threads, all.ptr(), order, all.cols()) };
    for j in (0..blocks.groups).rev() {
        for k in 0..shape.steps.min(steps) {
            let top = (j + k) * band;
            // In its rows, the blocks before it have filled no other columns than these.
            let cols = j * band..shape.half + (k + 1) * band;
            let parts = (all.sub(top..top + blocks.height(), cols), order * order);
            let count = (steps - k).div_ceil(shape.steps);
            blocks.apply(gpu, blocks.position(j, k), blocks.position(0, shape.steps), count, parts, products);
        }
    }
}
