//! The timeline of `SLATE_TRACE`: what each thread and stream of this process does, and when.
//!
//! The ranks that call the library need not be the whole job. So each process appends its own spans to the shared file
//! independently. Only starting the trace is collective, and a new context does that.

mod clock;
mod file;
mod timeline;

pub(crate) use clock::Clock;
pub use clock::loaded;
pub(crate) use file::{EMPTY, TraceFile};
pub(crate) use timeline::Timeline;

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::process::Process;
use timeline::{Interval, Owner};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// The process that has the timeline. A forked child would write its parent's spans a second time.
static TRACED: OnceLock<Process> = OnceLock::new();

thread_local! {
    /// The name under which the work that this thread gives to its team is traced.
    static LABEL: Cell<&'static str> = const { Cell::new("host work") };
    /// Whether this thread is inside an activity. The activities of one track never nest, so that adjacent ones can be
    /// merged.
    static IS_ACTIVE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this process is being traced.
#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

fn timeline() -> MutexGuard<'static, Option<Timeline>> {
    static TIMELINE: Mutex<Option<Timeline>> = Mutex::new(None);
    TIMELINE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_timeline(change: impl FnOnce(&mut Timeline)) {
    if is_on()
        && !TRACED.get().is_some_and(|process| process.is_ancestor())
        && let Some(timeline) = &mut *timeline()
    {
        change(timeline);
    }
}

/// Starts tracing this process.
pub(crate) fn start(new: Timeline) {
    /// Saves the last events at exit, since results may be copied from a GPU after their routine has ended.
    extern "C" fn save_at_exit() {
        save();
    }
    TRACED.get_or_init(Process::current);
    *timeline() = Some(new);
    IS_ON.store(true, Relaxed);
    // SAFETY: the handler is a plain function, and calls no MPI.
    unsafe { libc::atexit(save_at_exit) };
}

/// Returns the trace's path and clock, if tracing has started.
pub(crate) fn file_and_clock() -> Option<(PathBuf, Clock)> {
    timeline().as_ref().map(|timeline| (timeline.path.clone(), timeline.clock))
}

/// Records an activity of a device's stream.
pub fn on_stream(stream: &'static str, name: &'static str, start: Instant, time: Duration) {
    with_timeline(|timeline| timeline.add_activity(Owner::Stream(stream), Interval { name, start, end: start + time }));
}

/// Records an activity of this thread, from `start` until `end`.
pub(crate) fn on_thread(name: &'static str, start: Instant, end: Instant) {
    with_timeline(|timeline| timeline.add_activity(Owner::this_thread(), Interval { name, start, end }));
}

/// Writes the recorded events to the file. Not collective.
pub(crate) fn save() {
    with_timeline(Timeline::save);
}

/// A guard that records an activity of this thread, from its creation until it is dropped.
pub struct Activity(&'static str, Instant);

impl Activity {
    /// Starts an activity. Returns `None` if tracing is off, or this thread is already inside an activity.
    #[inline]
    pub fn begin(name: &'static str) -> Option<Self> {
        (is_on() && !IS_ACTIVE.replace(true)).then(|| Self(name, Instant::now()))
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        IS_ACTIVE.set(false);
        on_thread(self.0, self.1, Instant::now());
    }
}

/// A guard that records a routine or a stage, until it is dropped. Its span encloses the calling thread's activities.
pub struct Section {
    category: &'static str,
    name: &'static str,
    start: Instant,
}

impl Section {
    /// Starts the section of a call that is forwarded to another library.
    pub fn forwarded(name: &'static str) -> Option<Self> {
        Self::begin("forwarded", name)
    }

    pub(crate) fn routine(name: &'static str) -> Option<Self> {
        Self::begin("routine", name)
    }

    pub(crate) fn stage(name: &'static str) -> Option<Self> {
        Self::begin("stage", name)
    }

    fn begin(category: &'static str, name: &'static str) -> Option<Self> {
        with_timeline(Timeline::close_activities);
        is_on().then(|| Self { category, name, start: Instant::now() })
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        let span = Interval { name: self.name, start: self.start, end: Instant::now() };
        with_timeline(|timeline| {
            timeline.add_section(self.category, span);
            // A job may be killed at any time, so a long stage is saved without waiting for the end of its routine.
            if self.category == "routine" || span.time() > Duration::from_secs(1) {
                timeline.save();
            }
        });
    }
}

/// A guard that names the work that this thread gives to its team. Dropping it restores the previous name.
pub(crate) struct Label(&'static str);

impl Label {
    #[inline]
    pub fn set(name: &'static str) -> Option<Self> {
        is_on().then(|| Self(LABEL.replace(name)))
    }

    pub fn current() -> &'static str {
        LABEL.get()
    }
}

impl Drop for Label {
    fn drop(&mut self) {
        LABEL.set(self.0);
    }
}
