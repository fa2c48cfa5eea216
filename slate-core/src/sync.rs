//! The synchronization primitives through which threads share work. `tests/interleavings` compiles the files that
//! import this module against loom's primitives instead.

pub(crate) use std::sync::atomic::AtomicUsize;
pub(crate) use std::sync::{Arc, Mutex, MutexGuard};
pub(crate) use std::thread::yield_now;
