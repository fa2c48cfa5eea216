//! Everything that calls MPI. The types are `!Send`, so only the calling thread can.

mod agree;
mod channel;
mod grid;
mod runtime;

pub use agree::Arguments;
pub use channel::{Comm, Pending, Reduction};
pub use grid::{Grid, GridOrder, communicator, place};
pub(crate) use runtime::rank_in_job;
pub use runtime::{abort, guarded, whereabouts, world};
