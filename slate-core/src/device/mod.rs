//! What an algorithm asks of the processor that holds its matrices: the host, or a GPU.
//!
//! Operations are queued, and run in order. An algorithm never indexes device memory; it reads a
//! value by a download and a wait.

mod access;
mod cauchy;
mod chase;
mod check;
mod memory;
mod op;
mod sweeps;

pub use access::{Access, Visitor};
pub use cauchy::{Array, Cauchy, Effect, Group, Point, Term};
pub use chase::{Chase, Kept, Share};
pub use memory::{Allocation, Memory};
pub use op::{
    Accuracy, AnyOp, Conversion, Gemm, Hemv, IndexedCopy, Map, Masked, Measure, Op, PanelMethod, Part, Rotation,
    Triangle,
};
pub use sweeps::{PackedZ, Sweeping, Sweeps};

use std::ptr::NonNull;

use crate::layout::{Block, HostBlock};
use crate::scalar::Precision;
use crate::tuning::Tuning;

/// An operation that a GPU tries against the host before its first use. Algorithms do without it if it fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// [`Op::Chase`].
    Chase,
    /// [`Op::Eliminate`].
    Eliminate,
}

/// What the size of a workspace depends on. It can be known without the processor.
pub trait Sizing {
    /// Whether its memory is the host's, so that nothing needs a mirror.
    fn is_host(&self) -> bool {
        false
    }

    /// The block sizes that suit it.
    fn tuning(&self) -> Tuning;

    /// Bytes of scratch that [`Op::Sweeping`] needs, for at most `sweeps` sweeps of
    /// band width `band` over a matrix of this `shape`.
    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize;

    /// The spare columns that an [`PackedZ`] matrix needs. With none, it stays column-major, and need not be packed.
    fn spare_columns(&self) -> usize {
        0
    }

    /// The address by which a workspace's buffer of `bytes` at `start` is to be known. The tests' device tells buffers
    /// that share memory apart by it.
    fn name_buffer(&self, start: *mut u8, _bytes: usize) -> *mut u8 {
        start
    }

    /// How many partial sums [`Op::Hemv`] can keep busy.
    fn hemv_partial_sums(&self) -> usize;
}

/// A processor with its memory and its queue.
pub trait Device: Sizing {
    /// The name that messages and verbose lines use.
    fn name(&self) -> &'static str;

    /// Memory aligned for any use, with undefined contents.
    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>>;

    /// Frees memory once the queued operations are done with it.
    ///
    /// # Safety
    /// The arguments are those of an allocation, which no later operation uses.
    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize);

    /// Runs `work` with this as the calling thread's current device, which MPI needs to use its memory.
    fn while_current(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Whether an address of the program's is in this device's memory. If so, all that the program has queued there is waited for.
    fn adopts(&self, _address: *mut u8) -> bool {
        false
    }

    /// Whether a kernel is known to work here.
    fn trusts(&self, _: Kernel, _: Precision) -> bool {
        true
    }

    /// Queues a copy from the host.
    ///
    /// # Safety
    /// As for [`Device::submit`]. `from` is host memory, and does not change before the next [`Device::wait`].
    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>);

    /// Queues a copy to the host. `to` is ready after the next [`Device::wait`].
    ///
    /// # Safety
    /// As for [`Device::submit`]. `to` is host memory, which nothing else uses before then.
    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>);

    /// Queues an operation.
    ///
    /// # Safety
    /// Its blocks are this device's memory, and stay allocated until it has run. Nothing else writes them meanwhile, or
    /// reads those that it [writes](Op::visit_blocks).
    unsafe fn submit(&self, op: AnyOp);

    /// Waits for what is queued. On the critical path of an overlap it does not wait for the bulk.
    fn wait(&self);

    /// Lookahead. Both closures queue work after all that came before, and what comes later runs after
    /// both. The two may run at once, so neither writes what the other uses. `bulk` is called first,
    /// and may only submit operations.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut());
}
