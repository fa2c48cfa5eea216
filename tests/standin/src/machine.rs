//! The state of the one simulated GPU that a process uses: its streams, its events, its fault and its counters.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Instant;

use crate::pace::Clocks;

pub type Status<T = ()> = Result<T, c_int>;

pub const INVALID_VALUE: c_int = 1;
pub const OUT_OF_MEMORY: c_int = 2;
pub const NO_DEVICE: c_int = 100;
pub const INVALID_CONTEXT: c_int = 201;
pub const NOT_READY: c_int = 600;
pub const ILLEGAL_ADDRESS: c_int = 700;
pub const DRIVER_MISMATCH: c_int = 803;

/// Returns an error unless the condition `holds`, and then prints the broken `rule` on standard error.
pub fn require(holds: bool, rule: &str) -> Status {
    if !holds {
        eprintln!("stand-in: broken rule: {rule}");
    }
    if holds { Ok(()) } else { Err(INVALID_VALUE) }
}

fn number(names: &[&str]) -> Option<usize> {
    names.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

fn rank() -> Option<usize> {
    number(&["OMPI_COMM_WORLD_RANK", "PMI_RANK"])
}

/// Returns the simulated node of `peer`, or of this rank if `peer` is `None`. Returns `None` if no nodes are simulated.
pub fn node_of(peer: Option<usize>) -> Option<usize> {
    Some(peer.or_else(rank)? / number(&["STANDIN_NODE_SIZE"])?)
}

/// Returns the value of a numeric environment variable, unless `STANDIN_RANK` names another rank.
pub fn setting(name: &str) -> Option<usize> {
    let applies = number(&["STANDIN_RANK"]).is_none_or(|only| Some(only) == rank());
    number(&[name]).filter(|_| applies)
}

pub fn is_dry() -> bool {
    static IS_DRY: OnceLock<bool> = OnceLock::new();
    *IS_DRY.get_or_init(|| setting("STANDIN_DRY").is_some())
}

pub fn gpus() -> usize {
    number(&["STANDIN_GPUS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"]).unwrap_or(1)
}

thread_local! {
    /// The calling thread's current device plus one, or 0 if it has none.
    pub static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// The indices of the counters that `standin_counts` reports.
#[derive(Clone, Copy)]
pub enum Count {
    BytesUp,
    BytesDown,
    /// Kernel launches, and calls of BLAS and the solver.
    Launches,
    Waits,
    Allocations,
    /// Bytes of the device's memory that were given to MPI.
    BytesDirect,
    /// The device in use, plus one.
    Device,
    /// The multiply-adds in all gemm calls.
    Products,
    /// The multiply-adds in gemm calls whose results have 220 or more tiles of 64 x 64.
    LargeProducts,
    /// The multiply-adds in 3M gemm calls.
    Products3m,
    /// The multiply-adds in gemm calls that may emulate double precision.
    EmulatedProducts,
}

enum Task {
    Work(Box<dyn FnOnce() -> Status>),
    /// `Await(stream, tasks)` waits until `stream` has finished that number of tasks.
    Await(usize, usize),
    /// Records the time for a timed event.
    Stamp(Rc<Cell<Option<Instant>>>),
}

pub struct Event {
    /// Once the event is recorded, its stream and the number of that stream's tasks up to the event.
    pub point: Option<(usize, usize)>,
    pub was_polled: bool,
    /// In the paced mode, the event is not reached before this time.
    pub due: Instant,
    /// For a timed event, the time at which its stream reached it.
    pub time: Option<Rc<Cell<Option<Instant>>>>,
}

struct Stream {
    creator: ThreadId,
    tasks: VecDeque<Task>,
    finished: usize,
}

pub struct Machine {
    /// All streams. A stream's handle is its index plus one.
    streams: Vec<Stream>,
    /// All events. An event's handle is its index plus one.
    pub events: Vec<Event>,
    pub clocks: Clocks,
    pub counts: [u64; 11],
    fault: Option<c_int>,
}

// SAFETY: the tasks hold nothing but addresses and the events' times, and run under the lock.
unsafe impl Send for Machine {}

/// Locks the machine, without checking the current device or the fault.
pub fn unchecked() -> MutexGuard<'static, Machine> {
    static MACHINE: Mutex<Machine> = Mutex::new(Machine {
        streams: Vec::new(),
        events: Vec::new(),
        clocks: Clocks::NONE,
        counts: [0; 11],
        fault: None,
    });
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks the machine. Fails if it is not the calling thread's current device, or if it has faulted.
pub fn machine() -> Status<MutexGuard<'static, Machine>> {
    let mut machine = unchecked();
    let current = CURRENT.get() as u64;
    let device = &mut machine.counts[Count::Device as usize];
    *device = if *device == 0 { current } else { *device };
    require(current > 0 && current == *device, "calls need their device to be current").or(Err(INVALID_CONTEXT))?;
    machine.fault.map_or(Ok(machine), Err)
}

impl Machine {
    pub fn count(&mut self, what: Count, amount: usize) {
        self.counts[what as usize] += amount as u64;
    }

    pub fn create_stream(&mut self) -> usize {
        self.streams.push(Stream { creator: thread::current().id(), tasks: VecDeque::new(), finished: 0 });
        self.clocks.add_stream();
        self.streams.len()
    }

    fn stream(&mut self, handle: usize) -> Status<&mut Stream> {
        require(
            (1..=self.streams.len()).contains(&handle),
            "work goes to a stream that was created, not the default one",
        )?;
        Ok(&mut self.streams[handle - 1])
    }

    /// Returns the current end of a stream: its handle, and the number of tasks that have been queued on it.
    pub fn end_of(&mut self, handle: usize) -> Status<(usize, usize)> {
        self.stream(handle).map(|stream| (handle, stream.finished + stream.tasks.len()))
    }

    pub fn queue(
        &mut self,
        stream: usize,
        what: Count,
        amount: usize,
        work: impl FnOnce() -> Status + 'static,
    ) -> Status {
        self.count(what, amount);
        if is_dry() && !matches!(what, Count::BytesDown) {
            return Ok(());
        }
        self.stream(stream)?.tasks.push_back(Task::Work(Box::new(work)));
        if setting("STANDIN_EAGER").is_some() { self.end_of(stream).and_then(|end| self.run(end)) } else { Ok(()) }
    }

    pub fn record(&mut self, event: usize, stream: usize) -> Status {
        if let Some(time) = &mut self.events[event - 1].time {
            *time = Rc::default();
            let stamp = Task::Stamp(time.clone());
            self.stream(stream)?.tasks.push_back(stamp);
        }
        let end = self.end_of(stream)?;
        self.events[event - 1].point = Some(end);
        self.events[event - 1].was_polled = false;
        self.events[event - 1].due = self.clocks.end_of(stream);
        if setting("STANDIN_EAGER").is_some() { self.run(end) } else { Ok(()) }
    }

    pub fn time_of(&self, event: usize) -> Status<Instant> {
        let time = self.events[event - 1].time.as_ref();
        require(time.is_some(), "only a timed event has a time")?;
        time.and_then(|time| time.get()).ok_or(NOT_READY)
    }

    /// Makes a stream's later work wait for an event.
    pub fn queue_wait(&mut self, stream: usize, event: usize) -> Status {
        let Event { point, due, .. } = self.events[event - 1];
        let (other, tasks) = point.ok_or(INVALID_VALUE)?;
        self.stream(stream)?.tasks.push_back(Task::Await(other, tasks));
        self.clocks.hold(stream, due);
        Ok(())
    }

    /// Answers a poll of an event. The first poll fails. A later one runs the work before the event, and counts as a
    /// wait.
    pub fn query(&mut self, event: usize) -> Status {
        let Event { point, due, ref mut was_polled, .. } = self.events[event - 1];
        if !std::mem::replace(was_polled, true) || Instant::now() < due {
            return Err(NOT_READY);
        }
        self.count(Count::Waits, 1);
        self.run(point.ok_or(INVALID_VALUE)?)
    }

    /// Runs all that is queued on a stream.
    pub fn synchronize(&mut self, stream: usize) -> Status {
        let end = self.end_of(stream)?;
        self.clocks.wait(stream);
        self.run(end)
    }

    /// Runs a stream up to the given point. Other streams run only as far as this stream waits for them.
    pub fn run(&mut self, (handle, tasks): (usize, usize)) -> Status {
        while self.streams[handle - 1].finished < tasks {
            self.streams[handle - 1].finished += 1;
            match self.streams[handle - 1].tasks.pop_front().expect("the point has been reached by the queue") {
                Task::Work(work) => work().inspect_err(|&fault| self.fault = Some(fault))?,
                Task::Await(other, tasks) => self.run((other, tasks))?,
                Task::Stamp(time) => time.set(Some(Instant::now())),
            }
        }
        Ok(())
    }

    pub fn run_all(&mut self) -> Status {
        (1..=self.streams.len()).try_for_each(|stream| self.synchronize(stream))
    }

    /// Returns whether the calling thread's streams have no work left. Other threads' streams are ignored, since those
    /// threads use memory of their own.
    pub fn is_idle(&self) -> bool {
        let own = self.streams.iter().filter(|stream| stream.creator == thread::current().id());
        own.flat_map(|stream| &stream.tasks).all(|task| !matches!(task, Task::Work(_)))
    }
}
