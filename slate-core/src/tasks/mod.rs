//! A rank's threads: how many, on which cores, and how they share work.

mod board;
mod cores;
mod lease;
mod team;

pub use cores::{Cores, launched_here, local_rank};
pub(crate) use lease::Lease;
pub(crate) use team::Team;
