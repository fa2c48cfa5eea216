//! A device for a context that one thread creates and other threads call, such as the contexts of the ScaLAPACK
//! drop-in.
//!
//! A [`Gpu`] has its own streams and memory pools, and belongs to one thread. [`PerThreadGpu`] forwards each call to
//! the `Gpu` of the calling thread. So a thread must free its allocations and finish its queued work before the next
//! thread uses the device.

use std::ptr::NonNull;
use std::rc::Rc;

use slate_core::comm::abort;
use slate_core::device::{AnyOp, Device, Event, Kernel, Memory, Sizing};
use slate_core::layout::{Block, HostBlock};
use slate_core::scalar::Precision;
use slate_core::tuning::Tuning;

use crate::gpu::Gpu;
use crate::sizing::GpuSizing;
use crate::vendor::Api;

/// A device that forwards to the calling thread's [`Gpu`], and opens that GPU on the thread's first call.
pub struct PerThreadGpu {
    pub api: &'static Api,
    pub ordinal: usize,
    pub sizes: GpuSizing,
}

impl PerThreadGpu {
    fn gpu(&self) -> Rc<Gpu> {
        Gpu::shared(self.api, self.ordinal, self.sizes.0).unwrap_or_else(|cause| abort(&cause))
    }
}

impl Sizing for PerThreadGpu {
    fn tuning(&self) -> Tuning {
        self.sizes.tuning()
    }

    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize {
        self.sizes.sweeps_scratch(precision, shape, band, sweeps)
    }

    fn hemv_partial_sums(&self) -> usize {
        self.sizes.hemv_partial_sums()
    }
}

impl Device for PerThreadGpu {
    fn name(&self) -> &'static str {
        self.api.vendor.name()
    }

    /// A thread that cannot open the GPU gets no memory, so its routine runs on the host.
    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>> {
        Gpu::shared(self.api, self.ordinal, self.sizes.0).ok()?.allocate(kind, bytes)
    }

    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller upholds the contract of `free`. The thread that allocated the block also frees it, as the
        // module's documentation requires.
        unsafe { self.gpu().free(kind, ptr, bytes) };
    }

    fn while_current(&self, work: &mut dyn FnMut()) {
        self.gpu().while_current(work);
    }

    fn adopts(&self, address: *mut u8) -> bool {
        self.gpu().adopts(address)
    }

    fn trusts(&self, kernel: Kernel, precision: Precision) -> bool {
        self.gpu().trusts(kernel, precision)
    }

    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>) {
        // SAFETY: the caller upholds the contract of `upload`.
        unsafe { self.gpu().upload(from, to) };
    }

    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>) {
        // SAFETY: the caller upholds the contract of `download`.
        unsafe { self.gpu().download(from, to) };
    }

    unsafe fn submit(&self, op: AnyOp) {
        // SAFETY: the caller upholds the contract of `submit`.
        unsafe { self.gpu().submit(op) };
    }

    unsafe fn submit_copies(&self, copies: &mut dyn Iterator<Item = AnyOp>) {
        // SAFETY: the caller upholds the contract of `submit_copies`.
        unsafe { self.gpu().submit_copies(copies) };
    }

    fn wait(&self) {
        self.gpu().wait();
    }

    fn mark(&self) -> Event {
        self.gpu().mark()
    }

    fn has_reached(&self, event: Event) -> bool {
        self.gpu().has_reached(event)
    }

    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut()) {
        self.gpu().overlap(bulk, critical);
    }
}
