//! What the workspace's tests share. Nothing here uses the library under test.

mod cases;
mod launch;
mod library;
pub mod oracle;
pub mod process;
pub mod standin;

pub use cases::for_cases;
pub use launch::{NO_VARIABLES, Outcome, launch_self, mpirun, on_ranks};
pub use library::library_of;
