//! The frame of every routine: validate, reserve, agree, and only then compute.

use std::time::{Duration, Instant};

use super::{Arena, Context, Loan, Staged};
use crate::comm::{Arguments, guarded};
use crate::error::Result;
use crate::layout::Span;

impl Context {
    /// Runs a collective routine. `check` validates on this rank alone, `plan` takes the workspace, and
    /// `body` runs if both succeeded on all ranks. Only `body` may communicate or change an operand, and
    /// it may fail only where all ranks do.
    pub(crate) fn routine<O, P, R>(
        &self,
        arguments: Arguments,
        loan: Loan<'_>,
        check: impl FnOnce() -> Result<O>,
        plan: impl Fn(&O, &mut Arena<'_>) -> P,
        body: impl FnOnce(O, P) -> Result<R>,
    ) -> Result<R> {
        guarded(arguments.routine(), || {
            self.times.borrow_mut().clear();
            let ranks = self.grid.size();
            let staging = if ranks > 1 { self.tuning.staging * ranks.div_ceil(32) } else { 0 };
            let prepared = check().and_then(|operands| {
                let reserved =
                    self.reserve(loan, |arena| ([(); 2].map(|()| arena.staged(staging, 1)), plan(&operands, arena)))?;
                Ok((operands, reserved))
            });
            let (operands, ((staging, buffers), _memory)) = self.comm(Span::All).agree(&arguments, prepared)?;

            let _one_thread_a_call = self.host.blas.serialize();
            self.staging.set(Some(staging));
            let result = body(operands, buffers);
            self.device.wait();
            self.staging.set(None);
            result
        })
    }

    /// The running routine's buffers for messages out and in.
    pub(crate) fn staging<T>(&self) -> [Staged<T>; 2] {
        self.staging.get().expect("only a routine's body communicates").map(Staged::cast)
    }

    /// Runs one stage of a routine, and records its time.
    pub(crate) fn stage<R>(&self, name: &'static str, run: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = run();
        self.device.wait();
        self.times.borrow_mut().push((name, start.elapsed()));
        result
    }
}

/// The stages of the context's latest routine, each with its time on this rank.
pub fn stage_times(ctx: &Context) -> Vec<(&'static str, Duration)> {
    ctx.times.borrow().clone()
}
