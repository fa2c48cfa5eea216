//! The public API, as a program on several ranks uses it.

mod bad_input;
mod environment;
mod lifetimes;
mod matrices;
mod programs;
