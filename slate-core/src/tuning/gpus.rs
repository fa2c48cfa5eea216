//! What each GPU architecture achieves, for the cost models and for the choice of a gemm.

/// A GPU's speeds, or one rank's share of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuRates {
    /// The rate in a large gemm in double precision, in real flops a second.
    pub flops: f64,
    /// That rate in single precision.
    pub single_flops: f64,
    /// The memory bandwidth, in bytes a second.
    pub memory: f64,
}

impl GpuRates {
    /// The rates that are assumed where there is no GPU to ask, as in `slate-tester plan`. `flops` is measured on
    /// an H200, and the others are estimated for an H100.
    pub const TYPICAL: Self = Self { flops: 60e12, single_flops: 50e12, memory: 2.7e12 };
}

/// The vendor's fastest large gemm, among those that are accurate [in norm](crate::device::Accuracy::Normwise).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FastestGemm {
    /// The ordinary gemm.
    Ordinary,
    /// For complex matrices, the gemm that takes three real products (3M).
    ThreeProducts,
    /// In double precision, the gemm that cuBLAS emulates with integer matrix units.
    Emulated,
}

/// What a GPU's driver reports.
#[derive(Clone, Debug)]
pub struct GpuAttributes {
    /// The name of the instruction set, as the compiler takes it.
    pub architecture: String,
    /// The number of multiprocessors or compute units.
    pub units: usize,
    /// Their peak clock rate, in hertz.
    pub clock: f64,
    /// The peak memory bandwidth, in bytes a second.
    pub peak_memory: f64,
    /// How many times faster single precision is than double, if the driver says.
    pub single_over_double: Option<f64>,
}

/// An architecture's name, the flops that one unit does in a clock cycle of a large dgemm and sgemm, and its fastest
/// gemm.
type Row = (&'static str, f64, f64, FastestGemm);

/// The dgemm rate of sm_90 is measured on an H200. All else is estimated from published timings or from data sheets.
const ARCHITECTURES: [Row; 11] = [
    ("sm_70", 57.0, 115.0, FastestGemm::Ordinary),       // V100
    ("sm_80", 118.0, 118.0, FastestGemm::Ordinary),      // A100
    ("sm_90", 230.0, 195.0, FastestGemm::ThreeProducts), // H100, H200, GH200
    ("sm_100", 127.0, 220.0, FastestGemm::Emulated),     // B200
    ("sm_103", 3.6, 220.0, FastestGemm::Emulated),       // B300
    ("sm_120", 3.6, 170.0, FastestGemm::Emulated),       // RTX 50
    ("sm_121", 3.6, 170.0, FastestGemm::Emulated),       // GB10
    ("gfx908", 50.0, 160.0, FastestGemm::Ordinary),      // MI100
    ("gfx90a", 160.0, 180.0, FastestGemm::Ordinary),     // MI210, MI250X
    ("gfx942", 124.0, 170.0, FastestGemm::Ordinary),     // MI300
    ("gfx950", 100.0, 200.0, FastestGemm::Ordinary),     // MI350
];

/// The row for any other architecture, which is taken for a desktop card. Estimated.
const DESKTOP: Row = ("", 3.6, 170.0, FastestGemm::Ordinary);

/// The share of the peak memory bandwidth that a kernel reaches. Estimated.
const MEMORY_FRACTION: f64 = 0.8;

impl GpuAttributes {
    fn row(&self) -> Option<Row> {
        // AMD's names are followed by features, as in `gfx90a:xnack-`.
        ARCHITECTURES.into_iter().find(|(name, ..)| self.architecture.split(':').next() == Some(name))
    }

    /// Returns the GPU's rates. The driver's ratio of the precisions replaces the table's for an architecture that is
    /// not listed, and for a model whose double precision has been cut down.
    pub fn rates(&self) -> GpuRates {
        let (_, double, single, _) = self.row().unwrap_or(DESKTOP);
        let ratio = self.single_over_double.filter(|&ratio| self.row().is_none() || ratio > 4.0);
        let cycles = self.units as f64 * self.clock;
        // A virtual GPU may report zeros.
        if cycles * self.peak_memory <= 0.0 {
            return GpuRates::TYPICAL;
        }
        GpuRates {
            flops: cycles * ratio.map_or(double, |ratio| single / ratio),
            single_flops: cycles * single,
            memory: MEMORY_FRACTION * self.peak_memory,
        }
    }

    /// Returns the fastest gemm for this GPU. It depends on no timing, so results are the same in every run.
    pub fn fastest_gemm(&self) -> FastestGemm {
        self.row().unwrap_or(DESKTOP).3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rates_are_near_the_published_ones() {
        // The architecture, the units, the clock in GHz, the driver's ratio, and the TFLOP/s in double precision.
        let gpus = [
            ("sm_80", 108, 1.41, Some(2.0), 18.0),
            ("sm_90", 132, 1.98, Some(2.0), 60.0),
            ("sm_100", 148, 1.965, Some(2.0), 37.0),
            ("sm_120", 84, 2.62, Some(64.0), 0.7),
            ("sm_89", 128, 2.52, Some(64.0), 1.1),
            ("gfx90a:sramecc+:xnack-", 110, 1.7, None, 30.0),
            ("gfx942", 304, 2.1, None, 79.0),
            ("gfx1100", 96, 2.5, None, 0.9),
            ("sm_90", 0, 0.0, None, 60.0),
        ];
        for (name, units, gigahertz, single_over_double, teraflops) in gpus {
            let architecture = name.into();
            let gpu =
                GpuAttributes { architecture, units, clock: gigahertz * 1e9, peak_memory: 1e12, single_over_double };
            let found = gpu.rates().flops / 1e12;
            assert!((found / teraflops - 1.0).abs() <= 0.25, "{name}: {found}");
        }
    }
}
