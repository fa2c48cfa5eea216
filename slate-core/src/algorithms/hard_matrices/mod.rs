//! Runs every routine on every family of hard matrices, and compares its error with LAPACK's on the same input.
//!
//! Each pair of a routine and a family runs on several numbers of ranks. The grid, layouts, precision, threads, target,
//! block sizes and the cost model's rates are drawn at random. In most cases the ranks round differently. Verification
//! is always on, so the test also shows that `SLATE_VERIFY` rejects no correct result. `SLATE_TEST_ROUNDS=10` draws ten
//! times as many cases.

mod families;
mod libraries;
mod routines;

use mpi::traits::Communicator;
use proptest::prelude::*;
use slate_testkit::lapack::Lapack;
use slate_testkit::{for_cases, on_ranks, rounds};

use super::tests::uplos;
use crate::comm::world;
use crate::layout::Uplo;
use crate::scalar::{Scalar, epsilon};
use crate::testing::*;
use crate::tuning::Tuning;
use families::Family;
use libraries::{Ours, Reference};
use routines::{Inputs, Routine};

/// An error may be this many times LAPACK's error, or this many times ε if LAPACK's error is under ε.
const MAX_ERROR_RATIO: f64 = 20.0;

#[derive(Clone, Copy, Debug)]
struct Case {
    setup: Setup,
    n: usize,
    count: usize,
    uplo: Uplo,
    placements: [Placement; 3],
}

fn cases() -> impl Strategy<Value = Case> {
    let sizes = (any::<bool>(), 0..40usize, 1..60usize);
    (setups(), sizes, prop::bool::weighted(0.7), uplos(), [(); 3].map(|()| placements())).prop_map(
        |(mut setup, (is_wide, more, percent), are_ranks_unlike, uplo, placements)| {
            // Tiny blocks exercise every code path. Wide blocks can be ill conditioned enough to expose an unstable
            // method.
            if is_wide {
                let Tuning { has_unblocked_qr, multipole_leaf, tsqr_rows, subgrid_columns, .. } = setup.tuning;
                let tsqr_rows = 8 * tsqr_rows;
                setup.tuning = Tuning {
                    has_unblocked_qr,
                    multipole_leaf,
                    tsqr_rows,
                    subgrid_columns,
                    tall_panel: 0,
                    leaf: 29 + more % 3,
                    ..Tuning::HOST
                };
            }
            if are_ranks_unlike {
                setup.instruction_set = InstructionSet::Mixed;
            }
            setup.verify = true;
            let n = if is_wide { 100 } else { 30 } + more;
            Case { setup, n, count: (n * percent / 40).clamp(1, n), uplo, placements }
        },
    )
}

/// Runs one case. On the first rank, returns a message for each error that is too large.
fn excessive_errors<T: Scalar>(
    routine: Routine,
    family: Family,
    Case { mut setup, n, count, uplo, placements }: Case,
) -> Vec<String> {
    if let Routine::Heev(stages) = routine {
        setup.stages = stages;
    }
    let ctx = &setup.context();
    let inputs = Inputs::new::<T>(family, n, count);
    let reference = |is_double: bool| Reference { lapack: Lapack { is_complex: T::IS_COMPLEX, is_double }, uplo };
    let references = [&reference(size_of::<T::Real>() == 8), &reference(true)];
    let ours = routine.run(&Ours::<T>::new(ctx, uplo, placements), &inputs, references);
    if ctx.grid().rank() > 0 {
        return Vec::new();
    }
    let lapacks = routine.run(references[0], &inputs, references);
    let excess = |((what, ours), (_, lapacks)): ((&str, f64), (&str, f64))| {
        let ratio = ours / lapacks.max(epsilon::<T>());
        let is_good = ratio <= MAX_ERROR_RATIO && lapacks.is_finite();
        (!is_good).then(|| format!("{what} is {ours:.1e}, and LAPACK's {lapacks:.1e}"))
    };
    ours().into_iter().zip(lapacks()).filter_map(excess).collect()
}

fn cross_routines_with_families() {
    let pairs =
        Vec::from_iter(Routine::all().into_iter().flat_map(|routine| Family::ALL.map(|family| (routine, family))));
    // The same cases are drawn for any number of ranks. Skipping by that number assigns them to different pairs.
    let mut turns = pairs.iter().cycle().skip(world().size() as usize);
    let mut failures = Vec::new();
    for_cases(rounds() * pairs.len(), cases(), |case| {
        let &(routine, family) = turns.next().unwrap();
        let found = in_precision!(case.setup, excessive_errors(routine, family, case));
        failures.extend(found.iter().map(|excess| format!("{routine:?} of {family:?}: {excess}, in {case:?}")));
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_routine_is_much_less_accurate_than_lapack_on_a_hard_matrix() {
    on_ranks(&[2, 4, 6], cross_routines_with_families);
}

/// Only such runs reach he2hb's strips, its sums within nodes and its own grid all at once.
#[test]
fn all_eigenpairs_are_as_accurate_in_two_stages_on_a_slow_network() {
    on_ranks(&[4, 6], || {
        let mut families = Family::ALL.into_iter().cycle();
        for_cases(2 * rounds() * Family::ALL.len(), cases(), |case| {
            let case = Case { setup: case.setup.on_slow_network(), count: case.n, ..case };
            let family = families.next().unwrap();
            let found = in_precision!(case.setup, excessive_errors(Routine::Heev(None), family, case));
            assert!(found.is_empty(), "{family:?}: {found:?}, in {case:?}");
        });
    });
}
