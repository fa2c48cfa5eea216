//! Reductions and a clock over all ranks. They call MPI itself, and so do not rely on the library under test.

use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::traits::{CommunicatorCollectives, Equivalence};

/// The ranks' `values`, combined element by element. Collective.
pub fn all_reduce<V: Equivalence + Clone>(values: &[V], operation: SystemOperation) -> Vec<V> {
    let mut all = values.to_vec();
    slate::world().all_reduce_into(values, &mut all[..], operation);
    all
}

/// The same for a single value. Collective.
pub fn all_reduce_one<V: Equivalence + Copy>(value: V, operation: SystemOperation) -> V {
    all_reduce(&[value], operation)[0]
}

/// The result, and the time of the slowest rank. Collective.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    slate::world().barrier();
    let start = Instant::now();
    let result = work();
    (result, all_reduce_one(start.elapsed().as_secs_f64(), SystemOperation::max()))
}
