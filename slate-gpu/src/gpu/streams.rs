//! Implements the device's queue with a few streams, which are ordered by events.
//!
//! A *lane* is a compute stream with its own BLAS handle and scratch buffer. Operations normally go to the bulk lane.
//! The critical path of an overlap goes to a second lane, which has higher priority. Copies have a stream of their own.
//! A third lane, which has no scratch, lets one operation run two sequences of launches side by side.
//! Whenever the queue moves from one stream to another, the new stream waits for an event on the old one.

use std::cell::Cell;
use std::ptr::null_mut;

use slate_core::device::Event;
use slate_core::layout::Block;
use slate_core::trace::Activity;
use slate_core::tuning::Tuning;
use slate_core::tuning::gpu::SCRATCH_DIVISOR;

use super::Gpu;
use super::memory::free_and_total;
use crate::vendor::shared::{NON_BLOCKING_STREAM, NOT_READY, UNTIMED_EVENT};
use crate::vendor::table::{Failure, Pointer, call};
use crate::vendor::{Api, Rectangle};

/// The least size of a lane's scratch buffer: two square matrices of the widest panel's order, in double complex.
const MIN_SCRATCH_BYTES: usize = 2 * Tuning::GPU.panel * Tuning::GPU.panel * 16;

/// The largest pitch, in bytes, that the vendors' 2D copies accept.
const MAX_PITCH: usize = i32::MAX as usize;

/// The number of the vendor's events that take turns at standing for the queue's [`Event`]s. An older `Event` is
/// reached when the later one in its place is.
const MARKS: usize = 16;

const BULK: usize = 0;
const CRITICAL: usize = 1;
const SIDE: usize = 2;

/// The name that a trace's timeline shows for the copy stream.
pub const COPIES: &str = "GPU copies";

/// A compute stream, with the resources that it cannot share with another stream.
pub struct Lane {
    pub name: &'static str,
    pub stream: Pointer,
    pub blas: Pointer,
    /// Device workspace. Its contents last only for one operation.
    pub scratch: Block<u8>,
}

pub struct Streams {
    lanes: [Lane; 3],
    copies: Pointer,
    /// The stream for the kernels' tables. It waits for no other, so a table arrives long before it is needed.
    tables: Pointer,
    /// The event by which one stream waits for another.
    event: Pointer,
    marks: [Pointer; MARKS],
    /// The latest event that has been recorded.
    marked: Cell<Event>,
    /// The latest event that the queue is known to have reached.
    reached: Cell<Event>,
    /// The index of the lane that new operations go to.
    lane: Cell<usize>,
    /// The stream that holds the end of the queue.
    last: Cell<Pointer>,
    end: Cell<QueueEnd>,
}

/// What is known about the work at the end of the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum QueueEnd {
    Finished,
    /// The work may be unfinished, and ends with this event.
    Marked(Event),
    /// The work may be unfinished, and no event follows it.
    Unmarked,
}

impl Streams {
    pub fn new(api: &Api) -> Result<Self, Failure> {
        let runtime = &api.runtime;
        let scratch_bytes = (free_and_total(api)?.1 / SCRATCH_DIVISOR).next_multiple_of(1 << 20).max(MIN_SCRATCH_BYTES);
        let mut priorities = (0, 0);
        let mut event = null_mut();
        let mut marks = [null_mut(); MARKS];
        // SAFETY: each call gets outputs of the right types, and objects that earlier calls have created. None of those
        // objects is ever destroyed.
        unsafe {
            call!(runtime.priorities, (&mut priorities.0, &mut priorities.1))?;
            for event in marks.iter_mut().chain([&mut event]) {
                call!(runtime.create_event, (event, UNTIMED_EVENT))?;
            }
            let stream = |priority| {
                let mut stream = null_mut();
                call!(runtime.create_stream, (&mut stream, NON_BLOCKING_STREAM, priority)).map(|()| stream)
            };
            let lane = |name, priority, scratch_bytes| -> Result<Lane, Failure> {
                let stream = stream(priority)?;
                let mut blas = null_mut();
                let mut scratch = null_mut();
                call!(runtime.create_blas, (&mut blas))?;
                call!(runtime.set_blas_stream, (blas, stream))?;
                api.dialect.forbid_atomics(blas)?;
                if scratch_bytes > 0 {
                    call!(runtime.allocate, (&mut scratch, scratch_bytes))?;
                }
                Ok(Lane { name, stream, blas, scratch: Block::from_gpu_address(scratch.cast(), scratch_bytes, 1, 0) })
            };
            let lanes = [
                lane("GPU bulk", priorities.0, scratch_bytes)?,
                lane("GPU critical path", priorities.1, scratch_bytes)?,
                lane("GPU bulk", priorities.0, 0)?,
            ];
            let copies = stream(priorities.1)?;
            Ok(Self {
                last: Cell::new(lanes[BULK].stream),
                lanes,
                copies,
                tables: stream(priorities.1)?,
                event,
                marks,
                marked: Cell::default(),
                reached: Cell::default(),
                lane: Cell::new(BULK),
                end: Cell::new(QueueEnd::Finished),
            })
        }
    }
}

/// The direction of a copy: to the device, or from the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
}

impl Gpu {
    /// Makes all later work on the stream `then` wait for the work that is already queued on the stream `first`.
    fn order(&self, first: Pointer, then: Pointer) {
        let runtime = &self.api.runtime;
        let event = self.streams.event;
        if first != then {
            // SAFETY: this GPU owns the streams and the event. One event is enough, because a wait refers to the
            // event's state at the time of the call.
            self.or_abort(unsafe {
                call!(runtime.record, (event, first)).and_then(|()| call!(runtime.await_event, (then, event, 0)))
            });
        }
    }

