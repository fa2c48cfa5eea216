//! The result of anything in the tester that may fail.

/// All ranks meet the same failure.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
