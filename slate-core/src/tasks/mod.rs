//! A rank's threads: how many, on which cores, and how they share work.

mod cores;
mod team;

pub(crate) use cores::Cores;
pub(crate) use team::Team;
