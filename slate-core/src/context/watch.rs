//! Progress callbacks, and the estimates of cost from which they get a routine's progress.

use std::cell::RefCell;
use std::rc::Rc;

use super::Context;
use crate::meter::flops_of;
use crate::progress::{self, Display, Expected, Progress};
use crate::scalar::Scalar;

impl Context {
    /// Calls `callback` as this context's long routines advance: at each stage, at each whole percent, and about once
    /// a second while work is being counted. It replaces any earlier one. Not collective: one rank may have it alone.
    ///
    /// It runs on the calling thread in mid-routine, while the other ranks may be waiting. So it must be quick, and
    /// must do nothing collective: it may call the library only on a grid of this rank alone. Floating-point traps are
    /// masked in it, and a panic in it ends the job.
    ///
    /// # Example
    /// ```
    /// # use slate::*;
    /// # let grid = Grid::world()?;
    /// let mut ctx = Context::new(&grid)?;
    /// if grid.rank() == 0 {
    ///     ctx.on_progress(|now| println!("{}: {:.0}%, {:?} left", now.stage, 100.0 * now.fraction, now.remaining()));
    /// }
    /// let mut a = Matrix::from_fn(&grid, (50, 50), |i, j| (i + j) as f64)?;
    /// heev(&ctx, a.view_mut().hermitian(Uplo::Lower), .., None)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn on_progress(&mut self, callback: impl FnMut(Progress) + 'static) {
        self.watcher = Some(Rc::new(RefCell::new(callback)));
    }

    /// Says what the running routine's stages will cost this rank, in order. `plan` is called only if someone watches.
    pub(crate) fn expect(&self, plan: impl FnOnce() -> Vec<Expected>) {
        // A watcher is not told of the routines that it calls itself.
        if let Some(watcher) = self.watcher.as_ref().filter(|watcher| watcher.try_borrow_mut().is_ok()) {
            let routine = self.record.borrow().routine;
            progress::begin(watcher.clone(), routine, plan());
        }
    }

    /// The expected cost of a stage that runs at the rate of gemm. `multiply_adds` is the total over all ranks.
    pub(crate) fn products<T: Scalar>(&self, stage: &'static str, multiply_adds: f64) -> Expected {
        let flops = flops_of::<T>(multiply_adds) / self.grid.size() as f64;
        Expected { stage, flops, seconds: flops / self.machine.flops }
    }
}

/// Has the grid's first rank show the progress of long routines on standard error: as a bar on a terminal, and else,
/// if `in_logs`, as occasional lines. Not collective.
pub fn show_progress(ctx: &mut Context, in_logs: bool) {
    if ctx.grid.rank() == 0
        && let Some(display) = Display::new(in_logs)
    {
        ctx.watcher = Some(Rc::new(RefCell::new(display)));
    }
}
