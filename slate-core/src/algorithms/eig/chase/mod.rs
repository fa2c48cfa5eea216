//! The second stage of the two-stage reduction, from a band to a tridiagonal matrix, and its back-transformation.

mod back;
mod on_device;
mod reduce;
mod reflectors;
mod slabs;
mod stream;
#[cfg(test)]
mod tests;

pub(super) use back::UnmtrHb2st;
pub(super) use reduce::Hb2st;
pub(super) use reflectors::ChaseReflectors;
pub(super) use slabs::Slabs;

pub(super) use crate::layout::Schedule;
