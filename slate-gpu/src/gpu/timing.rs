//! Times operations on the streams with the device's own clock. Nothing is timed unless a trace or the meter asks.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use slate_core::{meter, trace};

use super::Gpu;
use super::streams::COPIES;
use crate::vendor::shared::TIMED_EVENT;
use crate::vendor::table::{Pointer, call};

/// The maximum number of unread intervals, each of which holds two events. If more operations are queued without a
/// wait, the later ones are not timed.
const MAX_INTERVALS: usize = 1 << 15;

/// An operation on a stream, between two events.
struct Interval {
    stream: &'static str,
    name: &'static str,
    events: [Pointer; 2],
}

#[derive(Default)]
pub struct Timing {
    /// The intervals whose times have not been read yet.
    unread: Vec<Interval>,
    /// Events that can be reused.
    spare: Vec<Pointer>,
}

impl Gpu {
    /// Records a timed event at the end of the queue, and returns the event.
    fn mark(&self) -> Pointer {
        let runtime = &self.api.runtime;
        let spare = self.timing.borrow_mut().spare.pop();
        let mut event = spare.unwrap_or(null_mut());
        // SAFETY: this GPU owns the stream and the event.
        unsafe {
            if spare.is_none() {
                self.or_abort(call!(runtime.create_event, (&mut event, TIMED_EVENT)));
            }
            self.or_abort(call!(runtime.record, (event, self.end_of_queue())));
        }
        event
    }

    /// Times the work that the closure `queue` submits. The end of the queue must already be on the stream that is
    /// named `stream`.
    pub fn time(&self, stream: &'static str, name: &'static str, queue: impl FnOnce()) {
        let is_below_limit = self.timing.borrow().unread.len() < MAX_INTERVALS;
        let start = is_below_limit.then(|| self.mark());
        queue();
        if let Some(start) = start {
            let events = [start, self.mark()];
            self.timing.borrow_mut().unread.push(Interval { stream, name, events });
        }
    }

    fn between(&self, earlier: Pointer, later: Pointer) -> Duration {
        let mut milliseconds = 0.0;
        // SAFETY: this GPU owns both events, and both have completed.
        self.or_abort(unsafe { call!(self.api.runtime.elapsed, (&mut milliseconds, earlier, later)) });
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default()
    }

    /// Reports the times of all queued operations to the trace and the meter. This must not be called while the bulk of
    /// an overlap is under way.
    pub fn read_times(&self) {
        let unread = std::mem::take(&mut self.timing.borrow_mut().unread);
        if unread.is_empty() {
            return;
        }
        // An event on an idle device completes at once, which relates the device's clock to the host's.
        let anchor = self.mark();
        self.synchronize(self.end_of_queue());
        let now = Instant::now();
        for &Interval { stream, name, events: [start, end] } in &unread {
            let time = self.between(start, end);
            if stream == COPIES {
                meter::count_copy(time);
            }
            trace::on_stream(stream, name, now.checked_sub(self.between(start, anchor)).unwrap_or(now), time);
        }
        self.timing.borrow_mut().spare.extend(unread.iter().flat_map(|interval| interval.events).chain([anchor]));
    }
}
