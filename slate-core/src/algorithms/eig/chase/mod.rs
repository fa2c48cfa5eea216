//! The second stage of the two-stage reduction, from a band to a tridiagonal matrix, and its back-transformation.

mod back;
mod on_device;
mod on_host;
mod reduce;
mod reflectors;
mod ring;
mod stream;
#[cfg(test)]
mod tests;
mod windows;

pub(super) use back::{Input, UnmtrHb2st, array_for, result_in};
pub(in crate::algorithms) use on_host::{Diagonals, HostChase};
pub(super) use reduce::Hb2st;
pub(super) use reflectors::ChaseReflectors;
pub(super) use windows::Windows;

pub(super) use crate::layout::Schedule;
