//! The interface between the algorithms and the *device*, which is the processor that holds their matrices. A device is
//! either the host or a GPU.
//!
//! Operations are queued, and run in order. An algorithm never indexes device memory. To read a value, the algorithm
//! downloads it and then waits for the queue.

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

/// A GPU kernel whose result is compared with the host's before its first use. If the kernel fails this trial,
/// algorithms use another method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// The bulge chase, [`Op::Chase`].
    Chase,
    /// The panel factorization of LU, [`Op::Eliminate`].
    Eliminate,
}

/// A point in a device's queue. Events are numbered in the order of the queue. The default is the queue's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event(pub usize);

/// The properties of a device that determine workspace sizes. They are available without opening the device.
pub trait Sizing {
    /// Returns whether the device works in host memory, so that a matrix needs no separate device copy.
    fn is_host(&self) -> bool {
        false
    }

    /// Returns the block sizes for this device.
    fn tuning(&self) -> Tuning;

    /// Returns the bytes of workspace that [`Op::Sweeping`] needs to apply at most `sweeps` sweeps of bandwidth `band`
    /// to a matrix of this `shape`.
    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize;

    /// Returns the number of spare columns that a [`PackedZ`] needs. If the number is 0, Z stays column-major and may
    /// have any leading dimension.
    fn spare_columns(&self) -> usize {
        0
    }

    /// Returns the address to use for the workspace buffer of `bytes` bytes at `start`. The simulated device in the
    /// tests uses this address to tell apart buffers that share memory.
    fn name_buffer(&self, start: *mut u8, _bytes: usize) -> *mut u8 {
        start
    }

    /// Returns the number of partial sums that [`Op::Hemv`] can compute in parallel.
    fn hemv_partial_sums(&self) -> usize;
}

/// A processor with its memory and its queue of operations.
pub trait Device: Sizing {
    /// Returns the device's name, for messages and verbose output.
    fn name(&self) -> &'static str;

    /// Allocates memory with undefined contents, aligned for any use. Returns `None` on failure.
    fn allocate(&self, kind: Memory, bytes: usize) -> Option<NonNull<u8>>;

    /// Frees memory once the queued operations have finished using it.
    ///
    /// # Safety
    /// The arguments must describe an allocation from [`Device::allocate`]. No later operation may use the memory.
    unsafe fn free(&self, kind: Memory, ptr: NonNull<u8>, bytes: usize);

    /// Runs `work` with this device as the calling thread's current device. MPI requires that when it is given
    /// addresses in the device's memory.
    fn while_current(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Returns whether an address from the calling program is in this device's memory. If so, this method also waits
    /// for all work that the program has queued on the device.
    fn adopts(&self, _address: *mut u8) -> bool {
        false
    }

    /// Returns whether a kernel is known to work on this device in the given precision.
    fn trusts(&self, _: Kernel, _: Precision) -> bool {
        true
    }

    /// Queues a copy from the host to the device.
    ///
    /// # Safety
    /// The requirements of [`Device::submit`] apply. `from` must be host memory, and must not change before the next
    /// [`Device::wait`].
    unsafe fn upload(&self, from: HostBlock<u8>, to: Block<u8>);

    /// Queues a copy from the device to the host. `to` is ready after the next [`Device::wait`].
    ///
    /// # Safety
    /// The requirements of [`Device::submit`] apply. `to` must be host memory, and nothing else may use it before the
    /// next [`Device::wait`].
    unsafe fn download(&self, from: Block<u8>, to: HostBlock<u8>);

    /// Queues an operation.
    ///
    /// # Safety
    /// The operation's blocks must be in this device's memory, and must stay allocated until the operation has run.
    /// Until then, nothing else may write the blocks, or read the blocks that the operation [writes](Op::visit_blocks).
    unsafe fn submit(&self, op: AnyOp);

    /// Queues several [copies](Op::Copy), which a GPU runs in one kernel launch. They differ only in their index maps,
    /// and in which parts of the same two allocations their blocks are. Two copies write either no common element, or
    /// the same elements in the same order. None reads what another writes, other than to add to it.
    ///
    /// # Safety
    /// The requirements of [`Device::submit`] apply to each copy.
    unsafe fn submit_copies(&self, copies: &mut dyn Iterator<Item = AnyOp>) {
        // SAFETY: the caller upholds the contract of `submit`.
        copies.for_each(|copy| unsafe { self.submit(copy) });
    }

    /// Waits for the queued operations. Inside the `critical` closure of [`Device::overlap`], this method does not wait
    /// for the operations that `bulk` has queued.
    fn wait(&self);

    /// Returns an event at the end of the queue. The bulk of an overlap may not call this method. The default suits a
    /// device that runs each operation at once.
    fn mark(&self) -> Event {
        Event::default()
    }

    /// Returns whether the operations before the `event` have finished, as they would have after a [`Device::wait`] in
    /// its place. It does not wait for them.
    fn has_reached(&self, _event: Event) -> bool {
        true
    }

    /// Overlaps two sequences of operations, for lookahead. `bulk` queues the large update, and `critical` queues the
    /// work on the critical path.
    ///
    /// Both sequences run after all earlier operations, and before all later ones. The two may run concurrently, so
    /// neither may write what the other uses. `bulk` is called first, and may only submit operations.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut());
}
