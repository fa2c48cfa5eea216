//! How far a routine has got: the work that `meter` has counted, against the work that the routine expects.
//!
//! A rank goes by its own work alone, so this sends no message.

mod display;

pub(crate) use display::Display;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::meter::Counts;

/// A watcher hears of each new stage and each whole percent, and otherwise this often.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Estimates may be low, and a device lags behind its queue. So only a routine's end gives more than this.
const NEARLY: f64 = 0.99;

/// How far a routine has got on this rank. See [`Context::on_progress`](crate::context::Context::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The routine's name.
    pub routine: &'static str,
    /// The name of its latest stage, or its own if it has none.
    pub stage: &'static str,
    /// The estimated share of its time that has passed. It never falls, and is 1 only when the routine has succeeded.
    pub fraction: f64,
    /// The time since it began to compute.
    pub elapsed: Duration,
}

impl Progress {
    /// The time left at the pace so far, once there is enough to go by.
    pub fn remaining(&self) -> Option<Duration> {
        (self.fraction >= 0.01).then(|| self.elapsed.mul_f64((1.0 - self.fraction) / self.fraction))
    }
}

/// Who is told of a context's routines.
pub(crate) trait Watcher {
    fn update(&mut self, progress: Progress);

    /// The routine is over, whether or not it has succeeded.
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
    /// Only the ratios between stages matter.
    pub seconds: f64,
}

struct Tracker {
    watcher: SharedWatcher,
    plan: Vec<Expected>,
    /// The stage of the plan that is under way, and the count of flops at its start.
    current: (usize, f64),
    start: Instant,
    progress: Progress,
    told: Option<Progress>,
}

thread_local! {
    /// Absent unless a watched routine has said what it expects.
    static TRACKER: RefCell<Option<Box<Tracker>>> = const { RefCell::new(None) };
    static IS_TRACKING: Cell<bool> = const { Cell::new(false) };
}

impl Tracker {
    fn estimate(&self) -> f64 {
        let ((index, before), seconds) = (self.current, |stages: &[Expected]| stages.iter().map(|s| s.seconds).sum());
        let under_way = self.plan.get(index).filter(|stage| stage.flops > 0.0);
        let part =
            under_way.map_or(0.0, |stage| stage.seconds * ((Counts::now().flops - before) / stage.flops).min(1.0));
        let [done, all]: [f64; 2] = [&self.plan[..index], &self.plan].map(seconds);
        if all > 0.0 { ((done + part) / all).min(NEARLY) } else { 0.0 }
    }

    fn tell(&mut self) {
        let fraction = self.progress.fraction.max(self.estimate());
        self.progress = Progress { fraction, elapsed: self.start.elapsed(), ..self.progress };
        let (now, headline) = (self.progress, |of: Progress| (of.stage, (100.0 * of.fraction) as u32));
        if self.told.is_none_or(|told| headline(told) != headline(now) || now.elapsed - told.elapsed >= HEARTBEAT) {
            self.told = Some(now);
            self.watcher.borrow_mut().update(now);
        }
    }
}

/// The tracker is out of reach meanwhile, so a watcher's own calls of the library do not count as progress.
fn take() -> Option<Box<Tracker>> {
    IS_TRACKING.replace(false).then(|| TRACKER.take()).flatten()
}

fn tell(mut tracker: Box<Tracker>) {
    tracker.tell();
    TRACKER.set(Some(tracker));
    IS_TRACKING.set(true);
}

/// Starts to follow `routine`, which will go through some of the `plan`'s stages, in order.
pub(crate) fn begin(watcher: SharedWatcher, routine: &'static str, plan: Vec<Expected>) {
    let stage = plan.first().map_or(routine, |first| first.stage);
    let progress = Progress { routine, stage, fraction: 0.0, elapsed: Duration::ZERO };
    let (current, start) = ((0, Counts::now().flops), Instant::now());
    tell(Box::new(Tracker { watcher, plan, current, start, progress, told: None }));
}

/// A stage that is not in the plan counts towards the one before it.
pub(crate) fn enter(stage: &'static str) {
    let Some(mut tracker) = take() else { return };
    if let Some(index) = (tracker.current.0..tracker.plan.len()).find(|&index| tracker.plan[index].stage == stage) {
        tracker.current = (index, Counts::now().flops);
    }
    tracker.progress.stage = stage;
    tell(tracker);
}

/// Takes note that more work has been counted.
pub(crate) fn advance() {
    if let Some(tracker) = take() {
        tell(tracker);
    }
}

pub(crate) fn end(has_succeeded: bool) {
    let Some(mut tracker) = take() else { return };
    if has_succeeded {
        tracker.progress.fraction = 1.0;
        tracker.tell();
    }
    tracker.watcher.borrow_mut().end();
}
