//! Back-transforms the tridiagonal matrix's eigenvectors to those of the band matrix (`unmtr_hb2st`).
//!
//! The reflectors of several sweeps at one step form a [staggered](staggered) block reflector. If Z has few columns,
//! these [thin](thin) blocks are applied directly. If Z has many columns, it is faster to multiply the blocks into
//! [dense](dense) matrices first.

mod dense;
mod staggered;
mod thin;

use slate_core::device::Sweeps;
use slate_core::layout::Block;
use slate_core::scalar::{Precision, Scalar};
use slate_core::tuning::Tuning;

use crate::gpu::{Gpu, MayUse, Method};

/// The reflectors of consecutive sweeps, stored as in [`Sweeps`], and the part of Z that they act on.
#[derive(Clone, Copy)]
struct Batch<T> {
    reflectors: Block<T>,
    band: usize,
    /// The number of rows of `z` above the first reflector, 0 or 1. It makes `z` start at an even row, which the
    /// vendors' fast gemm kernels need.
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

/// The dimensions that determine the size of a batch's scratch.
#[derive(Clone, Copy)]
struct Sizes {
    band: usize,
    sweeps: usize,
    /// The number of steps whose blocks are formed together.
    steps: usize,
    cols: usize,
}

impl Sizes {
    fn new(tuning: Tuning, steps: usize, cols: usize, band: usize, sweeps: usize) -> Self {
        Self { band, sweeps, steps: tuning.block.min(steps), cols }
    }
}

/// A bump allocator that takes contiguous blocks from an operation's scratch buffer.
struct Scratch<T> {
    all: Block<T>,
    used: usize,
}

impl<T> Scratch<T> {
    fn take(&mut self, shape @ (rows, cols): (usize, usize)) -> Block<T> {
        let block = self.all.carve(self.used, rows, cols);
        self.used += aligned_len(&[shape]);
        block
    }
}

/// Returns the number of elements that blocks of these shapes occupy, with each padded for alignment.
fn aligned_len(shapes: &[(usize, usize)]) -> usize {
    shapes.iter().map(|(rows, cols)| (rows * cols).next_multiple_of(16)).sum()
}

/// Returns the bytes of scratch that [`apply`] needs for up to `sweeps` sweeps, on a Z of this shape.
pub fn scratch(
    tuning: Tuning,
    precision: Precision,
    (rows, cols): (usize, usize),
    band: usize,
    sweeps: usize,
) -> usize {
    let sizes = Sizes::new(tuning, rows.div_ceil(band), cols, band, sweeps);
    // A batch with fewer sweeps may use the dense method even if a full batch does not.
    let dense_sweeps = (1..=sweeps).rev().find(|&sweeps| dense::is_faster(Sizes { sweeps, ..sizes }));
    let for_dense = dense_sweeps.map_or(0, |sweeps| dense::scratch_len(Sizes { sweeps, ..sizes }));
    for_dense.max(thin::scratch_len(sizes)) * [4, 8, 8, 16][precision as usize]
}

/// Applies a batch of reflectors to Z. The dense method is used if it is faster and has passed its trial.
pub fn apply<T: Scalar>(
    gpu: &Gpu,
    Sweeps { reflectors, band, first_row, first_col, z, scratch }: Sweeps<T>,
    may_use: MayUse<'_>,
) {
    let skipped = first_row % 2;
    let batch = Batch { reflectors, band, skipped, z: z.plain.sub(first_row - skipped..z.rows(), first_col..z.cols()) };
    let scratch = Scratch { all: scratch.cast(), used: 0 };
    if dense::is_faster(batch.sizes(gpu.tuning.get())) && may_use(Method::DenseSweeps) {
        dense::apply(gpu, batch, scratch)
    } else {
        thin::apply(gpu, batch, scratch)
    }
}
