//! The bulge chase of `hb2st`, with one kernel launch for each wavefront.

use std::ops::Range;
use std::ptr::null_mut;

use slate_core::device::Chase;
use slate_core::layout::{Schedule, panels};
use slate_core::scalar::Scalar;
use slate_core::tuning::Tuning;

use crate::gpu::Gpu;
use crate::gpu::launch::{MAX_BLOCKS, Threads, launch};

/// The side lengths that a thread block of `chase_round` may have.
const SIDES: [usize; 2] = [4, 16];
/// The number of rows that each thread of `chase_round` handles. It must match the kernel's `CHASE_EACH`.
const CHASE_EACH: usize = 4;

/// The maximum bandwidth for each of the [`SIDES`].
pub const BANDS: [usize; 2] = [SIDES[0] * CHASE_EACH, SIDES[1] * CHASE_EACH];
const _: () = assert!(BANDS[1] == Tuning::GPU.max_chased_band);

pub fn run<T: Scalar>(gpu: &Gpu, op: Chase<T>) {
    let schedule @ Schedule { n, b, .. } = op.schedule();
    assert!(b <= BANDS[1] && op.work.is_packed() && op.carried.is_packed());
    let side = if b <= BANDS[0] { SIDES[0] } else { SIDES[1] };
    let work = op.work.ptr();
    let carried = op.carried.ptr();
    let reflectors = op.kept.map_or(null_mut(), |kept| kept.reflectors.ptr());
    let shares = op.kept.map_or(null_mut(), |kept| kept.shares.ptr());
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"load_band", Threads::Plane(2 * b, n), op.band.ptr(), op.band.ld(), work, n, b) };
    for round in 0..2 * schedule.sweeps() {
        for sweeps in panels(wavefront(schedule, round), MAX_BLOCKS) {
            let threads = Threads::Blocks([sweeps.len(), 1], [side, side]);
            // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
            unsafe {
                launch!(gpu, T, c"chase_round", threads, work, n, b, round, sweeps.start, carried, reflectors, shares)
            };
        }
    }
}

/// Returns the sweeps s that make a step in this round. Sweep s makes step `round - 2s`, which starts in row
/// `s + 1 + (round - 2s) b`. That row must lie within the matrix.
fn wavefront(Schedule { n, b, .. }: Schedule, round: usize) -> Range<usize> {
    let end = round / 2 + 1;
    (round * b + 2).saturating_sub(n).div_ceil(2 * b - 1).min(end)..end
}
