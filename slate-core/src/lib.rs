//! The engine of the `slate` crate. Programs depend on that one; what is public here and not there serves
//! the workspace's other crates, and may change.
//!
//! Imports point one way: `layout`; then `comm`, `device` and `tasks`; `host`; `context` and `dist`;
//! `matrix`; `algorithms`. Any of them may report to `meter`, `progress` and `trace`.

pub mod algorithms;
pub mod comm;
pub mod context;
pub mod device;
mod dist;
pub mod error;
pub mod fenv;
mod host;
pub mod layout;
pub mod loader;
pub mod matrix;
pub mod meter;
pub mod progress;
pub mod scalar;
pub mod settings;
pub mod tasks;
#[cfg(test)]
mod testing;
pub mod trace;

pub use host::PlannedHost;
