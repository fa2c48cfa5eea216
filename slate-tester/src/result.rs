//! The result of anything in the tester that may fail.

/// A result whose error occurs on all ranks together.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