    /// Moves the end of the queue to `stream`, which first waits for the work that is already queued.
    fn continue_on(&self, stream: Pointer) {
        self.order(self.streams.last.replace(stream), stream);
        self.streams.end.set(QueueEnd::Unmarked);
    }

    pub fn continue_with_copies(&self) {
        self.continue_on(self.streams.copies);
    }

    pub fn end_of_queue(&self) -> Pointer {
        self.streams.last.get()
    }

    /// Returns the lane for the next operation, and moves the end of the queue to the lane's stream.
    pub fn lane(&self) -> &Lane {
        let lane = &self.streams.lanes[self.streams.lane.get()];
        self.continue_on(lane.stream);
        lane
    }

    /// Queues a copy between the host and the device on the copy stream.
    pub fn copy(&self, from: Block<u8>, to: Block<u8>, direction: Direction) {
        let is_upload = direction == Direction::Upload;
        let runtime = &self.api.runtime;
        let stream = self.streams.copies;
        let line = |from: *mut u8, to: *mut u8, bytes: usize| {
            // SAFETY: the caller has reserved both blocks for this copy.
            self.or_abort(unsafe {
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
        } else if from.ld().max(to.ld()) > MAX_PITCH {
            (0..from.cols()).for_each(|j| line(from.at(0, j), to.at(0, j), from.rows()));
        } else {
            let [source, destination] = [from, to].map(|side| (side.ptr().cast(), side.ld()));
            let rectangle =
                Rectangle { from: source, to: destination, width: from.rows(), height: from.cols(), is_upload };
            // SAFETY: the caller has reserved both blocks for this copy.
            self.or_abort(unsafe { self.api.dialect.copy(rectangle, stream) });
        }
    }

    /// Queues an upload from pinned memory, which only the current lane's later work waits for.
    ///
    /// # Safety
    /// Both sides must be valid for `bytes`, and no queued work may use either.
    pub unsafe fn upload_ahead(&self, from: Pointer, to: Pointer, bytes: usize) {
        let stream = self.streams.tables;
        // SAFETY: the caller has reserved both sides.
        self.or_abort(unsafe { call!(self.api.runtime.upload, (to, from, bytes, stream)) });
        self.order(stream, self.lane().stream);
    }

    pub fn synchronize(&self, stream: Pointer) {
        let _activity = Activity::begin("GPU wait");
        // SAFETY: this GPU owns the stream.
        self.or_abort(unsafe { call!(self.api.runtime.synchronize, (stream)) });
    }

    /// Returns an event at the end of the queue, which it records unless there is one.
    pub fn record_event(&self) -> Event {
        let Streams { marks, marked, last, end, .. } = &self.streams;
        if end.get() == QueueEnd::Unmarked {
            let event = Event(marked.get().0 + 1);
            marked.set(event);
            end.set(QueueEnd::Marked(event));
            // SAFETY: this GPU owns the event and the stream.
            self.or_abort(unsafe { call!(self.api.runtime.record, (marks[event.0 % MARKS], last.get())) });
        }
        marked.get()
    }

    /// Returns whether the queue has reached an event.
    pub fn query_event(&self, event: Event) -> bool {
        let Streams { marks, marked, reached, end, .. } = &self.streams;
        assert!(event <= marked.get(), "an event belongs to another queue");
        if event > reached.get() {
            // SAFETY: this GPU owns the event.
            match unsafe { call!(self.api.runtime.query_event, (marks[event.0 % MARKS])) } {
                Err(Failure { status: NOT_READY, .. }) => self.api.dialect.clear_error(),
                outcome => reached.set(self.or_abort(outcome.map(|()| event))),
            }
        }
        if end.get() == QueueEnd::Marked(reached.get()) {
            end.set(QueueEnd::Finished);
        }
        event <= reached.get()
    }

    /// Waits for the work that is queued so far. On the critical path of an overlap, this does not wait for the bulk.
    pub fn wait_for_lane(&self) {
        if self.streams.end.replace(QueueEnd::Finished) != QueueEnd::Finished {
            self.synchronize(self.streams.last.get());
            self.streams.reached.set(self.streams.marked.get());
        }
        if self.streams.lane.get() == BULK {
            self.unfinished.take();
            self.read_times();
        }
    }

    /// Waits for all streams, including the bulk of an overlap.
    pub fn wait_for_everything(&self) {
        self.streams
            .lanes
            .iter()
            .map(|lane| lane.stream)
            .chain([self.streams.copies])
            .for_each(|stream| self.synchronize(stream));
    }

    /// Queues two independent sequences of `steps` steps on separate streams, so that each fills the gaps of the other.
    /// `queue` gets the number of the sequence, and of the step.
    pub fn side_by_side(&self, steps: usize, mut queue: impl FnMut(usize, usize)) {
        let Streams { lanes, lane, last, .. } = &self.streams;
        let own = lane.get();
        self.order(self.lane().stream, lanes[SIDE].stream);
        for step in 0..steps {
            for (sequence, index) in [own, SIDE].into_iter().enumerate() {
                lane.set(index);
                last.set(lanes[index].stream);
                queue(sequence, step);
            }
        }
        lane.set(own);
        self.continue_on(lanes[own].stream);
    }

    /// Queues the work of `bulk` and of `critical` on separate lanes, so that they overlap. Later work waits for both.
    pub fn fork(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let Streams { lanes, lane, last, .. } = &self.streams;
        self.order(self.lane().stream, lanes[CRITICAL].stream);
        bulk();

        lane.set(CRITICAL);
        last.set(lanes[CRITICAL].stream);
        self.streams.end.set(QueueEnd::Unmarked);
        critical();

        lane.set(BULK);
        self.continue_on(lanes[BULK].stream);
    }
}
