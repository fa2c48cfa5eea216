//! Stops a running routine on all ranks, when any rank asks for that.
//!
//! The ranks vote at *checkpoints*, which all of them reach in the same order and with no message under way. If the
//! vote is to stop, each unwinds its stack to the start of the routine. So no algorithm handles cancellation itself.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use crate::comm::{Arguments, NO_WORK};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::layout::Span;

/// A handle that stops the routines of one context. See [`Context::canceller`].
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Stops the context's running routine on all ranks, or else its next one. Any thread and any signal handler may
    /// call this method. Not collective.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Withdraws a request that no routine has acted on yet. Not collective.
    pub fn withdraw(&self) {
        self.0.store(false, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Cancellation {
    canceller: Canceller,
    /// Whether checkpoints are skipped, because other threads or streams are at work.
    is_held: Cell<bool>,
}

/// What the stack unwinds with.
struct Cancelled;

impl Context {
    /// Makes this context's routines cancellable, and returns the handle that cancels them. Collective.
    ///
    /// After a request on any rank, the routine returns the error `Cancelled` on all ranks, at the end of its current
    /// panel. Its outputs and the operands that it overwrites are then undefined, and the context stays usable. The
    /// ranks of a cancellable context take one small all-reduce for each panel.
    ///
    /// # Errors
    /// `Unavailable` in a program that is compiled with `panic = "abort"`.
    ///
    /// # Example
    /// ```
    /// # use slate::*;
    /// # let grid = Grid::world()?;
    /// let mut ctx = Context::new(&grid)?;
    /// let canceller = ctx.canceller()?;
    /// let mut a = Matrix::from_fn(&grid, (50, 50), |i, j| (i + j) as f64)?;
    /// std::thread::spawn(move || canceller.cancel()).join().unwrap();
    /// let stopped = heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., None);
    /// assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn canceller(&mut self) -> Result<Canceller> {
        let require_unwinding = || {
            ensure!(cfg!(panic = "unwind"), Unavailable, "cancellation needs a program that unwinds on a panic");
            Ok(())
        };
        self.comm(Span::All).agree(&Arguments::of("canceller"), require_unwinding())?;
        Ok(self.cancellation.get_or_insert_with(Rc::default).canceller.clone())
    }

    /// Leaves the running routine if any rank has asked for that. Collective.
    pub(crate) fn checkpoint(&self) {
        self.interruptibly(|_| false);
    }

    /// Runs `work`, and then a checkpoint. This serves work within which the ranks cannot vote. It receives this rank's
    /// request, if the routine can be cancelled, and returns whether it has given up. Collective.
    pub(super) fn interruptibly(&self, work: impl FnOnce(Option<&AtomicBool>) -> bool) {
        let request = self.cancellation.as_ref().filter(|it| !it.is_held.get()).map(|it| &*it.canceller.0);
        let has_given_up = work(request);
        let Some(request) = request else { return };
        let mut vote = [usize::from(has_given_up || request.load(Relaxed))];
        self.comm(Span::All).greatest(&mut vote, NO_WORK);
        if vote == [1] {
            request.store(false, Relaxed);
            resume_unwind(Box::new(Cancelled));
        }
    }

    /// Runs `work` with no checkpoints in it.
    pub(super) fn without_checkpoints(&self, work: impl FnOnce()) {
        let hold = |is_held: bool| self.cancellation.as_ref().is_some_and(|it| it.is_held.replace(is_held));
        let was_held = hold(true);
        work();
        hold(was_held);
    }

    /// Runs the `body` of a routine, and turns its cancellation into an error. Collective.
    pub(super) fn unless_cancelled(&self, routine: &'static str, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let checked = || {
            self.checkpoint();
            body()
        };
        catch_unwind(AssertUnwindSafe(checked)).unwrap_or_else(|payload| {
            if !payload.is::<Cancelled>() {
                resume_unwind(payload);
            }
            Err(error(ErrorKind::Cancelled, "a rank has cancelled the call").in_routine(routine))
        })
    }
}
