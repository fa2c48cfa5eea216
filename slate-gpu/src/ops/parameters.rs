//! Converts masks and strides to kernel parameters.

use slate_core::layout::{Axis, Block, Mask};

/// Returns `mask` in the layout of the kernels' `Mask` struct.
pub fn encoded(mask: Mask) -> [i64; 12] {
    let axis = |axis: Axis| {
        let [first, block] = [axis.first, axis.block].map(|size| size.min(axis.len.max(1)));
        // If the mask keeps every element, `procs = 1` lets the kernels skip their divisions.
        let procs = if mask.is_all() { 1 } else { axis.procs };
        [first, if axis.me == axis.source { first } else { 0 }, block, procs, axis.turn(axis.me)]
            .map(|value| value as i64)
    };
    let parts = [&axis(mask.rows)[..], &axis(mask.cols), &[mask.band.lowest, mask.band.highest]];
    parts.concat().try_into().expect("there are twelve")
}

/// Returns the kernels' `Strides` for an operand.
pub fn layout<T>(a: Block<T>) -> [usize; 3] {
    let (down, across) = strides(a);
    [down, across, a.is_conjugated().into()]
}

/// Returns the row stride and the column stride of a block, after any transposition.
pub fn strides<T>(a: Block<T>) -> (usize, usize) {
    if a.is_transposed() { (a.ld(), 1) } else { (1, a.ld()) }
}
