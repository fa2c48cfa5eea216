//! Tests of LU, QR and the routines that use them. Some tests mix served and forwarded calls, because ScaLAPACK must
//! understand our IPIV and TAU.

use proptest::sample::select;
use proptest::strategy::Strategy;
use slate::Scalar;
use slate_testkit::oracle::Dense;
use slate_testkit::standin::machine;
use slate_testkit::{Outcome, for_cases};

use crate::client::*;
use crate::{condition, lu, preloaded, qr};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub grid: &'a Blacs,
    /// M, N and NRHS.
    pub sizes: [usize; 3],
    pub blockings: [Blocking; 2],
}

impl Case<'_> {
    pub fn place<T: Scalar>(self, operand: usize, values: &Dense) -> Distributed<T> {
        Distributed::new(self.grid, self.blockings[operand], values)
    }
}

fn factors<T: Scalar>(case: Case<'_>) {
    lu::solves_and_inverts::<T>(case);
    qr::reflects::<T>(case);
}

fn all<T: Scalar>(case: Case<'_>) {
    factors::<T>(case);
    qr::least_squares::<T>(case);
    qr::singular_values::<T>(case);
    condition::estimates::<T>(case);
}

/// Returns a strategy that draws distributions which ScaLAPACK's own factorizations accept.
fn aligned() -> impl Strategy<Value = [Blocking; 2]> {
    (1..6usize, [0..3usize, 0..3], [0..3usize, 0..3]).prop_map(|(nb, source, skipped)| {
        [Blocking { source, offset: skipped.map(|blocks| blocks * nb), ..Blocking::square(nb) }; 2]
    })
}

/// Runs `check` on `count` random cases. The first argument of `check` is the index of a precision, from 0 to 3.
fn run(
    variables: &[(&str, &str)],
    [ranks, count]: [usize; 2],
    blockings: impl Strategy<Value = [Blocking; 2]>,
    check: fn(usize, Case<'_>),
) -> Outcome {
    let outcome = preloaded(ranks, variables, || {
        let sizes = || select(vec![0, 1, 2, 9, 14, 20, 33]);
        let mut precisions = (0..4).cycle();
        let cases = (
            select(Vec::from_iter((1..=ranks).filter(|p| ranks.is_multiple_of(*p)))),
            [sizes(), sizes(), select(vec![1, 5, 12])],
            blockings,
        );
        for_cases(count, cases, |(p, sizes, blockings)| {
            check(precisions.next().unwrap(), Case { grid: &Blacs::new(p, ranks / p), sizes, blockings });
        });
    });
    outcome.finishes(ranks).says(0, "error").says(0, "illegal")
}

#[test]
fn any_descriptors_and_offsets_are_served() {
    run(&[], [6, 8], [blockings(), blockings()], |precision, case| in_precision!(precision, all(case)))
        .says(0, "forwarded");
}

#[test]
fn devices_serve_them_in_every_precision() {
    let variables = machine("cuda", &[("SLATE_SCALAPACK_TARGET", "Devices")]);
    let variables: Vec<(&str, &str)> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
    run(&variables, [2, 4], [blockings(), blockings()], |precision, case| in_precision!(precision, all(case)))
        .says(0, "forwarded")
        .says(0, "target=host")
        .says(0, "stand-in:");
}

#[test]
fn scalapack_takes_our_pivots_and_reflectors_and_we_take_its() {
    for (disabled, [getrf, getrs]) in [
        (&["getrs", "getri", "unmqr"][..], ["getrf served m=", "getrs forwarded: disabled"]),
        (&["getrf", "geqrf"], ["getrf forwarded: disabled", "getrs served n="]),
    ] {
        let names = disabled.iter().map(|name| format!("ps{0} pd{0} pc{name} pz{name} ", name.replace("un", "or")));
        run(&[("SLATE_SCALAPACK_DISABLE", &names.collect::<String>())], [6, 12], aligned(), |precision, case| {
            in_precision!(precision, factors(case))
        })
        .says(12, getrf)
        .says(3 * 12, getrs);
    }
}

#[test]
fn the_workspace_that_a_query_names_does_for_a_small_call_that_is_forwarded() {
    let whole = (1..6usize).prop_map(|nb| [Blocking::square(nb); 2]);
    run(&[("SLATE_SCALAPACK_MIN_SIZE", "1000")], [6, 8], whole, |precision, case| in_precision!(precision, all(case)))
        .says(0, " grid=");
}
