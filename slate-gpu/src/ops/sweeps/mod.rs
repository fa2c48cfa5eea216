//! The back-transformation through the band.
//!
//! The reflectors of some sweeps at one step make a [staggered](staggered) block. Few columns are multiplied by these
//! [thin](thin) blocks themselves. For many columns it pays to multiply them into [dense](dense) matrices first.

mod dense;
mod staggered;
mod thin;

use slate_core::device::{Sizing, Sweeps, Tuning};
use slate_core::layout::Block;
use slate_core::scalar::{Precision, Scalar};

use crate::gpu::Gpu;
use crate::trials::Method;

/// The reflectors of consecutive sweeps, as [`Sweeps`] has them, and the part of a matrix that they act on.
#[derive(Clone, Copy)]
struct Batch<T> {
    reflectors: Block<T>,
    band: usize,
    /// The rows of `z` above the first reflector. So it starts at an even row, as the vendors' fast kernels need.
    skipped: usize,
    z: Block<T>,
}

impl<T> Batch<T> {
    fn steps(&self) -> usize {
        self.reflectors.rows() / self.band
    }

    fn sizes(&self, tuning: Tuning) -> Sizes {
        Sizes::new(tuning, self.steps(), self.z.cols(), self.band, self.reflectors.cols())
    }
}

/// What a batch's scratch depends on.
#[derive(Clone, Copy)]
struct Sizes {
    band: usize,
    sweeps: usize,
    /// The steps whose blocks are formed together.
    steps: usize,
    cols: usize,
}

impl Sizes {
    fn new(tuning: Tuning, steps: usize, cols: usize, band: usize, sweeps: usize) -> Self {
        Self { band, sweeps, steps: tuning.block.min(steps), cols }
    }
}

/// Hands out packed blocks of an operation's scratch.
struct Scratch<T> {
    all: Block<T>,
    used: usize,
}

impl<T> Scratch<T> {
    fn take(&mut self, shape @ (rows, cols): (usize, usize)) -> Block<T> {
        let block = self.all.carve(self.used, rows, cols);
        self.used += room_for(&[shape]);
        block
    }
}

/// The elements that blocks of these shapes take, with each well aligned.
fn room_for(shapes: &[(usize, usize)]) -> usize {
    shapes.iter().map(|(rows, cols)| (rows * cols).next_multiple_of(16)).sum()
}

pub fn scratch(
    tuning: Tuning,
    precision: Precision,
    (rows, cols): (usize, usize),
    band: usize,
    sweeps: usize,
) -> usize {
    let sizes = Sizes::new(tuning, rows.div_ceil(band), cols, band, sweeps);
    // A batch with fewer sweeps may be dense where a full one is not.
    let dense_sweeps = (1..=sweeps).rev().find(|&sweeps| dense::pays(Sizes { sweeps, ..sizes }));
    let for_dense = dense_sweeps.map_or(0, |sweeps| dense::room(Sizes { sweeps, ..sizes }));
    for_dense.max(thin::room(sizes)) * [4, 8, 8, 16][precision as usize]
}

pub fn apply<T: Scalar>(gpu: &Gpu, Sweeps { reflectors, band, first_row, first_col, z, scratch }: Sweeps<T>) {
    let skipped = first_row % 2;
    let batch = Batch { reflectors, band, skipped, z: z.plain.sub(first_row - skipped..z.rows(), first_col..z.cols()) };
    let scratch = Scratch { all: scratch.cast(), used: 0 };
    if dense::pays(batch.sizes(gpu.tuning())) && gpu.may_use(Method::DenseSweeps, T::PRECISION) {
        dense::apply(gpu, batch, scratch)
    } else {
        thin::apply(gpu, batch, scratch)
    }
}
