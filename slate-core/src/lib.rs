//! The engine of the `slate` crate. Programs depend on that one; what is public here and not there serves
//! the workspace's other crates, and may change.
//!
//! Imports point one way: `scalar` and `layout`; `trace`, `progress` and `meter`; `comm`, `tasks` and `device`; `host`;
//! `context`; `dist`; `matrix`; `algorithms`; `files`.

pub mod algorithms;
pub mod comm;
pub mod context;
pub mod device;
mod dist;
pub mod error;
pub mod fenv;
pub mod files;
mod host;
pub mod layout;
pub mod loader;
pub mod matrix;
pub mod meter;
pub mod process;
pub mod progress;
pub mod scalar;
pub mod settings;
#[cfg(test)]
mod simulated;
mod sync;
pub mod tasks;
#[cfg(test)]
mod testing;
pub mod trace;

pub use host::{PlannedHost, serial_host};
