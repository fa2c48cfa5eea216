//! A GPU for a context that one thread makes and others call, as the drop-in's are.
//!
//! A [`Gpu`] has its streams and pools, and belongs to one thread. This device stands for that of whichever thread calls it.
//! So what is allocated or queued through it must be finished with before the next thread has its turn.

use std::ptr::NonNull;
use std::rc::Rc;

use slate_core::comm::abort;
use slate_core::device::{AnyOp, Device, Kernel, Memory, Sizing, Tuning};
use slate_core::layout::Block;
use slate_core::scalar::Precision;

use crate::Planned;
use crate::gpu::Gpu;
use crate::vendor::Api;

pub struct Roaming {
    pub api: &'static Api,
    pub ordinal: usize,
    pub sizes: Planned,
}

impl Roaming {
    fn gpu(&self) -> Rc<Gpu> {
        Gpu::shared(self.api, self.ordinal, self.sizes).unwrap_or_else(|cause| abort(&cause))
    }
}

impl Sizing for Roaming {
    fn tuning(&self) -> Tuning {
        self.sizes.tuning()
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        self.sizes.sweeps_scratch(precision, shape, band, sweeps)
    }

    fn lanes(&self) -> usize {
        self.sizes.lanes()
    }
}

impl Device for Roaming {
    fn name(&self) -> &'static str {
        self.api.vendor.name()
    }

    /// A thread that cannot open the GPU gets no memory, so its routine runs on the host.
    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        Gpu::shared(self.api, self.ordinal, self.sizes).ok()?.allocate(kind, bytes)
    }

    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize) {
        // SAFETY: passed on to the caller. See the module's note for the thread.
        unsafe { self.gpu().free(kind, ptr, bytes) };
    }

    fn while_current(&self, work: &mut dyn FnMut()) {
        self.gpu().while_current(work);
    }

    fn trusts(&self, kernel: Kernel, precision: Precision) -> bool {
        self.gpu().trusts(kernel, precision)
    }

    unsafe fn upload(&self, from: Block<u8>, to: Block<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.gpu().upload(from, to) };
    }

    unsafe fn download(&self, from: Block<u8>, to: Block<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { self.gpu().download(from, to) };
    }

    unsafe fn submit(&self, op: AnyOp) {
        // SAFETY: passed on to the caller.
        unsafe { self.gpu().submit(op) };
    }

    fn wait(&self) {
        self.gpu().wait();
    }

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        self.gpu().overlap(bulk, critical);
    }
}
