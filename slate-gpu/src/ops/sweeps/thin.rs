//! Applies the staggered block reflectors to Z directly, without forming dense matrices.
//!
//! The blocks (j, k) on one diagonal, where k - j is constant, are independent. They act on consecutive ranges of Z's
//! rows, so one batch applies them all.

use slate_core::layout::panels;
use slate_core::scalar::Scalar;

use super::staggered::{Staggered, shapes};
use super::{Batch, Scratch, Sizes, aligned_len};
use crate::gpu::Gpu;

/// Returns the number of sweeps in a block. With half the bandwidth, the products take 1.5 times the useful flops.
fn group(sizes: Sizes) -> usize {
    sizes.band.div_ceil(2)
}

/// Returns the shape of the buffer for the products Vᴴ Z of one diagonal.
fn shape_of_products(sizes: Sizes) -> (usize, usize) {
    (sizes.sweeps.next_multiple_of(group(sizes)), sizes.cols)
}

/// Returns the number of scratch elements that [`apply`] needs.
pub fn scratch_len(sizes: Sizes) -> usize {
    aligned_len(&shapes(sizes, group(sizes))) + aligned_len(&[shape_of_products(sizes)])
}

pub fn apply<T: Scalar>(gpu: &Gpu, batch @ Batch { band, z, .. }: Batch<T>, mut scratch: Scratch<T>) {
    let sizes = batch.sizes(gpu.tuning.get());
    let blocks @ Staggered { group, groups, .. } = Staggered::within(&mut scratch, sizes, group(sizes));
    let height = blocks.height();
    let products = scratch.take(shape_of_products(sizes));
    for steps in panels(0..batch.steps(), sizes.steps) {
        blocks.form(gpu, batch, steps.clone());
        for diagonal in 0..groups + steps.len() - 1 {
            // The diagonal has `members` blocks. Its top block is (j, k), with k counted from `steps.start`.
            let j = (groups - 1).saturating_sub(diagonal);
            let k = diagonal.saturating_sub(groups - 1);
            let members = (groups - j).min(steps.len() - k);
            let tops = (0..members).map(|member| (member, j * group + (steps.start + k) * band + member * height));
            let parts = Vec::from_iter(tops.filter(|&(_, top)| top < z.rows()).map(|(member, top)| {
                (blocks.position(j + member, k + member), z.row_range(top..z.rows().min(top + height)))
            }));
            // The last block may be truncated by the last row of Z.
            parts.chunk_by(|x, y| x.1.rows() == y.1.rows()).for_each(|alike| blocks.apply(gpu, alike, products));
        }
    }
}
