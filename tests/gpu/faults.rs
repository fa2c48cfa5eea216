//! Tests missing drivers, GPU faults and insufficient device memory.

use slate::*;
use slate_testkit::standin::{VENDORS, machine, machine_without};
use slate_testkit::{NO_VARIABLES, launch_self};

use crate::{UNCHECKED, dry, multiply, on_devices, solve};

/// Asserts that a context on devices is refused, and prints the error for the launching test to check.
fn is_refused() {
    let failure = on_devices().unwrap_err();
    assert_eq!(failure.kind(), ErrorKind::Unavailable);
    println!("{failure}");
}

#[test]
fn with_no_driver_the_error_names_both_vendors() {
    launch_self(2, NO_VARIABLES, is_refused).finishes(2).says(2, "no usable GPU. CUDA: ").says(2, ". HIP: ");
}

#[test]
fn a_driver_with_no_gpu_or_a_missing_symbol_is_named() {
    launch_self(2, &machine("hip", &[("STANDIN_GPUS", "0")]), is_refused)
        .finishes(2)
        .says(2, "hipInit failed with status 100");
    launch_self(2, &machine_without("cuda", "cuEventRecord"), is_refused)
        .finishes(2)
        .says(2, "libcuda has no cuEventRecord");
    launch_self(2, &machine_without("hip", "rocblas_cgemm"), is_refused)
        .finishes(2)
        .says(2, "librocblas has no rocblas_cgemm");
}

#[test]
fn a_gpu_that_one_rank_cannot_open_fails_all() {
    let outcome = launch_self(3, &machine("cuda", &[("STANDIN_MIB", "1"), ("STANDIN_RANK", "1")]), is_refused);
    outcome.finishes(3).says(3, "cannot use cuda device 1").says(3, "cuMemAlloc_v2 failed").says(3, "(rank 1 on ");
}

#[test]
fn an_asynchronous_fault_on_one_rank_ends_the_job_and_says_where() {
    for vendor in VENDORS {
        let variables = machine(vendor, &[("STANDIN_FAULT", "0"), ("STANDIN_RANK", "2"), UNCHECKED]);
        let outcome = launch_self(4, &variables, || _ = multiply::<f64>(&on_devices().unwrap(), [100; 3], 16));
        let outcome = outcome
            .exits(1)
            .says(1, "slate: fatal: rank 2 on ")
            .says(1, &format!("{vendor} device 2 (Stand-in, UUID a2a2"));
        outcome
            .says(1, "illegal memory access")
            .says(1, "operations under way: ")
            .says(1, "copy, ")
            .says(0, "time limit");
    }
}

#[test]
fn with_one_device_too_small_gemm_streams_slabs_and_the_eigensolver_uses_the_host() {
    for vendor in VENDORS {
        let outcome = launch_self(2, &machine(vendor, &[("STANDIN_MIB", "80"), ("STANDIN_RANK", "1")]), || {
            let ctx = on_devices().unwrap();
            let streamed = multiply::<Complex<f64>>(&ctx, [300, 600, 530], 64);
            assert!(streamed.launches > 0 && streamed.bytes_down >= 16 * 300 * 256, "{streamed:?}");
            assert_eq!(solve::<f64>(&ctx, 200, 32, Uplo::Lower).launches, 0);
        });
        outcome
            .finishes(2)
            .says(1, "gemm: a rank needs ")
            .says(1, "streams slabs")
            .says(1, "heev: a rank needs ")
            .says(1, "runs on the host");
    }
}

#[test]
fn a_device_with_no_room_for_the_reflectors_leaves_the_chase_to_the_host() {
    dry::run(1, &[("STANDIN_MIB", "2400")], || {
        let ctx = on_devices().unwrap();
        let n = 10_000;
        let [mut a, mut z] = [(); 2].map(|()| dry::resident::<f64>(&ctx, n));
        heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap();
        assert_eq!(slate_core::context::latest(&ctx).target, "cuda");
    })
    .says(1, "leaves more of its work to the host");
}

#[test]
fn with_no_room_even_for_slabs_gemm_uses_the_host() {
    let outcome = launch_self(1, &machine("cuda", &[("STANDIN_MIB", "71")]), || {
        assert_eq!(multiply::<f64>(&on_devices().unwrap(), [400; 3], 64).launches, 0);
    });
    outcome.finishes(1).says(1, "gemm: a rank needs 4 MiB of cuda memory").says(1, "runs on the host");
}

#[test]
fn where_gpus_are_required_a_routine_that_does_not_fit_fails_and_gemm_still_streams() {
    let variables = [("STANDIN_MIB", "80"), ("STANDIN_RANK", "1"), ("SLATE_REQUIRE_GPU", "1")];
    let outcome = launch_self(2, &machine("hip", &variables), || {
        let ctx = on_devices().unwrap();
        assert!(multiply::<Complex<f64>>(&ctx, [300, 600, 530], 64).launches > 0);
        let [mut a, mut z] = [(); 2].map(|()| Matrix::from_fn(ctx.grid(), (200, 200), |_, _| 1.0f64).unwrap());
        let failure = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap_err();
        assert_eq!(failure.kind(), ErrorKind::Unavailable);
        assert!([a, z].iter().all(|matrix| matrix.local().iter().all(|&x| x == 1.0)));
        println!("{failure}");
    });
    outcome.finishes(2).says(2, "SLATE_REQUIRE_GPU=1 forbids falling back").says(0, "runs on the host");
}

#[test]
fn a_complex_array_on_a_gpu_must_be_aligned_to_a_whole_element() {
    let outcome = launch_self(1, &machine("hip", &[]), || {
        let ctx = on_devices().unwrap();
        let memory = slate_core::context::device_memory(&ctx, 1024).unwrap();
        // SAFETY: the allocation is large enough for the matrix at either offset.
        let wrap = |offset: usize| unsafe {
            Matrix::<Complex<f64>>::from_device(&ctx, Layout::new(4, 4), memory.ptr::<u8>().add(offset).cast(), 4)
                .map(drop)
        };
        assert!(wrap(8).unwrap_err().to_string().contains("a multiple of 16 bytes"));
        assert_eq!(wrap(16), Ok(()));
    });
    outcome.finishes(1);
}
