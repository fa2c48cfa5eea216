//! A thread's floating-point environment: its traps, its flags and its rounding.
//!
//! Some programs are built to trap on overflow, division by zero and NaN. The library produces all three on valid
//! input, so it runs with the traps masked.

use std::ffi::c_int;

/// A buffer large enough for the `fenv_t` of any processor.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Environment([u8; 64]);

unsafe extern "C" {
    safe fn fegetenv(saved: &mut Environment) -> c_int;
    safe fn feholdexcept(saved: &mut Environment) -> c_int;
    safe fn fesetenv(saved: &Environment) -> c_int;
}

impl Environment {
    /// Returns the calling thread's environment.
    pub fn current() -> Self {
        let mut current = Self([0; 64]);
        fegetenv(&mut current);
        current
    }

    /// Makes this the calling thread's environment.
    pub fn install(&self) {
        fesetenv(self);
    }
}

/// Runs `work` with all traps masked, and then restores the calling thread's traps and flags. The rounding mode is not
/// changed.
// The compiler assumes that arithmetic has no side effects, and would move it out of an inlined call.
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
