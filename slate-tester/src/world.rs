//! Grids, all-reduces and timing over all ranks. The all-reduces are MPI's own, so they are independent of the
//! collectives that the routines under test use.

use std::time::Instant;

use slate::{Grid, GridOrder};
use slate_core::comm::{Comm, Reduction, grid_on_any_thread, squarest};
use slate_core::scalar::Datum;

/// Creates a grid of all ranks, by default the most nearly square. Collective.
pub fn grid(shape: Option<(usize, usize)>) -> slate::Result<Grid> {
    let world = Comm::world();
    let (p, q) = shape.unwrap_or(squarest(world.size()));
    // SAFETY: MPI is running, and only the thread that started it calls it.
    unsafe { grid_on_any_thread(&world, p, q, GridOrder::RowMajor) }
}

/// Combines the ranks' `values` element by element, and returns the result on every rank. Collective.
pub fn all_reduce<V: Datum>(values: &[V], reduction: Reduction) -> Vec<V> {
    let mut all = values.to_vec();
    Comm::world().all_reduce(&mut all, reduction);
    all
}

/// All-reduces a single value. Collective.
pub fn all_reduce_one<V: Datum>(value: V, reduction: Reduction) -> V {
    all_reduce(&[value], reduction)[0]
}

/// Whether `holds` is true on any rank. Collective.
pub fn anywhere(holds: bool) -> bool {
    all_reduce_one(i32::from(holds), Reduction::Max) == 1
}

/// Runs `work`, and returns its result and the slowest rank's time in seconds. Collective.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    // This all-reduce acts as a barrier, so that the ranks start together.
    anywhere(true);
    let start = Instant::now();
    let result = work();
    (result, all_reduce_one(start.elapsed().as_secs_f64(), Reduction::Max))
}
