//! Tests of the summary that is printed at exit.

use std::process::Command;

use slate_testkit::Outcome;

use crate::client::{ALIGNED, Blacs};
use crate::gemm::multiply;
use crate::heevd::Problem;
use crate::{drop_in, preloaded};

#[test]
fn calls_are_counted_by_their_fate() {
    let run = |min_size: &str| {
        let body = || {
            [5, 6, 7, 20, 21]
                .into_iter()
                .for_each(|n| multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [n; 3], *b"NN", [ALIGNED; 3]))
        };
        preloaded(2, &[("SLATE_SCALAPACK_MIN_SIZE", min_size)], body).finishes(2)
    };
    run("10")
        .says(2, "summary: ")
        .says(1, "pdgemm   calls=2 ")
        .says(1, "pdgemm   calls=3 ")
        .says(1, "forwarded as small");
    run("99").says(1, "pdgemm   calls=5 ").says(1, "nothing was served on rank 0: every call was forwarded");
}

#[test]
fn the_summary_alone_gives_shares_that_count_no_second_twice() {
    let variables = [("SLATE_SCALAPACK_VERBOSE", "Summary"), ("SLATE_SCALAPACK_DISABLE", "pdsyevd")];
    let outcome = preloaded(2, &variables, || {
        multiply::<f64>("pdgemm_", &Blacs::new(1, 2), [90; 3], *b"NN", [ALIGNED; 3]);
        Problem::<f64>::random("pdsyevd_", &Blacs::new(1, 2), *b"VL", 150, [ALIGNED; 2]).passes();
    });
    let outcome = outcome.finishes(2).says(2, "slate:").says(2, "slate: summary: ").says(0, "nested");
    let number = |after: &str, nth: usize| -> f64 {
        outcome.text.split(after).nth(nth).unwrap().split(['%', ' ']).next().unwrap().parse().unwrap()
    };
    let [product, eigenproblem] = [1, 2].map(|line| number("share=", line));
    let run = 100.0 * number("seconds=", 2) / eigenproblem;
    assert!(
        product + eigenproblem <= 100.0 && (product / 100.0 - number("seconds=", 1) / run).abs() < 0.05,
        "{}",
        outcome.text
    );
}

#[test]
fn an_mpi_program_that_calls_nothing_hears_so_once_if_it_is_verbose() {
    preloaded(3, &[], || ()).finishes(3).says(1, "slate:").says(1, "nothing was served").says(1, "statically");
    preloaded(2, &[("SLATE_SCALAPACK_VERBOSE", "0")], || ()).finishes(2).says(0, "slate:");
}

#[test]
fn a_shell_and_its_commands_stay_silent_even_if_verbose() {
    let variables = [("LD_PRELOAD", &*drop_in()), ("SLATE_SCALAPACK_VERBOSE", "2"), ("SLURM_PROCID", "0")];
    assert_eq!(
        Outcome::of(Command::new("sh").args(["-c", "env echo here; exit"]).envs(variables)).exits(0).text,
        "here\n"
    );
}
