//! The frame of every routine: validate, reserve, agree, and only then compute.

use std::time::{Duration, Instant};

use super::workspace::Reservation;
use super::{Arena, Context, Loan, Mailboxes, Reserved};
use crate::comm::{Arguments, guarded};
use crate::error::{Result, ensure};
use crate::host::Engagement;
use crate::layout::Span;
use crate::meter::Counts;
use crate::progress;
use crate::trace::Section;

impl Context {
    /// Runs a collective routine. `check` validates on this rank alone, `plan` reserves the workspace, and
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
            let _section = Section::routine(arguments.routine());
            let outer = Interrupted::by(self, arguments.routine());
            let outcome = self.require_own_device().and_then(|()| check()).and_then(|operands| {
                let engagement = self.host.engage()?;
                let ((mailboxes, buffers), _memory) =
                    self.allocate(loan, |arena| (arena.mailboxes(self.path), plan(&operands, arena)))?;
                let Reserved { host, heap, .. } = self.record.borrow().workspace;
                if !engagement.has_room_for_blas(host, heap)? {
                    engagement.use_embedded_gemm();
                }
                Ok(Prepared { operands, mailboxes, buffers, _memory, _engagement: engagement })
            });
            let Prepared { operands, mailboxes, buffers, _memory, _engagement } =
                self.comm(Span::All).agree(&arguments, outcome)?;

            self.mailboxes.set(Some(mailboxes));
            let mut pending = Some((body, operands, buffers));
            let mut result = None;
            self.device.while_current(&mut || {
                result = pending.take().map(|(body, operands, buffers)| body(operands, buffers));
            });
            self.device.wait();
            drop(outer);
            progress::end(matches!(result, Some(Ok(_))));
            result.expect("the device has run the body")
        })
    }

    fn require_own_device(&self) -> Result<()> {
        let is_own = self.machine.is_on_host() || !self.process.is_ancestor();
        ensure!(is_own, Unavailable, "a forked child cannot use its parent's GPU");
        Ok(())
    }

    /// Runs one stage of a routine, and records its cost.
    pub(crate) fn stage<R>(&self, name: &'static str, run: impl FnOnce() -> R) -> R {
        self.recorded(name, || {
            let result = run();
            self.device.wait();
            result
        })
    }

    /// Runs a stage, and then one that needs only the host while a GPU works off the `first`. That one's recorded time is what
    /// the second has not hidden.
    pub(crate) fn overlapping_stages<R>(
        &self,
        names: [&'static str; 2],
        first: impl FnOnce(),
        on_host: impl FnOnce() -> R,
    ) -> R {
        if self.device.is_host() {
            self.stage(names[0], first);
            return self.stage(names[1], on_host);
        }
        self.recorded(names[0], first);
        let index = self.record.borrow().stages.len() - 1;
        let result = self.recorded(names[1], on_host);
        let start = Instant::now();
        self.device.wait();
        self.record.borrow_mut().stages[index].time += start.elapsed();
        result
    }

    fn recorded<R>(&self, name: &'static str, run: impl FnOnce() -> R) -> R {
        let _section = Section::stage(name);
        let start = Instant::now();
        let before = Counts::now();
        progress::enter(name);
        let result = run();
        let mut record = self.record.borrow_mut();
        let workspace = record.workspace.of_stage(name);
        record.stages.push(Stage { name, time: start.elapsed(), counts: before.elapsed(), workspace });
        result
    }
}

/// All that a routine has got before the ranks agree to run it.
struct Prepared<'a, O, P> {
    operands: O,
    mailboxes: [Mailboxes<u8>; 2],
    buffers: P,
    _memory: Reservation,
    _engagement: Engagement<'a>,
}

/// What a context held for the routine, if any, whose progress callback has called another. It is put back when dropped.
struct Interrupted<'a> {
    ctx: &'a Context,
    mailboxes: Option<[Mailboxes<u8>; 2]>,
    record: Record,
}

impl<'a> Interrupted<'a> {
    fn by(ctx: &'a Context, routine: &'static str) -> Self {
        let record = ctx.record.replace(Record { routine, target: ctx.target(), ..Record::default() });
        Self { ctx, mailboxes: ctx.mailboxes.take(), record }
    }
}

impl Drop for Interrupted<'_> {
    fn drop(&mut self) {
        self.ctx.operands.take();
        self.ctx.mailboxes.set(self.mailboxes);
        if self.mailboxes.is_some() {
            self.ctx.record.replace(std::mem::take(&mut self.record));
        }
    }
}

/// How a routine has run on this rank.
#[derive(Clone, Default)]
pub struct Record {
    /// Its name.
    pub routine: &'static str,
    /// Where. It is the host if the devices had too little memory.
    pub target: &'static str,
    /// What it reserved.
    pub workspace: Reserved,
    /// Its stages, in order.
    pub stages: Vec<Stage>,
}

/// What a stage has cost this rank.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Its name.
    pub name: &'static str,
    /// Its time.
    pub time: Duration,
    /// Its work and its messages.
    pub counts: Counts,
    /// The bytes of workspace that were in use, on the host and the device together.
    pub workspace: usize,
}

/// The record of the context's latest routine.
pub fn latest(ctx: &Context) -> Record {
    ctx.record.borrow().clone()
}
