//! Which calls are too small for this library, and which for a GPU.

use std::ffi::c_int;

use slate_core::context::Machine;
use slate_core::scalar::{Scalar, components};

/// Bytes a second between a GPU and a program's arrays, which are not pinned.
const LINK: f64 = 10e9;

/// The seconds of a short kernel, with its launch.
const LAUNCH: f64 = 6e-6;

/// Routines whose costs grow alike. A call's size is the geometric mean of the extents of its work.
#[derive(Clone, Copy)]
pub struct Class {
    /// Under this size ScaLAPACK is faster.
    pub least: usize,
    /// The host's time in real operations of gemm, over the cube of the size.
    flops: f64,
    /// The kernels that a GPU runs one after the other, for each unit of the least extent.
    launches: f64,
}

impl Class {
    pub const PRODUCT: Self = Self { least: 128, flops: 2.0, launches: 0.0 };
    pub const TRIANGLE: Self = Self { least: 64, flops: 2.0, launches: 0.2 };
    pub const FACTORIZATION: Self = Self { least: 512, flops: 1.5, launches: 1.0 };
    pub const SVD: Self = Self { least: 128, flops: 30.0, launches: 16.0 };
    /// ScaLAPACK is faster above its `least` too, but there an estimate costs little beside its factorization.
    pub const CONDITION: Self = Self { least: 2048, flops: 0.0, launches: 0.0 };
    /// It has two extents.
    pub const NORM: Self = Self { least: 512, flops: 0.0, launches: 0.0 };
    /// ScaLAPACK's eigensolvers fail on some small problems, and gain little.
    pub const EIGENPROBLEM: Self = Self { least: 0, flops: 8.0, launches: 8.0 };

    /// Whether the hosts of so many `ranks` would finish a call before their GPUs have moved its matrices and launched its
    /// kernels.
    pub fn suits_host<T: Scalar>(self, extents: &[c_int], ranks: usize, machine: Machine) -> bool {
        let [m, n, k] = std::array::from_fn(|index| f64::from(extents[index % extents.len()]));
        let flops = self.flops * components::<T>().pow(2) as f64 * m * n * k / ranks as f64;
        let bytes = size_of::<T>() as f64 * (m * n + n * k + k * m) / ranks as f64;
        flops / machine.host_flops < bytes / LINK + self.launches * m.min(n).min(k) * LAUNCH + machine.round_trip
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
