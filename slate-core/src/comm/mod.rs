//! Everything that calls MPI. The types are `!Send`, so only the calling thread can.

mod agree;
mod call;
mod channel;
mod collective;
mod exchange;
mod grid;
mod pending;
mod runtime;
mod sum;

pub use agree::Arguments;
pub use channel::{Comm, Reduction};
pub use exchange::Parcel;
pub use grid::{Grid, GridOrder, communicator, grid_on_any_thread, place};
pub use pending::Pending;
pub(crate) use runtime::rank_in_job;
pub use runtime::{abort, guarded, whereabouts, world};

/// Word `index` of the message with which `rank` makes a `test` of a link. No two are alike, so a stale one shows.
pub fn test_word(test: usize, rank: usize, index: usize) -> u64 {
    ((test << 56 | rank << 24 | index) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
