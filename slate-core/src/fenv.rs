//! A thread's floating-point environment: its traps, its flags and its rounding.
//!
//! Programs are built to trap on overflow, division by zero and NaN. The library meets all three on good input, so it
//! runs with the traps masked.

use std::ffi::c_int;

/// Room for the `fenv_t` of any processor.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Environment([u8; 64]);

unsafe extern "C" {
    safe fn fegetenv(saved: &mut Environment) -> c_int;
    safe fn feholdexcept(saved: &mut Environment) -> c_int;
    safe fn fesetenv(saved: &Environment) -> c_int;
}

impl Environment {
    /// The calling thread's.
    pub fn current() -> Self {
        let mut current = Self([0; 64]);
        fegetenv(&mut current);
        current
    }

    /// Makes it the calling thread's.
    pub fn install(&self) {
        fesetenv(self);
    }
}

/// Runs `work` with no traps, and then gives the calling thread its traps and flags back. Its rounding holds throughout.
// The compiler takes arithmetic to have no effects, and would move it out of an inlined call.
#[inline(never)]
pub fn without_traps<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(Environment);
    impl Drop for Restore {
        fn drop(&mut self) {
            self.0.install();
        }
    }
    let mut callers = Restore(Environment([0; 64]));
    feholdexcept(&mut callers.0);
    std::hint::black_box(std::hint::black_box(work)())
}
