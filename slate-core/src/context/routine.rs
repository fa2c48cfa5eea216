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
            self.record.replace(Record { target: self.target(), stages: Vec::new() });
            self.mirrors.take();
            let ranks = self.grid.size();
            let staging = if ranks > 1 { self.tuning.staging * ranks.div_ceil(32) } else { 0 };
            let prepared = check().and_then(|operands| {
                let reserved =
                    self.reserve(loan, |arena| ([(); 4].map(|()| arena.messages(staging)), plan(&operands, arena)))?;
                Ok((operands, reserved))
            });
            let (operands, ((staging, buffers), _memory)) = self.comm(Span::All).agree(&arguments, prepared)?;

            let _one_thread_a_call = self.host.blas.serialize();
            self.staging.set(Some(staging));
            let (mut pending, mut result) = (Some((body, operands, buffers)), None);
            self.device.while_current(&mut || {
                result = pending.take().map(|(body, operands, buffers)| body(operands, buffers))
            });
            self.device.wait();
            self.staging.set(None);
            result.expect("the device has run the body")
        })
    }

    /// The running routine's buffers for messages out and in. Consecutive rounds have different ones.
    pub(crate) fn staging<T>(&self, round: usize) -> [Staged<T>; 2] {
        let all = self.staging.get().expect("only a routine's body communicates");
        [0, 2].map(|first| all[first + round % 2].cast())
    }

    /// Runs one stage of a routine, and records its time.
    pub(crate) fn stage<R>(&self, name: &'static str, run: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = run();
        self.device.wait();
        self.record.borrow_mut().stages.push((name, start.elapsed()));
        result
    }
}

/// How a routine has run.
#[derive(Clone, Default)]
pub struct Record {
    /// Where. It is the host if the devices had too little memory.
    pub target: &'static str,
    /// Each stage, with its time on this rank.
    pub stages: Vec<(&'static str, Duration)>,
}

/// The record of the context's latest routine.
pub fn latest(ctx: &Context) -> Record {
    ctx.record.borrow().clone()
}
