//! Decides which calls are too small for this library, and which a GPU would not speed up.

use std::ffi::c_int;

use slate_core::context::Machine;
use slate_core::scalar::{Scalar, components};
use slate_core::tuning::drop_in;
use slate_core::tuning::rates::{GPU_COPY_BANDWIDTH, GPU_LAUNCH_SECONDS};

/// The cost model for a group of routines whose costs scale the same way. The size of a call is the geometric mean of
/// its dimensions, such as m, n and k.
#[derive(Clone, Copy)]
pub struct Class {
    /// The size under which ScaLAPACK is faster.
    pub least: usize,
    /// The time on the host, expressed in real flops at gemm's speed, divided by the cube of the size.
    flops: f64,
    /// The number of sequential kernel launches on a GPU, divided by the smallest dimension.
    launches: f64,
}

impl Class {
    pub const PRODUCT: Self = Self { least: drop_in::MIN_PRODUCT, flops: 2.0, launches: 0.0 };
    pub const TRIANGLE: Self = Self { least: drop_in::MIN_TRIANGULAR, flops: 2.0, launches: 0.2 };
    pub const FACTORIZATION: Self = Self { least: drop_in::MIN_FACTORIZATION, flops: 1.5, launches: 1.0 };
    pub const SVD: Self = Self { least: drop_in::MIN_SVD, flops: 30.0, launches: 16.0 };
    pub const CONDITION: Self = Self { least: drop_in::MIN_CONDITION_ESTIMATE, flops: 0.0, launches: 0.0 };
    /// Norms, whose size is the geometric mean of two dimensions.
    pub const NORM: Self = Self { least: drop_in::MIN_NORM, flops: 0.0, launches: 0.0 };
    /// Sums and transposes, whose size is the geometric mean of two dimensions.
    pub const SUM: Self = Self { least: drop_in::MIN_SUM, flops: 0.0, launches: 0.0 };
    pub const TRANSPOSE: Self = Self { least: drop_in::MIN_TRANSPOSE, ..Self::SUM };
    pub const REDISTRIBUTION: Self = Self { least: drop_in::MIN_REDISTRIBUTION, ..Self::SUM };
    /// ScaLAPACK's eigensolvers fail on some small problems, and gain little.
    pub const EIGENPROBLEM: Self = Self { least: 0, flops: 8.0, launches: 8.0 };
    pub const SKEW_EIGENPROBLEM: Self = Self { least: drop_in::MIN_OF_ELPA, ..Self::EIGENPROBLEM };
    pub const TRIDIAGONAL: Self = Self { least: drop_in::MIN_OF_ELPA, flops: 1.0, launches: 1.0 };
    pub const PRODUCT_OF_ELPA: Self = Self { least: drop_in::MIN_OF_ELPA, ..Self::PRODUCT };
    pub const TRIANGLES_OF_ELPA: Self = Self { least: drop_in::MIN_TRIANGLES_OF_ELPA, ..Self::PRODUCT };

    /// Returns whether the geometric mean of `sizes` is under the user's `min_size`, or else under this class's.
    pub fn is_small(self, sizes: &[c_int], min_size: Option<usize>) -> bool {
        let least = (min_size.unwrap_or(self.least) as f64).powi(sizes.len() as i32);
        sizes.iter().copied().map(f64::from).product::<f64>() < least
    }

    /// Returns whether the CPUs of `ranks` ranks would finish a call sooner than their GPUs, which must also copy the
    /// matrices and launch the kernels.
    pub fn suits_host<T: Scalar>(self, extents: &[c_int], ranks: usize, machine: Machine) -> bool {
        let [m, n, k] = std::array::from_fn(|index| f64::from(extents[index % extents.len()]));
        let flops = self.flops * components::<T>().pow(2) as f64 * m * n * k / ranks as f64;
        let bytes = size_of::<T>() as f64 * (m * n + n * k + k * m) / ranks as f64;
        let is_single = size_of::<T::Real>() == size_of::<f32>();
        let [on_host, on_gpu] = [machine.on_host(), machine]
            .map(|machine| flops / (machine.flops * if is_single { machine.single_speedup } else { 1.0 }));
        let launching = self.launches * m.min(n).min(k) * GPU_LAUNCH_SECONDS + machine.round_trip();
        on_host < on_gpu + bytes / GPU_COPY_BANDWIDTH + launching
    }
}

#[cfg(test)]
mod tests {
    use slate_core::context::Ranks;
    use slate_core::tuning::GpuRates;

    use super::*;

    #[test]
    fn small_thin_and_memory_bound_calls_suit_the_host_and_large_ones_do_not() {
        for (ranks, threads) in [(1, 1), (1, 16), (64, 8)] {
            let placed = Ranks {
                threads,
                on_node: 1,
                is_one_node: true,
                gpu: Some(GpuRates::TYPICAL),
                has_widest_vectors: true,
            };
            let suits =
                |class: Class, extents: &[c_int]| class.suits_host::<f64>(extents, ranks, Machine::typical(placed));
            assert!(suits(Class::EIGENPROBLEM, &[300]) && suits(Class::PRODUCT, &[50_000, 50_000, 4]));
            assert!(suits(Class::NORM, &[50_000; 2]) && suits(Class::CONDITION, &[50_000]));
            assert!(!suits(Class::EIGENPROBLEM, &[50_000]) && !suits(Class::PRODUCT, &[5000; 3]));
        }
    }

    #[test]
    fn a_desktop_card_gets_a_large_call_in_double_precision_only_if_the_cores_are_few() {
        let gpu = Some(GpuRates { flops: 0.7e12, single_flops: 40e12, memory: 0.8e12 });
        let with =
            |threads| Machine::typical(Ranks { threads, on_node: 1, is_one_node: true, gpu, has_widest_vectors: true });
        assert!(Class::EIGENPROBLEM.suits_host::<f64>(&[50_000], 1, with(16)));
        assert!(!Class::EIGENPROBLEM.suits_host::<f64>(&[50_000], 1, with(4)));
        assert!(!Class::EIGENPROBLEM.suits_host::<f32>(&[50_000], 1, with(16)));
    }
}
