//! The queue, as three streams and the events between them.
//!
//! Operations go to the current *lane*: that of the bulk, or within an overlap that of the critical path, which has
//! priority. Copies have a stream of their own. Whenever the queue passes from one stream to another, the second
//! waits for an event of the first.

use std::cell::Cell;
use std::ptr::null_mut;

use slate_core::layout::Block;
use slate_core::trace::Activity;

use super::Gpu;
use crate::vendor::shared::{NON_BLOCKING_STREAM, UNTIMED_EVENT};
use crate::vendor::table::{Failure, Pointer, call};
use crate::vendor::{Api, Rectangle};

/// Room for two squares of the widest panel, in the widest type.
const SCRATCH_BYTES: usize = 2 * crate::TUNING.panel * crate::TUNING.panel * 16;

/// The vendors' rectangular copies take no greater distance between lines.
const LONGEST_PITCH: usize = i32::MAX as usize;

const BULK: usize = 0;
const CRITICAL: usize = 1;

/// The name of the stream for copies, in a timeline.
pub const COPIES: &str = "GPU copies";

/// A stream, with what its operations cannot share with another's.
pub struct Lane {
    pub name: &'static str,
    pub stream: Pointer,
    pub blas: Pointer,
    /// For use within one operation.
    pub scratch: Block<u8>,
}

pub struct Streams {
    lanes: [Lane; 2],
    copies: Pointer,
    event: Pointer,
    lane: Cell<usize>,
    /// The stream that has the end of the queue, and whether anything on it may be unfinished.
    last: Cell<Pointer>,
    busy: Cell<bool>,
}

impl Streams {
    pub fn new(api: &Api) -> Result<Self, Failure> {
        let runtime = &api.runtime;
        let mut priorities = (0, 0);
        let mut event = null_mut();
        // SAFETY: each call gets outputs of its types, and objects that earlier calls have made. None is destroyed.
        unsafe {
            call!(runtime.priorities, (&mut priorities.0, &mut priorities.1))?;
            call!(runtime.create_event, (&mut event, UNTIMED_EVENT))?;
            let stream = |priority| {
                let mut stream = null_mut();
                call!(runtime.create_stream, (&mut stream, NON_BLOCKING_STREAM, priority)).map(|()| stream)
            };
            let lane = |name, priority| -> Result<Lane, Failure> {
                let stream = stream(priority)?;
                let mut blas = null_mut();
                let mut scratch = null_mut();
                call!(runtime.create_blas, (&mut blas))?;
                call!(runtime.set_blas_stream, (blas, stream))?;
                api.dialect.forbid_atomics(blas)?;
                call!(runtime.allocate, (&mut scratch, SCRATCH_BYTES))?;
                Ok(Lane { name, stream, blas, scratch: Block::from_raw(scratch.cast(), SCRATCH_BYTES, 1, 0) })
            };
            let lanes = [lane("GPU bulk", priorities.0)?, lane("GPU critical path", priorities.1)?];
            let copies = stream(priorities.1)?;
            Ok(Self {
                last: Cell::new(lanes[BULK].stream),
                lanes,
                copies,
                event,
                lane: Cell::new(BULK),
                busy: Cell::new(false),
            })
        }
    }
}

/// To the device, or from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Up,
    Down,
}

impl Gpu {
    /// Makes what comes later on `then` wait for what is on `first` now.
    fn order(&self, first: Pointer, then: Pointer) {
        let runtime = &self.api.runtime;
        let event = self.streams.event;
        if first != then {
            // SAFETY: our own streams and event. A wait refers to the event as it is at the time of the call.
            self.must(unsafe {
                call!(runtime.record, (event, first)).and_then(|()| call!(runtime.await_event, (then, event, 0)))
            });
        }
    }

    fn continue_on(&self, stream: Pointer) {
        self.order(self.streams.last.replace(stream), stream);
        self.streams.busy.set(true);
    }

    pub fn continue_with_copies(&self) {
        self.continue_on(self.streams.copies);
    }

    pub fn end_of_queue(&self) -> Pointer {
        self.streams.last.get()
    }

    /// The lane for the next operation.
    pub fn lane(&self) -> &Lane {
        let lane = &self.streams.lanes[self.streams.lane.get()];
        self.continue_on(lane.stream);
        lane
    }

    pub fn copy(&self, from: Block<u8>, to: Block<u8>, way: Way) {
        let is_upload = way == Way::Up;
        let runtime = &self.api.runtime;
        let stream = self.streams.copies;
        let line = |from: *mut u8, to: *mut u8, bytes: usize| {
            // SAFETY: the caller has given both blocks to this copy.
            self.must(unsafe {
                call!(
                    if is_upload { &runtime.upload } else { &runtime.download },
                    (to.cast(), from.cast(), bytes, stream)
                )
            });
        };
        if from.is_empty() {
            return;
        }
        self.continue_on(stream);
        if from.is_packed() && to.is_packed() {
            line(from.ptr(), to.ptr(), from.len());
        } else if from.ld().max(to.ld()) > LONGEST_PITCH {
            (0..from.cols()).for_each(|j| line(from.at(0, j), to.at(0, j), from.rows()));
        } else {
            let [source, destination] = [from, to].map(|side| (side.ptr().cast(), side.ld()));
            let rectangle =
                Rectangle { from: source, to: destination, width: from.rows(), height: from.cols(), is_upload };
            // SAFETY: as above.
            self.must(unsafe { self.api.dialect.copy(rectangle, stream) });
        }
    }

    pub fn synchronize(&self, stream: Pointer) {
        let _activity = Activity::begin("GPU wait");
        // SAFETY: our own stream.
        self.must(unsafe { call!(self.api.runtime.synchronize, (stream)) });
    }

    pub fn wait_for_lane(&self) {
        if self.streams.busy.replace(false) {
            self.synchronize(self.streams.last.get());
        }
        if self.streams.lane.get() == BULK {
            self.unfinished.take();
            self.read_times();
        }
    }

    /// Waits for the bulk of an overlap too.
    pub fn wait_for_everything(&self) {
        self.streams
            .lanes
            .iter()
            .map(|lane| lane.stream)
            .chain([self.streams.copies])
            .for_each(|stream| self.synchronize(stream));
    }

    pub fn fork(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let Streams { lanes, lane, last, .. } = &self.streams;
        self.order(self.lane().stream, lanes[CRITICAL].stream);
        bulk();

        lane.set(CRITICAL);
        last.set(lanes[CRITICAL].stream);
        self.streams.busy.set(true);
        critical();

        lane.set(BULK);
        self.continue_on(lanes[BULK].stream);
    }
}
