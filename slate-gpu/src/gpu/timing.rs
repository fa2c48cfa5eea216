//! When the streams did what, by the device's own clock. Nothing is timed unless someone has asked.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use slate_core::{meter, trace};

use super::Gpu;
use super::streams::COPIES;
use crate::vendor::shared::TIMED_EVENT;
use crate::vendor::table::{Pointer, call};

/// Each takes two events. In a longer run of operations with no wait, the later ones go untimed.
const MOST_INTERVALS: usize = 1 << 15;

/// An operation on a stream, between two events.
struct Interval {
    stream: &'static str,
    name: &'static str,
    events: [Pointer; 2],
}

#[derive(Default)]
pub struct Timing {
    unread: Vec<Interval>,
    spare: Vec<Pointer>,
}

impl Gpu {
    /// An event at the end of the queue.
    fn mark(&self) -> Pointer {
        let runtime = &self.api.runtime;
        let spare = self.timing.borrow_mut().spare.pop();
        let mut event = spare.unwrap_or(null_mut());
        // SAFETY: our own stream and event.
        unsafe {
            if spare.is_none() {
                self.must(call!(runtime.create_event, (&mut event, TIMED_EVENT)));
            }
            self.must(call!(runtime.record, (event, self.end_of_queue())));
        }
        event
    }

    /// Times what `queue` adds to the queue, which has just passed to `stream`.
    pub fn time(&self, stream: &'static str, name: &'static str, queue: impl FnOnce()) {
        let has_room = self.timing.borrow().unread.len() < MOST_INTERVALS;
        let start = has_room.then(|| self.mark());
        queue();
        if let Some(start) = start {
            let events = [start, self.mark()];
            self.timing.borrow_mut().unread.push(Interval { stream, name, events });
        }
    }

    fn between(&self, earlier: Pointer, later: Pointer) -> Duration {
        let mut milliseconds = 0.0;
        // SAFETY: our own events, which have both happened.
        self.must(unsafe { call!(self.api.runtime.elapsed, (&mut milliseconds, earlier, later)) });
        Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default()
    }

    /// Passes on the times of all that has been queued, none of which may be the bulk of an overlap under way.
    pub fn read_times(&self) {
        let unread = std::mem::take(&mut self.timing.borrow_mut().unread);
        if unread.is_empty() {
            return;
        }
        // An event on an idle device happens at once, which ties its clock to the host's.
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
