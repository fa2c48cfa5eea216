//! What threads share their work through. `tests/interleavings` compiles the files that import this over loom's instead.

pub(crate) use std::sync::atomic::AtomicUsize;
pub(crate) use std::sync::{Arc, Mutex, MutexGuard};
pub(crate) use std::thread::yield_now;
