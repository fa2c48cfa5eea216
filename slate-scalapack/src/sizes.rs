//! Decides which calls are too small for this library, and which are too small for a GPU.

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
    /// ScaLAPACK's eigensolvers fail on some small problems, and gain little.
    pub const EIGENPROBLEM: Self = Self { least: 0, flops: 8.0, launches: 8.0 };

    /// Returns whether the CPUs of `ranks` ranks would finish a call in less time than their GPUs need just to copy the
    /// matrices and launch the kernels.
    pub fn suits_host<T: Scalar>(self, extents: &[c_int], ranks: usize, machine: Machine) -> bool {
        let [m, n, k] = std::array::from_fn(|index| f64::from(extents[index % extents.len()]));
        let flops = self.flops * components::<T>().pow(2) as f64 * m * n * k / ranks as f64;
        let bytes = size_of::<T>() as f64 * (m * n + n * k + k * m) / ranks as f64;
        flops / machine.host_flops
            < bytes / GPU_COPY_BANDWIDTH + self.launches * m.min(n).min(k) * GPU_LAUNCH_SECONDS + machine.round_trip()
    }
}

#[cfg(test)]
mod tests {
    use slate_core::context::Ranks;

    use super::*;

    #[test]
    fn small_thin_and_memory_bound_calls_suit_the_host_and_large_ones_do_not() {
        for (ranks, threads) in [(1, 1), (1, 16), (64, 8)] {
            let placed = Ranks { threads, on_node: 1, is_one_node: true, has_gpu: true, has_widest_vectors: true };
            let suits =
                |class: Class, extents: &[c_int]| class.suits_host::<f64>(extents, ranks, Machine::typical(placed));
            assert!(suits(Class::EIGENPROBLEM, &[300]) && suits(Class::PRODUCT, &[50_000, 50_000, 4]));
            assert!(suits(Class::NORM, &[50_000; 2]) && suits(Class::CONDITION, &[50_000]));
            assert!(!suits(Class::EIGENPROBLEM, &[50_000]) && !suits(Class::PRODUCT, &[5000; 3]));
        }
    }
}
