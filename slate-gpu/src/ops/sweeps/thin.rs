//! Multiplies by the staggered blocks themselves.
//!
//! The blocks (j, k) of a diagonal k - j are independent. They follow each other in the rows of Z, which makes them one
//! strided batch.

use slate_core::device::Sizing;
use slate_core::layout::panels;
use slate_core::scalar::Scalar;

use super::staggered::{Staggered, shapes};
use super::{Batch, Scratch, Sizes, room_for};
use crate::gpu::Gpu;

/// Sweeps in a block. Half the band makes the products 1.5 times the useful work.
fn group(sizes: Sizes) -> usize {
    sizes.band.div_ceil(2)
}

/// That of Vᴴ Z for one diagonal.
fn shape_of_products(sizes: Sizes) -> (usize, usize) {
    (sizes.sweeps.next_multiple_of(group(sizes)), sizes.cols)
}

pub fn room(sizes: Sizes) -> usize {
    room_for(&shapes(sizes, group(sizes))) + room_for(&[shape_of_products(sizes)])
}

pub fn apply<T: Scalar>(gpu: &Gpu, batch @ Batch { band, z, .. }: Batch<T>, mut scratch: Scratch<T>) {
    let sizes = batch.sizes(gpu.tuning());
    let blocks @ Staggered { group, groups, .. } = Staggered::within(&mut scratch, sizes, group(sizes));
    let height = blocks.height();
    let products = scratch.take(shape_of_products(sizes));
    for steps in panels(0..batch.steps(), sizes.steps) {
        blocks.form(gpu, batch, steps.clone());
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
                if count > 0 && top < z.rows() {
                    let parts = (z.row_range(top..z.rows().min(top + height)), height);
                    blocks.apply(
                        gpu,
                        blocks.position(j + done, k + done),
                        blocks.position(1, 1),
                        count,
                        parts,
                        products,
                    );
                }
            }
        }
    }
}
