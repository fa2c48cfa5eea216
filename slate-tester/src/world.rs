//! Grids, reductions and a clock over all ranks. The reductions are MPI's own, and not those of the routines under test.

use std::time::Instant;

use slate::{Grid, GridOrder};
use slate_core::comm::{Comm, Datum, Reduction, grid_on_any_thread, squarest};

/// A grid of all ranks, by default the most nearly square. Collective.
pub fn grid(shape: Option<(usize, usize)>) -> slate::Result<Grid> {
    let world = Comm::world();
    let (p, q) = shape.unwrap_or(squarest(world.size()));
    // SAFETY: MPI is running, and only the thread that started it calls it.
    unsafe { grid_on_any_thread(&world, p, q, GridOrder::RowMajor) }
}

/// The ranks' `values`, combined element by element. Collective.
pub fn all_reduce<V: Datum>(values: &[V], reduction: Reduction) -> Vec<V> {
    let mut all = values.to_vec();
    Comm::world().all_reduce(&mut all, reduction).wait();
    all
}

/// The same for a single value. Collective.
pub fn all_reduce_one<V: Datum>(value: V, reduction: Reduction) -> V {
    all_reduce(&[value], reduction)[0]
}

/// Whether it `holds` on any rank. Collective.
pub fn anywhere(holds: bool) -> bool {
    all_reduce_one(i32::from(holds), Reduction::Max) == 1
}

/// The result, and the time of the slowest rank. Collective.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    // The ranks start together.
    anywhere(true);
    let start = Instant::now();
    let result = work();
    (result, all_reduce_one(start.elapsed().as_secs_f64(), Reduction::Max))
}
