//! How far a routine has got: the flops that have been counted, against the work that the routine expects.
//!
//! A rank goes by its own work alone, so this sends no message.

mod display;

pub(crate) use display::Display;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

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
    /// The stage of the plan that is under way, and the flops that it has done.
    current: usize,
    flops: f64,
    start: Instant,
    progress: Progress,
    told: Option<Progress>,
    /// Whether the watcher must wait for now.
    is_held: bool,
}

thread_local! {
    /// Absent unless a watched routine has said what it expects.
    static TRACKER: RefCell<Option<Box<Tracker>>> = const { RefCell::new(None) };
    static IS_TRACKING: Cell<bool> = const { Cell::new(false) };
}

impl Tracker {
    fn estimate(&self) -> f64 {
        let seconds = |stages: &[Expected]| stages.iter().map(|s| s.seconds).sum();
        let under_way = self.plan.get(self.current).filter(|stage| stage.flops > 0.0);
        let part = under_way.map_or(0.0, |stage| stage.seconds * (self.flops / stage.flops).min(1.0));
        let [done, all]: [f64; 2] = [&self.plan[..self.current], &self.plan].map(seconds);
        if all > 0.0 { ((done + part) / all).min(NEARLY) } else { 0.0 }
    }

    fn tell(&mut self) {
        let fraction = self.progress.fraction.max(self.estimate());
        self.progress = Progress { fraction, elapsed: self.start.elapsed(), ..self.progress };
        let now = self.progress;
        let headline = |of: Progress| (of.stage, (100.0 * of.fraction) as u32);
        let is_news = |told: Progress| headline(told) != headline(now) || now.elapsed - told.elapsed >= HEARTBEAT;
        if !self.is_held && self.told.is_none_or(is_news) {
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
    let start = Instant::now();
    tell(Box::new(Tracker { watcher, plan, current: 0, flops: 0.0, start, progress, told: None, is_held: false }));
}

/// A stage that is not in the plan counts towards the one before it.
pub(crate) fn enter(stage: &'static str) {
    let Some(mut tracker) = take() else { return };
    if let Some(index) = (tracker.current..tracker.plan.len()).find(|&index| tracker.plan[index].stage == stage) {
        tracker.current = index;
        tracker.flops = 0.0;
    }
    tracker.progress.stage = stage;
    tell(tracker);
}

/// Takes note of more work.
pub(crate) fn advance(flops: f64) {
    if let Some(mut tracker) = take() {
        tracker.flops += flops;
        tell(tracker);
    }
}

/// Runs `work`, and tells the watcher of it only afterwards. A watcher may call the library, and so must not find a device
/// in the middle of an overlap.
pub(crate) fn held_during(work: impl FnOnce()) {
    let hold = |is_held: bool| {
        if let Some(mut tracker) = take() {
            tracker.is_held = is_held;
            tell(tracker);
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
        tracker.tell();
    }
    tracker.watcher.borrow_mut().end();
}
