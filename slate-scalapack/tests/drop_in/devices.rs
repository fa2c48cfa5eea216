use slate::Complex;
use slate_testkit::Outcome;
use slate_testkit::standin::{VENDORS, machine, machine_without};

use crate::client::{ALIGNED, Blacs, Blocking};
use crate::gemm::multiply;
use crate::heevd::Problem;
use crate::preloaded;

fn run(variables: &[(String, String)]) -> Outcome {
    launch(variables).finishes(4).says(2, "psgemm served").says(2, "pzheevd served")
}

fn launch(variables: &[(String, String)]) -> Outcome {
    let variables: Vec<(&str, &str)> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
    preloaded(4, &variables, || {
        let odd = Blocking { first: [3, 7], blocks: [5, 2], source: [1, 1], offset: [4, 1] };
        for p in [2, 1] {
            multiply::<f32>("psgemm_", &Blacs::new(p, 4 / p), [30, 20, 40], *b"TN", [odd, ALIGNED, odd]);
            Problem::<Complex<f64>>::random("pzheevd_", &Blacs::new(p, 4 / p), *b"VU", 150, [odd, ALIGNED]).passes();
        }
    })
}

#[test]
fn devices_serve_the_calls_if_asked_for() {
    for vendor in VENDORS {
        run(&machine(vendor, &[("SLATE_SCALAPACK_TARGET", "Devices")]))
            .says(4, &format!("target={vendor}"))
            .says(1, "warning");
    }
    run(&machine("cuda", &[("SLATE_SCALAPACK_TARGET", "HostTask")])).says(4, "target=host").says(0, "warning");
}

#[test]
fn with_no_target_set_devices_serve_only_the_calls_that_are_worth_it() {
    let variables = machine("cuda", &[("SLATE_NUM_THREADS", "1")]);
    let variables: Vec<(&str, &str)> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
    let outcome = preloaded(1, &variables, || {
        for sizes in [[30, 30, 30], [300, 300, 2], [300, 300, 300]] {
            multiply::<f64>("pdgemm_", &Blacs::new(1, 1), sizes, *b"NN", [ALIGNED; 3]);
        }
    });
    outcome.finishes(1).says(2, "target=host").says(1, "target=cuda").says(0, "warning");
}

#[test]
fn a_gpu_that_cannot_be_used_gets_one_warning() {
    run(&machine_without("cuda", "cuMemFreeHost"))
        .says(4, "target=host")
        .says(1, "warning")
        .says(1, "libcuda has no cuMemFreeHost");
}

#[test]
fn a_call_that_fell_back_on_the_host_says_so() {
    run(&machine("hip", &[("STANDIN_MIB", "80"), ("SLATE_SCALAPACK_TARGET", "Devices")]))
        .says(2, "target=hip")
        .says(2, "target=host");
}

#[test]
fn where_gpus_are_required_the_job_ends_in_place_of_a_fall_back() {
    let required = [("SLATE_REQUIRE_GPU", "1"), ("SLATE_SCALAPACK_TARGET", "Devices")];
    run(&machine("hip", &required)).says(4, "target=hip");
    for (lack, cause) in [(("STANDIN_GPUS", "0"), "no usable GPU"), (("STANDIN_MIB", "80"), "heev: a rank needs")] {
        let text = launch(&machine("hip", &[&required[..], &[lack]].concat())).exits(1).says(0, "target=host").text;
        assert!(text.contains(cause) && text.contains("SLATE_REQUIRE_GPU=1 forbids"), "{text}");
    }
}
