//! Combines the reflectors of a group of g sweeps at one step into a block reflector `I - V T Vᴴ` of b + g - 1 rows. V
//! is staggered: each column starts one row below the previous column.
//!
//! Block (j, k), of group j and step k, must be applied after blocks (j + 1, k) and (j, k - 1). A row of zeros at the
//! top or bottom pads each block's height to b + g.

use std::ops::Range;

use slate_core::layout::Block;
use slate_core::scalar::Scalar;

use super::super::gemm::{multiply_batched, multiply_listed};
use super::super::qr::triangular_factors;
use super::{Batch, Scratch, Sizes};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};

/// The block reflectors of several steps, stored side by side. They are ordered by step, and within a step by group.
pub struct Staggered<T> {
    /// The number of sweeps in a group.
    pub group: usize,
    /// The number of groups in the batch.
    pub groups: usize,
    v: Block<T>,
    /// The product V T of each block.
    y: Block<T>,
    /// The product Vᴴ V of each block.
    grams: Block<T>,
    t: Block<T>,
    taus: Block<T>,
}

/// Returns the shapes of the buffers of a [`Staggered`] with `group` sweeps in each group: V, V T, Vᴴ V, T and the
/// taus.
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

    /// Forms the blocks of the given `steps`. The other methods count steps from the start of this range.
    pub fn form(&self, gpu: &Gpu, Batch { reflectors, band, skipped, z }: Batch<T>, steps: Range<usize>) {
        let Self { group, groups, v, y, grams, t, taus } = *self;
        let count = groups * steps.len();
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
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
        let [each_v, each_y, each_gram, each_t] =
            [v, y, grams, t].map(|buffer| (self.block(buffer, 0), group * buffer.ld()));
        multiply_batched(gpu, count, T::one(), (each_v.0.h(), each_v.1), each_v, T::zero(), each_gram);
        triangular_factors(gpu, grams, taus, t.col_range(0..group * count));
        multiply_batched(gpu, count, T::one(), each_v, each_t, T::zero(), each_y);
    }

    /// Returns the index of the block for this group and step.
    pub fn position(&self, group: usize, step: usize) -> usize {
        step * self.groups + group
    }

    /// Applies block reflectors to disjoint `parts` of a matrix, which have equal shapes. Each part comes with its
    /// block's [position](Self::position). The parts may be shorter than a block, if no reflector reaches further.
    pub fn apply(&self, gpu: &Gpu, parts: &[(usize, Block<T>)], workspace: Block<T>) {
        let operands = parts.iter().enumerate().map(|(index, &(position, part))| {
            let [v, y] = [self.v, self.y].map(|buffer| self.block(buffer, position).row_range(0..part.rows()));
            let products = workspace.carve(index * self.group * part.cols(), self.group, part.cols());
            ([v.h(), part, products], [y, products, part])
        });
        let (projections, updates): (Vec<_>, Vec<_>) = operands.unzip();
        multiply_listed(gpu, T::one(), T::zero(), &projections);
        multiply_listed(gpu, -T::one(), T::one(), &updates);
    }

    /// Returns the block at this `position` in one of the buffers.
    fn block(&self, buffer: Block<T>, position: usize) -> Block<T> {
        buffer.col_range(position * self.group..(position + 1) * self.group)
    }
}
