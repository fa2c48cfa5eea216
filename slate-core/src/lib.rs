//! The engine of the `slate` crate, on which programs depend instead. Items that are public here and not there serve
//! the workspace's other crates, and may change.
//!
//! docs/architecture.md lists the modules in layers. A module imports only from its own layer and those before it.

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
pub mod tuning;

pub use host::{PlannedHost, serial_host};
