//! The sizes that a GPU's workspace depends on.

use slate_core::device::Sizing;
use slate_core::scalar::Precision;
use slate_core::settings::Reader;
use slate_core::tuning::Tuning;
use slate_core::tuning::gpu::HEMV_PARTIAL_SUMS;

use crate::{ops, tuning};

/// A GPU's block sizes without an open GPU, for computing workspace sizes.
#[derive(Clone, Copy)]
pub struct GpuSizing(pub(crate) Tuning);

impl GpuSizing {
    /// Returns the default block sizes, with the changes that `SLATE_GPU_TUNING` asks for.
    pub fn new(reader: Reader) -> Self {
        Self(tuning::tuning(reader))
    }
}

impl Sizing for GpuSizing {
    fn tuning(&self) -> Tuning {
        self.0
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        ops::sweeps_scratch(self.0, precision, shape, band, sweeps)
    }

    fn hemv_partial_sums(&self) -> usize {
        HEMV_PARTIAL_SUMS
    }
}
