//! A simulated device for tests. A missing transfer or wait gives a wrong answer, and a misuse of memory panics.
//!
//! The device's addresses fault on the host, and the device rejects host addresses. New memory is filled with NaN. No
//! operation runs until something waits. The bulk of an overlap runs alternately before and after its critical path.

mod buffers;
mod races;
mod tests;

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use crate::device::{Access, AnyOp, Device, Event, Memory, Op, Sizing, Visitor};
use crate::host::Host;
use crate::layout::{Block, HostBlock};
use crate::scalar::{Precision, Scalar};
use crate::tuning::Tuning;
use buffers::Buffers;
use races::Overlap;

type Task = Box<dyn FnOnce(&Host)>;

pub(crate) struct Simulated {
    engine: Host,
    queue: RefCell<Vec<Task>>,
    /// The latest event that has been marked.
    marked: Cell<Event>,
    /// The latest event that the queue has been run to.
    reached: Rc<Cell<Event>>,
    bulk_first: Cell<bool>,
    buffers: RefCell<Buffers>,
    overlap: RefCell<Option<Overlap>>,
    /// Bytes that can still be allocated.
    pub room: Cell<usize>,
    /// The number of products that are computed correctly before one is made wrong on purpose.
    pub products_before_fault: Cell<usize>,
    /// Bytes uploaded and downloaded so far.
    pub traffic: Cell<[usize; 2]>,
}

impl Simulated {
    pub fn new() -> Rc<Self> {
        let engine = Host::serial();
        let room = Cell::new(1 << 32);
        Rc::new(Self {
            engine,
            room,
            products_before_fault: Cell::new(usize::MAX),
            queue: RefCell::default(),
            marked: Cell::default(),
            reached: Rc::default(),
            bulk_first: Cell::default(),
            buffers: RefCell::default(),
            overlap: RefCell::default(),
            traffic: Cell::default(),
        })
    }

    fn push(&self, task: impl FnOnce(&Host) + 'static) {
        self.queue.borrow_mut().push(Box::new(task));
    }

    fn run_queue(&self) {
        self.queue.take().into_iter().for_each(|task| task(&self.engine));
    }

    fn perhaps_spoil<T: Scalar>(&self, mut op: Op<T>) -> Op<T> {
        if let Op::Gemm(gemm) = &mut op
            && self.products_before_fault.replace(self.products_before_fault.get().wrapping_sub(1)) == 0
        {
            gemm.alpha *= crate::scalar::real(1.001);
        }
        op
    }

    fn copy(&self, direction: usize, from: HostBlock<u8>, to: Block<u8>) {
        let mut traffic = self.traffic.get();
        traffic[direction] += from.len();
        self.traffic.set(traffic);
        // SAFETY: the caller of the upload or download has vouched for the blocks.
        self.push(move |engine| unsafe { engine.upload(from, to) });
    }
}

/// Checks each device block of an operation that is about to be queued, and replaces its address by the untagged one.
impl Visitor for &Simulated {
    fn visit<U>(&mut self, block: &mut Block<U>, access: Access) {
        if let Some(stale) = self.buffers.borrow_mut().touch(block, access) {
            // SAFETY: `stale` is a buffer of this device, and the operations that are queued earlier have finished with
            // it when this runs.
            self.push(move |_| unsafe { stale.elements() }.fill(0xff));
        }
        if let Some(overlap) = &mut *self.overlap.borrow_mut() {
            overlap.touch(block.cast(), access);
        }
    }
}

impl Sizing for Simulated {
    fn tuning(&self) -> Tuning {
        // With so small a staging buffer, even small matrices are copied in many batches.
        Tuning { mailbox_bytes: 1 << 10, ..Tuning::HOST }
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        self.engine.sweeps_scratch(precision, shape, band, sweeps)
    }

    fn spare_columns(&self) -> usize {
        self.engine.spare_columns()
    }

    fn name_buffer(&self, start: *mut u8, bytes: usize) -> *mut u8 {
        self.buffers.borrow_mut().name(start, bytes)
    }

    fn hemv_partial_sums(&self) -> usize {
        3
    }
}

impl Device for Simulated {
    fn name(&self) -> &'static str {
        "simulated"
    }

    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        if kind == Memory::Device {
            self.room.set(self.room.get().checked_sub(bytes)?);
        }
        let ptr = self.engine.allocate(kind, bytes)?;
        // SAFETY: the allocation is that long. All bits set are NaN in both precisions.
        unsafe { ptr.write_bytes(0xff, bytes) };
        if kind == Memory::Device {
            NonNull::new(self.buffers.borrow_mut().allocated(ptr.as_ptr(), bytes))
        } else {
            Some(ptr)
        }
    }

    unsafe fn free(&self, kind: Memory, mut ptr: NonNull<u8>, bytes: usize) {
        self.run_queue();
        if kind == Memory::Device {
            self.room.set(self.room.get() + bytes);
            ptr = NonNull::new(self.buffers.borrow_mut().freed(ptr.as_ptr(), bytes)).unwrap();
        }
        // SAFETY: the engine's allocation, with nothing left in the queue.
        unsafe { self.engine.free(kind, ptr, bytes) };
    }

    unsafe fn upload(&self, from: HostBlock<u8>, mut to: Block<u8>) {
        { self }.visit(&mut to, Access::Overwrite);
        self.copy(0, from, to);
    }

    unsafe fn download(&self, mut from: Block<u8>, to: HostBlock<u8>) {
        { self }.visit(&mut from, Access::Read);
        self.copy(1, from.on_host().unwrap(), to.for_host_target());
    }

    unsafe fn submit(&self, op: AnyOp) {
        let op = crate::with_op!(op, |op| {
            let mut op = self.perhaps_spoil(op);
            op.visit_blocks(&mut { self });
            AnyOp::of(op)
        });
        // SAFETY: passed on to the caller.
        self.push(|engine| unsafe { engine.submit(op) });
    }

    fn wait(&self) {
        assert!(!self.overlap.borrow().as_ref().is_some_and(Overlap::is_in_bulk), "the bulk of an overlap has waited");
        self.run_queue();
    }

    fn mark(&self) -> Event {
        assert!(!self.overlap.borrow().as_ref().is_some_and(Overlap::is_in_bulk), "the bulk of an overlap has marked");
        let event = Event(self.marked.get().0 + 1);
        let reached = self.reached.clone();
        self.marked.set(event);
        self.push(move |_| reached.set(event));
        event
    }

    /// Runs the queue as far as the event, and no further.
    fn has_reached(&self, event: Event) -> bool {
        let mut tasks = self.queue.take().into_iter();
        while self.reached.get() < event {
            tasks.next().expect("the event is in the queue")(&self.engine);
        }
        self.queue.replace(tasks.collect());
        true
    }

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let before = self.queue.borrow().len();
        assert!(self.overlap.replace(Some(Overlap::default())).is_none(), "an overlap is within another");
        bulk();
        self.overlap.borrow_mut().iter_mut().for_each(Overlap::end_bulk);
        let bulk_first = self.bulk_first.replace(!self.bulk_first.get());
        let postponed = if bulk_first { Vec::new() } else { self.queue.borrow_mut().split_off(before) };
        critical();
        self.queue.borrow_mut().extend(postponed);
        self.overlap.take();
    }
}
