//! A device for tests, on which a missing transfer or wait gives a wrong answer.
//!
//! Its addresses fault on the host, and it refuses the host's. Fresh memory is NaN. Nothing runs until
//! something waits, and the bulk of an overlap runs before its critical path or after it, by turns.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use super::{AnyOp, Device, Memory, Op, Sizing, Tuning};
use crate::host::Host;
use crate::layout::Block;
use crate::scalar::{Precision, Scalar};

/// No processor accepts an address with this bit.
const TAG: usize = 1 << 55;

type Task = Box<dyn FnOnce(&Host)>;

pub(crate) struct Simulated {
    engine: Host,
    queue: RefCell<Vec<Task>>,
    bulk_first: Cell<bool>,
    /// Bytes that can still be allocated.
    pub room: Cell<usize>,
    /// The products to go before one comes out wrong.
    pub sound_products: Cell<usize>,
    /// Bytes uploaded and downloaded so far.
    pub traffic: Cell<[usize; 2]>,
}

impl Simulated {
    pub fn new() -> Rc<Self> {
        let (engine, room) = (Host::serial(), Cell::new(1 << 32));
        Rc::new(Self {
            engine,
            room,
            sound_products: Cell::new(usize::MAX),
            queue: RefCell::default(),
            bulk_first: Cell::default(),
            traffic: Cell::default(),
        })
    }

    fn push(&self, task: impl FnOnce(&Host) + 'static) {
        self.queue.borrow_mut().push(Box::new(task));
    }

    fn perhaps_spoil<T: Scalar>(&self, mut op: Op<T>) -> Op<T> {
        if let Op::Gemm(gemm) = &mut op
            && self.sound_products.replace(self.sound_products.get().wrapping_sub(1)) == 0
        {
            gemm.alpha *= crate::scalar::real(1.001);
        }
        op
    }

    fn copy(&self, direction: usize, from: Block<u8>, to: Block<u8>) {
        let mut traffic = self.traffic.get();
        traffic[direction] += from.len();
        self.traffic.set(traffic);
        self.push(move |engine| engine.upload(from, to));
    }
}

/// Where a block of the device really lies.
fn resolved<T>(block: Block<T>) -> Block<T> {
    assert!(block.ptr().addr() & TAG != 0, "a host address reached the device");
    // SAFETY: this undoes what `allocate` did.
    unsafe { block.moved_to(block.ptr().map_addr(|address| address & !TAG)) }
}

fn resolve_all<T: Scalar>(mut op: Op<T>) -> Op<T> {
    macro_rules! resolve {
        ($($block:expr),+) => {{ $($block = resolved($block);)+ }};
    }
    match &mut op {
        Op::Gemm(gemm) => resolve!(gemm.a, gemm.b, gemm.c),
        Op::Hemv(hemv) => resolve!(hemv.a, hemv.x, hemv.y, hemv.partial),
        Op::TriangularFactor { gram, taus, t } => resolve!(*gram, *taus, *t),
        Op::Convert { a, single, .. } => resolve!(*a, *single),
        Op::Widen { from, to } => resolve!(*from, *to),
        Op::StripedRows { z, plain, .. } => resolve!(*z, *plain),
        Op::Copy(copy) => resolve!(copy.from, copy.to),
        Op::Map { a, .. } | Op::Rotate { a, .. } => resolve!(*a),
        Op::ScaleColumns { a, factors } => resolve!(*a, *factors),
        Op::Measure { a, out, .. } => resolve!(*a, *out),
        Op::PanelQr { v, r, t } => resolve!(*v, *r, *t),
        Op::Reconstruct { q, u_inverse, r, t } => resolve!(*q, *u_inverse, *r, *t),
        Op::Substitute { a, b, .. } => resolve!(*a, *b),
        Op::Cholesky { a, failure, .. } => resolve!(*a, *failure),
        Op::SecularVectors { poles, roots, u } => resolve!(*poles, *roots, *u),
        Op::Stripe { from, z } => resolve!(*from, *z),
        Op::Sweeps(sweeps) => resolve!(sweeps.reflectors, sweeps.z, sweeps.scratch),
        Op::Unstripe { z, scratch } => resolve!(*z, *scratch),
    }
    op
}

impl Sizing for Simulated {
    fn tuning(&self) -> Tuning {
        // Small matrices then go to and fro in many trips.
        Tuning { staging: 1 << 10, ..Tuning::HOST }
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        self.engine.sweeps_scratch(precision, shape, band, sweeps)
    }

    fn lanes(&self) -> usize {
        3
    }
}

impl Device for Simulated {
    fn name(&self) -> &'static str {
        "simulated"
    }

    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        let is_own = usize::from(kind == Memory::Device);
        self.room.set(self.room.get().checked_sub(is_own * bytes)?);
        let ptr = self.engine.allocate(kind, bytes)?;
        // SAFETY: the allocation is that long. All bits set are NaN in both precisions.
        unsafe { ptr.write_bytes(0xff, bytes) };
        Some(ptr.map_addr(|address| address | (is_own * TAG)))
    }

    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize) {
        self.wait();
        self.room.set(self.room.get() + if kind == Memory::Device { bytes } else { 0 });
        let ptr = NonNull::new(ptr.as_ptr().map_addr(|address| address & !TAG)).unwrap();
        // SAFETY: the engine's allocation, with nothing left in the queue.
        unsafe { self.engine.free(kind, ptr, bytes) };
    }

    fn upload(&self, from: Block<u8>, to: Block<u8>) {
        self.copy(0, from, resolved(to));
    }

    fn download(&self, from: Block<u8>, to: Block<u8>) {
        self.copy(1, resolved(from), to);
    }

    fn submit(&self, op: AnyOp) {
        let op = crate::with_op!(op, |op| AnyOp::from(resolve_all(self.perhaps_spoil(op))));
        self.push(|engine| engine.submit(op));
    }

    fn wait(&self) {
        self.queue.take().into_iter().for_each(|task| task(&self.engine));
    }

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let before = self.queue.borrow().len();
        bulk();
        let bulk_first = self.bulk_first.replace(!self.bulk_first.get());
        let postponed = if bulk_first { Vec::new() } else { self.queue.borrow_mut().split_off(before) };
        critical();
        self.queue.borrow_mut().extend(postponed);
    }
}
