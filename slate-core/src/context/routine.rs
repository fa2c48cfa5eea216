//! The life of every routine: validate, reserve the workspace, agree with the other ranks, and only then compute.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::{Arena, Context, Loan, Mailboxes, Reserved};
use crate::comm::{Arguments, guarded};
use crate::error::{Result, ensure};
use crate::layout::Span;
use crate::meter::Counts;
use crate::progress;
use crate::trace::Section;

impl Context {
    /// Runs a collective routine. `check` validates the call on this rank alone, and `plan` reserves the workspace.
    /// `body` runs if both have succeeded on all ranks. Only `body` may communicate or change an operand, and it may
    /// fail only if it fails on all ranks.
    pub(crate) fn routine<O, P, R>(
        &self,
        arguments: &Arguments,
        loan: Loan<'_>,
        check: impl Fn() -> Result<O>,
        plan: impl Fn(&O, &mut Arena<'_>) -> P,
        body: impl FnOnce(O, P) -> Result<R>,
    ) -> Result<R> {
        let operands = RefCell::new(None);
        let buffers = Cell::new(None);
        let mut body = Some(body);
        let mut result = None;
        self.run_routine(
            arguments,
            loan,
            &|| check().map(|checked| *operands.borrow_mut() = Some(checked)),
            &|arena| buffers.set(operands.borrow().as_ref().map(|operands| plan(operands, arena))),
            &mut || {
                let ((body, operands), buffers) =
                    body.take().zip(operands.take()).zip(buffers.take()).expect("the body runs once, after the plan");
                body(operands, buffers).map(|value| result = Some(value))
            },
        )?;
        Ok(result.expect("the body has succeeded"))
    }

    /// The part of [`Context::routine`] that does not depend on any type, and so is compiled only once.
    fn run_routine(
        &self,
        arguments: &Arguments,
        loan: Loan<'_>,
        check: &dyn Fn() -> Result<()>,
        plan: &dyn Fn(&mut Arena<'_>),
        body: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        guarded(arguments.routine(), || {
            let _section = Section::routine(arguments.routine());
            let outer = Interrupted::by(self, arguments.routine());
            let mailboxes = Cell::new(None);
            let prepare = || {
                self.require_own_device()?;
                check()?;
                let engagement = self.host.engage()?;
                let memory = self.allocate(loan, &|arena| {
                    mailboxes.set(Some(arena.mailboxes(self.path)));
                    plan(arena);
                })?;
                let Reserved { host, heap, .. } = self.record.borrow().workspace;
                if !engagement.has_memory_for_blas(host, heap)? {
                    engagement.use_embedded_gemm();
                }
                Ok((memory, engagement))
            };
            let (_memory, _engagement) = self.comm(Span::All).agree(arguments, prepare())?;

            self.mailboxes.set(mailboxes.get());
            self.rounds.forget_events();
            let mut outcome = Ok(());
            self.device.while_current(&mut || outcome = self.unless_cancelled(arguments.routine(), body));
            self.device.wait();
            drop(outer);
            progress::end(outcome.is_ok());
            outcome
        })
    }

    fn require_own_device(&self) -> Result<()> {
        let is_own = self.machine.is_on_host() || !self.process.is_ancestor();
        ensure!(is_own, Unavailable, "a forked child cannot use its parent's GPU");
        Ok(())
    }

    /// Runs one stage of a routine, waits for the target to finish it, and records its cost.
    pub(crate) fn stage<R>(&self, name: &'static str, run: impl FnOnce() -> R) -> R {
        let started = Started::now(name);
        let result = run();
        self.device.wait();
        self.record_stage(started);
        result
    }

    /// Runs two stages, of which the second needs only the host. A GPU works through what the `first` has queued while
    /// the host runs the second. The time recorded for the first stage leaves out the part that the second has hidden.
    pub(crate) fn overlapping_stages<R>(
        &self,
        names: [&'static str; 2],
        first: impl FnOnce(),
        on_host: impl FnOnce() -> R,
    ) -> R {
        let started = Started::now(names[0]);
        first();
        let index = self.record_stage(started);

        let started = Started::now(names[1]);
        let result = on_host();
        self.record_stage(started);

        let start = Instant::now();
        self.device.wait();
        self.record.borrow_mut().stages[index].time += start.elapsed();
        result
    }

    /// Records that the current routine's result has been compared with a probe.
    pub(crate) fn record_verification(&self) {
        self.record.borrow_mut().is_verified = true;
    }

    /// Adds a stage that ends now to the record, and returns its index there.
    fn record_stage(&self, started: Started) -> usize {
        let Started { name, time, counts, .. } = started;
        let mut record = self.record.borrow_mut();
        let workspace = record.workspace.of_stage(name);
        record.stages.push(Stage { name, time: time.elapsed(), counts: counts.elapsed(), workspace });
        record.stages.len() - 1
    }
}

/// The readings at the start of a stage.
struct Started {
    name: &'static str,
    time: Instant,
    counts: Counts,
    _section: Option<Section>,
}

impl Started {
    fn now(name: &'static str) -> Self {
        let started = Self { name, _section: Section::stage(name), time: Instant::now(), counts: Counts::now() };
        progress::enter(name);
        started
    }
}

/// A progress callback may call a routine in the middle of another. This guard saves the outer routine's state in the
/// context, and puts it back when it is dropped.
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
    /// The routine's name.
    pub routine: &'static str,
    /// Where the routine ran. It is the host if the GPUs had too little memory.
    pub target: &'static str,
    /// The workspace that the routine reserved.
    pub workspace: Reserved,
    /// The routine's stages, in order.
    pub stages: Vec<Stage>,
    /// Whether the routine's result has been compared with a probe.
    pub is_verified: bool,
}

/// What a stage has cost this rank.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The stage's name.
    pub name: &'static str,
    /// The elapsed time.
    pub time: Duration,
    /// The arithmetic and the messages.
    pub counts: Counts,
    /// The bytes of workspace that were in use, on the host and the GPU together.
    pub workspace: usize,
}

/// The record of the context's latest routine.
pub fn latest(ctx: &Context) -> Record {
    ctx.record.borrow().clone()
}
