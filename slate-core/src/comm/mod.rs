//! Everything that calls MPI. The types are `!Send`, so only the thread that calls a routine can call MPI.

mod abi;
mod abort;
mod agree;
mod attribute;
mod call;
mod channel;
mod collective;
mod exchange;
mod grid;
mod launcher;
mod library;
mod messages;
mod nodes;
mod pace;
mod pending;
mod queries;
mod raw_slice;
#[cfg(feature = "rsmpi")]
mod rsmpi;
mod runtime;
mod sum;
mod two_level;

pub use abi::Family;
pub use abort::{abort, guarded};
pub use agree::Arguments;
pub use attribute::Attribute;
pub use channel::Comm;
pub use exchange::{Hooks, PeerBuffer};
pub(crate) use grid::Arrangement;
pub use grid::{Grid, GridOrder, communicator, grid_on_any_thread, place, squarest};
pub use launcher::{join_job, launched_rank, start};
pub use library::{attach, extension, has_started_any, is_inherited};
pub use messages::Reduction;
pub(crate) use nodes::{NodeShape, Nodes};
pub(crate) use pace::Pace;
pub(crate) use pending::resting;
pub use pending::{Idle, NO_WORK, Pending};
pub use queries::{
    Threading, admits_this_thread, is_running, library_version, processor_name, threading, wall_time, whereabouts,
};
pub use raw_slice::RawSlice;
#[cfg(feature = "rsmpi")]
pub use rsmpi::world;
pub use runtime::finalize;

/// Returns word `index` of the message that `rank` sends in link test number `test`. All words differ, so that stale
/// data is detected.
pub fn test_word(test: usize, rank: usize, index: usize) -> u64 {
    ((test << 56 | rank << 24 | index) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
