//! Times the direct path against staging through the host. The direct path can be many times slower, especially where
//! ranks share a GPU.

use slate_core::comm::{Comm, Pending, RawSlice, Reduction, wall_time};
use slate_core::device::Device;
use slate_core::layout::{Block, HostBlock};
use slate_core::tuning::gpu::DIRECT_PATH_ALLOWANCE;

use super::probes::BUFFER_BYTES;
use crate::gpu::Gpu;

/// The size of a timed message. Like a rank's part of a panel, it is long enough for bandwidth to matter, and short
/// enough for latency to matter too.
const MESSAGE_BYTES: usize = BUFFER_BYTES / 2;

/// The number of timed rounds. The first round is a warm-up, in which MPI maps and registers the buffers.
const ROUNDS: usize = 6;

/// The seconds that each round took on its slowest rank.
#[derive(Default)]
pub struct Times {
    direct: [f64; ROUNDS],
    staged: [f64; ROUNDS],
}

impl Times {
    /// Times messages between neighbouring and between distant ranks, alternating between the direct path and staging.
    /// The buffers `device` and `pinned` each hold [`BUFFER_BYTES`]. All ranks get the same times. Collective.
    pub fn measure(gpu: &Gpu, all: &Comm, device: *mut u8, pinned: *mut u8) -> Self {
        // SAFETY: each buffer is large enough for one outgoing and one incoming message.
        let (device, pinned) = unsafe {
            (Block::from_gpu_address(device, MESSAGE_BYTES, 2, 0), HostBlock::from_raw(pinned, MESSAGE_BYTES, 2, 0))
        };
        let on_device = [0..1, 1..2].map(|half| RawSlice::new(device.col_range(half).as_raw_slice()));
        let on_host = [0..1, 1..2].map(|half| RawSlice::new(pinned.col_range(half).as_raw_slice()));
        let exchange = |[out, into]: [RawSlice; 2], shift: usize| {
            let from = (all.rank() + all.size() - shift) % all.size();
            let to = (all.rank() + shift) % all.size();
            // SAFETY: only this test uses the buffers, and the device has been synchronized.
            unsafe { Pending::from_iter([all.receive_raw(into, from), all.send_raw(out, to)]) }.wait();
        };
        // SAFETY: only this test uses the buffers, and each copy is waited for before its data is used.
        let stage = |shift: usize| unsafe {
            gpu.download(device.col_range(0..1), pinned.col_range(0..1));
            gpu.wait();
            exchange(on_host, shift);
            gpu.upload(pinned.col_range(1..2), device.col_range(1..2));
            gpu.wait();
        };
        // The all-reduce also acts as a barrier, so the ranks start the next measurement together.
        let time = |send: &dyn Fn(usize)| {
            let start = wall_time();
            [1, all.size() / 2].into_iter().for_each(send);
            let mut seconds = [wall_time() - start];
            all.all_reduce(&mut seconds, Reduction::Max);
            seconds[0]
        };

        let mut times = Self::default();
        for round in 0..ROUNDS {
            times.direct[round] = time(&|shift| exchange(on_device, shift));
            times.staged[round] = time(&stage);
        }
        times
    }

    /// Returns an error if the direct path is slower than staging, judged by the best round of each. The error text
    /// contains no figures, so that all contexts of a job share one warning.
    pub fn compare(&self) -> Result<(), String> {
        let best = |rounds: &[f64]| rounds[1..].iter().copied().fold(f64::INFINITY, f64::min);
        let advice = "a test finds the direct path slower, as it often is where ranks share a GPU; \
                      to take it all the same, set SLATE_GPU_AWARE_MPI=1";
        if best(&self.direct) <= DIRECT_PATH_ALLOWANCE * best(&self.staged) { Ok(()) } else { Err(advice.into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn goes_directly(direct: [f64; ROUNDS], staged: [f64; ROUNDS]) -> bool {
        Times { direct, staged }.compare().is_ok()
    }

    #[test]
    fn the_direct_path_is_taken_unless_it_is_slower_by_more_than_noise() {
        let verdicts = [0.1, 1.0, 1.2, 1.3, 25.0].map(|direct| goes_directly([direct; ROUNDS], [1.0; ROUNDS]));
        assert_eq!(verdicts, [true, true, true, false, false]);
    }

    #[test]
    fn neither_the_warm_up_nor_disturbed_rounds_count() {
        let disturbed = [900.0, 40.0, 30.0, 1.0, 50.0, 20.0];
        assert!(goes_directly(disturbed, [1.0; ROUNDS]));
        assert!(!goes_directly([2.0; ROUNDS], disturbed));
        assert!(!goes_directly([0.1, 2.0, 2.0, 2.0, 2.0, 2.0], [1.0; ROUNDS]));
    }
}
