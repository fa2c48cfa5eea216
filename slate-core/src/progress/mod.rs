//! Estimates a routine's progress, by comparing the flops that it has counted with the work that it expects.
//!
//! Each rank uses only its own counts, so this sends no messages.

mod display;

pub(crate) use display::Display;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A watcher is updated at each new stage and each whole percent, and otherwise at this interval.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The largest fraction that is reported before a routine ends. The expected work may be too low, and a device lags
/// behind its queue.
const MAX_UNFINISHED_FRACTION: f64 = 0.99;

/// How far a routine has got on this rank. See [`Context::on_progress`](crate::context::Context::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The routine's name.
    pub routine: &'static str,
    /// The name of the routine's current stage, or the routine's name if it has no stages.
    pub stage: &'static str,
    /// The estimated fraction of the routine's time that has passed. It never decreases, and is 1 only when the routine
    /// has succeeded.
    pub fraction: f64,
    /// The time since the routine began to compute.
    pub elapsed: Duration,
}

impl Progress {
    /// Estimates the remaining time from the pace so far. Returns `None` until 1% is done.
    pub fn remaining(&self) -> Option<Duration> {
        (self.fraction >= 0.01).then(|| self.elapsed.mul_f64((1.0 - self.fraction) / self.fraction))
    }
}

/// A receiver of progress reports from a context's routines.
pub(crate) trait Watcher {
    fn update(&mut self, progress: Progress);

    /// Called when the routine ends, whether or not it has succeeded.
    fn end(&mut self) {}
}

impl<F: FnMut(Progress)> Watcher for F {
    fn update(&mut self, progress: Progress) {
        self(progress);
    }
}

pub(crate) type SharedWatcher = Rc<RefCell<dyn Watcher>>;

/// What a stage is expected to cost this rank.
#[derive(Clone, Copy)]
pub(crate) struct Expected {
    pub stage: &'static str,
    pub flops: f64,
    /// The estimated time. Only the ratios between stages matter.
    pub seconds: f64,
}

struct Tracker {
    watcher: SharedWatcher,
    plan: Vec<Expected>,
    /// The index in `plan` of the current stage.
    current: usize,
    /// The flops that the current stage has done.
    flops: f64,
    start: Instant,
    progress: Progress,
    /// The last report that the watcher received.
    reported: Option<Progress>,
    /// Whether reports to the watcher are suspended.
    is_held: bool,
}

thread_local! {
    /// The running routine's tracker. It is `None` unless a watched routine has declared its expected work.
    static TRACKER: RefCell<Option<Box<Tracker>>> = const { RefCell::new(None) };
    static IS_TRACKING: Cell<bool> = const { Cell::new(false) };
}

impl Tracker {
    fn estimate(&self) -> f64 {
        let seconds = |stages: &[Expected]| stages.iter().map(|s| s.seconds).sum();
        let under_way = self.plan.get(self.current).filter(|stage| stage.flops > 0.0);
        let part = under_way.map_or(0.0, |stage| stage.seconds * (self.flops / stage.flops).min(1.0));
        let [done, all]: [f64; 2] = [&self.plan[..self.current], &self.plan].map(seconds);
        if all > 0.0 { ((done + part) / all).min(MAX_UNFINISHED_FRACTION) } else { 0.0 }
    }

    /// Updates the estimate, and reports it to the watcher if a report is due.
    fn report(&mut self) {
        let fraction = self.progress.fraction.max(self.estimate());
        self.progress = Progress { fraction, elapsed: self.start.elapsed(), ..self.progress };
        let now = self.progress;
        let headline = |of: Progress| (of.stage, (100.0 * of.fraction) as u32);
        let is_due =
            |reported: Progress| headline(reported) != headline(now) || now.elapsed - reported.elapsed >= HEARTBEAT;
        if !self.is_held && self.reported.is_none_or(is_due) {
            self.reported = Some(now);
            self.watcher.borrow_mut().update(now);
        }
    }
}

/// Removes the tracker from the thread-local slot. While it is out, library calls that a watcher makes do not count as
/// progress.
fn take() -> Option<Box<Tracker>> {
    IS_TRACKING.replace(false).then(|| TRACKER.take()).flatten()
}

/// Reports progress if a report is due, and puts the tracker back in the thread-local slot.
fn report(mut tracker: Box<Tracker>) {
    tracker.report();
    TRACKER.set(Some(tracker));
    IS_TRACKING.set(true);
}

/// Starts tracking `routine`, which will go through some of the stages of `plan`, in order.
pub(crate) fn begin(watcher: SharedWatcher, routine: &'static str, plan: Vec<Expected>) {
    let stage = plan.first().map_or(routine, |first| first.stage);
    let progress = Progress { routine, stage, fraction: 0.0, elapsed: Duration::ZERO };
    let start = Instant::now();
    report(Box::new(Tracker {
        watcher,
        plan,
        current: 0,
        flops: 0.0,
        start,
        progress,
        reported: None,
        is_held: false,
    }));
}

/// Records the start of a stage. A stage that is not in the plan counts towards the stage before it.
pub(crate) fn enter(stage: &'static str) {
    let Some(mut tracker) = take() else { return };
    if let Some(index) = (tracker.current..tracker.plan.len()).find(|&index| tracker.plan[index].stage == stage) {
        tracker.current = index;
        tracker.flops = 0.0;
    }
    tracker.progress.stage = stage;
    report(tracker);
}

/// Records `flops` more work in the current stage.
pub(crate) fn advance(flops: f64) {
    if let Some(mut tracker) = take() {
        tracker.flops += flops;
        report(tracker);
    }
}

/// Runs `work` with progress reports suspended until it ends. A watcher may call the library, so it must not run while
/// a device is in the middle of an overlap.
pub(crate) fn held_during(work: impl FnOnce()) {
    let hold = |is_held: bool| {
        if let Some(mut tracker) = take() {
            tracker.is_held = is_held;
            report(tracker);
        }
    };
    hold(true);
    work();
    hold(false);
}

pub(crate) fn end(has_succeeded: bool) {
    let Some(mut tracker) = take() else { return };
    if has_succeeded {
        tracker.progress.fraction = 1.0;
        tracker.report();
    }
    tracker.watcher.borrow_mut().end();
}
