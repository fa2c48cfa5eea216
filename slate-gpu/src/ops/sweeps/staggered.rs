//! The reflectors of a group of g sweeps at one step, as one block `I - V T Vᴴ` of b + g - 1 rows.
//!
//! Block (j, k), of group j and step k, must follow (j + 1, k) and (j, k - 1). A row of zeros, at its top or bottom, makes
//! its height b + g.

use std::ops::Range;

use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use super::super::gemm::{Strided, multiply_each};
use super::super::qr::triangular_factors;
use super::{Batch, Scratch, Sizes};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The blocks of some steps, side by side: step after step, and in each group after group.
pub struct Staggered<T> {
    pub group: usize,
    pub groups: usize,
    v: Block<T>,
    /// V T.
    y: Block<T>,
    /// Vᴴ V.
    grams: Block<T>,
    t: Block<T>,
    taus: Block<T>,
}

/// Those of the buffers, for so many sweeps in a `group`.
pub fn shapes(Sizes { band, sweeps, steps, .. }: Sizes, group: usize) -> [(usize, usize); 5] {
    [band + group, band + group, group, group, 1].map(|rows| (rows, sweeps.next_multiple_of(group) * steps))
}

impl<T: Scalar> Staggered<T> {
    pub fn within(scratch: &mut Scratch<T>, sizes: Sizes, group: usize) -> Self {
        let [v, y, grams, t, taus] = shapes(sizes, group).map(|shape| scratch.take(shape));
        Self { group, groups: sizes.sweeps.div_ceil(group), v, y, grams, t, taus }
    }

    pub fn height(&self) -> usize {
        self.v.rows()
    }

    /// Forms the blocks of some `steps`, which are then counted from 0.
    pub fn form(&self, gpu: &Gpu, Batch { reflectors, band, skipped, z }: Batch<T>, steps: Range<usize>) {
        let Self { group, groups, v, y, grams, t, taus } = *self;
        let count = groups * steps.len();
        // SAFETY: see the note of the folder above.
        unsafe {
            launch!(
                gpu,
                T,
                c"stagger_reflectors",
                Threads::Plane(self.height(), group * count),
                reflectors.ptr(),
                reflectors.ld(),
                reflectors.cols(),
                band,
                z.rows() - skipped,
                steps.start,
                group,
                groups,
                skipped,
                v.ptr(),
                taus.ptr(),
                group * count
            );
        }
        let [each_v, each_y, each_gram, each_t] = [v, y, grams, t].map(|buffer| self.strided(buffer, 0, 1));
        multiply_each(gpu, count, T::one(), (each_v.0.h(), each_v.1), each_v, T::zero(), each_gram);
        triangular_factors(gpu, grams, taus, t.col_range(0..group * count));
        multiply_each(gpu, count, T::one(), each_v, each_t, T::zero(), each_y);
    }

    /// The position of the block of a group and a step.
    pub fn position(&self, group: usize, step: usize) -> usize {
        step * self.groups + group
    }

    /// Multiplies each of `count` `parts` by a block: that at the position `first`, and those that follow so far `apart`.
    /// A part may lack the last rows, which must then be those of no reflector.
    pub fn apply(&self, gpu: &Gpu, first: usize, apart: usize, count: usize, parts: Strided<T>, room: Block<T>) {
        let [(v, stride), y] =
            [self.v, self.y].map(|buffer| self.strided(buffer.row_range(0..parts.0.rows()), first, apart));
        let products = room.carve(0, self.group, parts.0.cols());
        let products = (products, products.len());
        multiply_each(gpu, count, T::one(), (v.h(), stride), parts, T::zero(), products);
        multiply_each(gpu, count, -T::one(), y, products, T::one(), parts);
    }

    fn strided(&self, buffer: Block<T>, first: usize, apart: usize) -> Strided<T> {
        (buffer.col_range(first * self.group..(first + 1) * self.group), apart * self.group * buffer.ld())
    }
}
