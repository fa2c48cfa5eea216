use slate::*;
use slate_testkit::standin::{VENDORS, machine, machine_without};
use slate_testkit::{NO_VARIABLES, launch_self};

use crate::{dry, multiply, on_devices, solve};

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
        let variables = machine(vendor, &[("STANDIN_FAULT", "0"), ("STANDIN_RANK", "2")]);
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
    dry::run(&[("STANDIN_MIB", "2400")], || {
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
