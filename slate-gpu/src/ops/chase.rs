//! The bulge chase, with one launch for each wavefront.

use std::ops::Range;
use std::ptr::null_mut;

use slate_core::device::Chase;
use slate_core::layout::{Schedule, panels};
use slate_core::scalar::Scalar;

use crate::gpu::Gpu;
use crate::gpu::launch::{MOST_BLOCKS, Threads, launch};

/// The sides that a block of `chase_round` may have, and the rows that each of its threads takes.
const SIDES: [usize; 2] = [4, 16];
const CHASE_EACH: usize = 4;

/// The widest band for each side.
pub const BANDS: [usize; 2] = [SIDES[0] * CHASE_EACH, SIDES[1] * CHASE_EACH];

pub fn run<T: Scalar>(gpu: &Gpu, op: Chase<T>) {
    let schedule @ Schedule { n, b, .. } = op.schedule();
    assert!(b <= BANDS[1] && op.work.is_packed() && op.carried.is_packed());
    let side = if b <= BANDS[0] { SIDES[0] } else { SIDES[1] };
    let work = op.work.ptr();
    let carried = op.carried.ptr();
    let reflectors = op.kept.map_or(null_mut(), |kept| kept.reflectors.ptr());
    let shares = op.kept.map_or(null_mut(), |kept| kept.shares.ptr());
    // SAFETY: see the folder's note.
    unsafe { launch!(gpu, T, c"load_band", Threads::Plane(2 * b, n), op.band.ptr(), op.band.ld(), work, n, b) };
    for round in 0..2 * schedule.sweeps() {
        for sweeps in panels(wavefront(schedule, round), MOST_BLOCKS) {
            let threads = Threads::Blocks([sweeps.len(), 1], [side, side]);
            // SAFETY: see the folder's note.
            unsafe {
                launch!(gpu, T, c"chase_round", threads, work, n, b, round, sweeps.start, carried, reflectors, shares)
            };
        }
    }
}

/// The sweeps s that have a step `round - 2s`. It starts in row `s + 1 + (round - 2s) b`, which must be one of the matrix's.
fn wavefront(Schedule { n, b, .. }: Schedule, round: usize) -> Range<usize> {
    let end = round / 2 + 1;
    (round * b + 2).saturating_sub(n).div_ceil(2 * b - 1).min(end)..end
}
