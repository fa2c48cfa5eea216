//! Implements `slate_core`'s [`Device`] trait for a GPU: allocation, copies and the submission of operations.

use std::ffi::c_int;
use std::ptr::NonNull;
use std::rc::Rc;

use slate_core::device::{AnyOp, Device, Event, Kernel, Memory, Op, Sizing};
use slate_core::layout::{Block, HostBlock};
use slate_core::scalar::{Precision, Scalar};
use slate_core::tuning::Tuning;
use slate_core::{meter, trace};

use crate::gpu::{COPIES, Direction, Gpu, Method};
use crate::ops;
use crate::sizing::GpuSizing;
use crate::vendor::Api;
use crate::vendor::shared::DEVICE_OF_ADDRESS;
use crate::vendor::table::call;

impl Gpu {
    fn run<T: Scalar>(&self, op: Op<T>) {
        ops::run(self, op, &|method| self.may_use(method, T::PRECISION));
    }

    /// Calls `queue`, and times the work that it submits if there is a trace.
    fn traced(&self, name: &'static str, queue: impl FnOnce()) {
        if trace::is_on() {
            let _current = self.enter();
            self.time(self.lane().name, name, queue);
        } else {
            queue();
        }
    }

    fn may_use(&self, method: Method, precision: Precision) -> bool {
        self.has_passed(method, precision, || Some(Self::opened()? as Rc<dyn Device>))
    }

    /// Queues a copy between the host and the device, and times it if a trace or the meter asks for copy times.
    fn transfer(&self, from: Block<u8>, to: Block<u8>, direction: Direction) {
        let name = if direction == Direction::Upload { "upload" } else { "download" };
        let _current = self.begin(name);
        let queue = || self.copy(from, to, direction);
        if (trace::is_on() || meter::times_copies()) && !from.is_empty() {
            self.continue_with_copies();
            self.time(COPIES, name, queue);
        } else {
            queue();
        }
    }
}

impl Sizing for Gpu {
    fn tuning(&self) -> Tuning {
        self.tuning.get()
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        GpuSizing(self.tuning.get()).sweeps_scratch(precision, shape, band, sweeps)
    }

    fn hemv_partial_sums(&self) -> usize {
        GpuSizing(self.tuning.get()).hemv_partial_sums()
    }
}

impl Device for Gpu {
    fn name(&self) -> &'static str {
        self.api.vendor.name()
    }

    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        let _current = self.enter();
        self.take(kind, bytes)
    }

    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, _: usize) {
        let _current = self.enter();
        self.release(kind, ptr);
    }

    fn while_current(&self, work: &mut dyn FnMut()) {
        let _current = self.enter();
        work();
    }

    fn adopts(&self, address: *mut u8) -> bool {
        let _current = self.enter();
        let Api { runtime, dialect, .. } = self.api;
        let mut device: c_int = -1;
        // SAFETY: the attribute is an integer, which fits `device`. The address is looked up, and not dereferenced.
        let is_known = unsafe {
            call!(runtime.attribute_of_address, ((&raw mut device).cast(), DEVICE_OF_ADDRESS, address.cast()))
        }
        .is_ok();
        dialect.clear_error();
        // SAFETY: the synchronization call takes no argument.
        is_known && device == self.identity.device && unsafe { call!(runtime.synchronize_all, ()) }.is_ok()
    }

    fn trusts(&self, kernel: Kernel, precision: Precision) -> bool {
        let method = match kernel {
            Kernel::Chase => Method::Chase,
            Kernel::Eliminate => Method::Eliminate,
        };
        self.may_use(method, precision)
    }

    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>) {
        self.transfer(from.for_host_target(), to, Direction::Upload);
    }

    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>) {
        self.transfer(from, to.for_host_target(), Direction::Download);
    }

    unsafe fn submit(&self, op: AnyOp) {
        let name = slate_core::with_op!(&op, |op| op.name());
        self.traced(name, || slate_core::with_op!(op, |op| self.run(op)));
    }

    unsafe fn submit_copies(&self, copies: &mut dyn Iterator<Item = AnyOp>) {
        if let Some(first) = copies.next() {
            self.traced("copy", || slate_core::with_op!(first, |first| ops::run_copies(self, first, copies)));
        }
    }

    fn wait(&self) {
        let _current = self.enter();
        self.wait_for_lane();
    }

    fn mark(&self) -> Event {
        let _current = self.enter();
        self.record_event()
    }

    fn has_reached(&self, event: Event) -> bool {
        let _current = self.enter();
        self.query_event(event)
    }

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        let _current = self.enter();
        self.fork(bulk, critical);
    }
}
