//! The back-transformation through the band, as batched products.
//!
//! The reflectors of g sweeps at one step make a staggered block `I - V T Vᴴ` of b + g - 1 rows. Block (j, k), of
//! group j and step k, must follow (j + 1, k) and (j, k - 1). So the blocks of a diagonal k - j are independent.
//! They start b + g rows apart, which makes them one strided batch. A row of zeros fills the gap between them: at their
//! top or bottom, so that they start at an even row, as the vendors' fast kernels need.

use slate_core::device::{Sizing, Sweeps, Tuning};
use slate_core::layout::{Block, panels};
use slate_core::scalar::{Precision, Scalar};

use super::gemm::multiply_each;
use super::qr::triangular_factors;
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The sizes of a batch's blocks.
#[derive(Clone, Copy)]
struct Shape {
    /// Sweeps in a block. Half the band makes the products 1.5 times the useful work.
    group: usize,
    groups: usize,
    height: usize,
    /// Steps whose blocks are formed together.
    steps: usize,
}

impl Shape {
    fn new(tuning: Tuning, rows: usize, band: usize, sweeps: usize) -> Self {
        let group = band.div_ceil(2);
        Self {
            group,
            groups: sweeps.div_ceil(group),
            height: band + group,
            steps: tuning.block.min(rows.div_ceil(band)),
        }
    }

    /// Those of V, V T, Vᴴ V, T and the taus, with all blocks side by side; and that of Vᴴ Z for one diagonal.
    fn buffers(self, cols: usize) -> [(usize, usize); 6] {
        let Self { group, groups, height, steps } = self;
        let all = group * groups * steps;
        [(height, all), (height, all), (group, all), (group, all), (1, all), (group, cols * groups)]
    }
}

pub fn scratch(
    tuning: Tuning,
    precision: Precision,
    (rows, cols): (usize, usize),
    band: usize,
    sweeps: usize,
) -> usize {
    let buffers = Shape::new(tuning, rows, band, sweeps).buffers(cols);
    buffers.iter().map(|(rows, cols)| rows * cols).sum::<usize>() * [4, 8, 8, 16][precision as usize]
}

pub fn apply<T: Scalar>(gpu: &Gpu, Sweeps { reflectors, band, first_row, first_col, z, scratch }: Sweeps<T>) {
    let one = T::one();
    let zero = T::zero();
    let reach = z.rows() - first_row;
    let skipped = first_row % 2;
    let z = z.plain.sub(first_row - skipped..z.rows(), first_col..z.cols());
    let shape @ Shape { group, groups, height, .. } = Shape::new(gpu.tuning(), reach, band, reflectors.cols());
    let mut used = 0;
    let [v, y, grams, t, taus, products] = shape.buffers(z.cols()).map(|(rows, cols)| {
        used += rows * cols;
        scratch.cast::<T>().carve(used - rows * cols, rows, cols)
    });
    // Block `index` of a buffer, and the distance to the one so many `apart`.
    let nth = |buffer: Block<T>, index: usize, apart: usize| {
        (buffer.col_range(index * group..(index + 1) * group), apart * group * buffer.ld())
    };

    for steps in panels(0..reflectors.rows() / band, shape.steps) {
        let count = groups * steps.len();
        let columns = group * groups * steps.len();
        // SAFETY: see the folder's note.
        unsafe {
            launch!(
                gpu,
                T,
                c"stagger_reflectors",
                Threads::Plane(height, columns),
                reflectors.ptr(),
                reflectors.ld(),
                reflectors.cols(),
                band,
                reach,
                steps.start,
                group,
                groups,
                skipped,
                v.ptr(),
                taus.ptr(),
                columns
            );
        }
        let (first, stride) = nth(v, 0, 1);
        multiply_each(gpu, count, one, (first.h(), stride), (first, stride), zero, nth(grams, 0, 1));
        triangular_factors(gpu, grams, taus, t.col_range(0..columns));
        multiply_each(gpu, count, one, (first, stride), nth(t, 0, 1), zero, nth(y, 0, 1));

        for diagonal in 0..groups + steps.len() - 1 {
            // Its top block, counted within these steps, and how many it has.
            let j = (groups - 1).saturating_sub(diagonal);
            let k = diagonal.saturating_sub(groups - 1);
            let members = (groups - j).min(steps.len() - k);
            let top = j * group + (steps.start + k) * band;
            // The matrix's edge cuts at most one block short.
            let whole = members.min(z.rows().saturating_sub(top) / height);
            for (done, count) in [(0, whole), (whole, usize::from(whole < members))] {
                let top = top + done * height;
                let index = k * groups + j + done * (groups + 1);
                if count == 0 || top >= z.rows() {
                    continue;
                }
                let rows = height.min(z.rows() - top);
                let [(v, stride), (y, _)] = [v, y].map(|buffer| nth(buffer.row_range(0..rows), index, groups + 1));
                let part = (z.row_range(top..top + rows), height);
                let product = (products.col_range(0..z.cols()), group * z.cols());
                multiply_each(gpu, count, one, (v.h(), stride), part, zero, product);
                multiply_each(gpu, count, -one, (y, stride), product, one, part);
            }
        }
    }
}
