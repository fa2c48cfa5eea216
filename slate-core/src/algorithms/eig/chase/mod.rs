//! The second stage, from a band to a tridiagonal matrix, and the way back.

mod back;
mod reduce;
mod slabs;
mod stream;
#[cfg(test)]
mod tests;

pub(super) use back::Back;
pub(super) use reduce::Hb2st;
pub(super) use slabs::Slabs;

pub(super) use crate::context::host_work::SweepReflectors;
pub(super) use crate::layout::Schedule;
