//! Helpers that the workspace's tests share. Nothing here uses the library under test.

mod cases;
pub mod lapack;
mod launch;
mod library;
pub mod oracle;
pub mod process;
pub mod standin;

pub use cases::{for_cases, rounds};
pub use launch::{NO_VARIABLES, Outcome, launch_self, launch_self_under, mpirun, on_ranks};
pub use library::compile_c_library;
