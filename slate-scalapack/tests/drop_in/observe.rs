use crate::client::{ALIGNED, Blacs};
use crate::gemm::multiply;
use crate::heevd::Problem;
use crate::preloaded;

/// A product and an eigenproblem, on a grid each.
fn two_calls() {
    multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [40, 50, 60], *b"NN", [ALIGNED; 3]);
    Problem::<f64>::random("pdsyevd_", &Blacs::new(2, 1), *b"VL", 60, [ALIGNED; 2]).passes();
}

#[test]
fn the_calls_on_all_grids_are_in_one_timeline() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/drop-in.json");
    preloaded(2, &[("SLATE_TRACE", path)], two_calls).finishes(2).says(0, "warning");
    let trace: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let routines = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "routine");
    let mut calls: Vec<_> =
        routines.map(|call| (call["pid"].as_u64().unwrap(), call["name"].as_str().unwrap())).collect();
    calls.sort_unstable();
    assert_eq!(calls, [(0, "gemm"), (0, "heev"), (1, "gemm"), (1, "heev")]);
}
