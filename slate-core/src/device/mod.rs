//! What an algorithm asks of the processor that holds its matrices: the host, or a GPU.
//!
//! Operations are queued, and run in order. An algorithm never indexes device memory; it reads a
//! value by a download and a wait.

mod memory;
mod op;
#[cfg(test)]
pub(crate) mod simulated;
mod tuning;

pub use memory::{Allocation, Memory};
pub use op::{AnyOp, Gemm, Hemv, IndexedCopy, Map, Masked, Measure, Op, Rotation, STRIPE_COLUMNS, Sweeps};
pub use tuning::Tuning;

use std::ptr::NonNull;

use crate::layout::Block;
use crate::scalar::Precision;

/// What the size of a workspace depends on. It can be known without the processor.
pub trait Sizing {
    /// Whether its memory is the host's, so that nothing needs a mirror.
    fn is_host(&self) -> bool {
        false
    }

    /// The block sizes that suit it.
    fn tuning(&self) -> Tuning;

    /// Bytes of scratch that [`Op::Sweeps`] and [`Op::Unstripe`] need, for at most `sweeps` sweeps of
    /// band width `band` over a matrix of this `shape`.
    fn sweeps_scratch(&self, precision: Precision, shape: (usize, usize), band: usize, sweeps: usize) -> usize;

    /// How many partial sums [`Op::Hemv`] can keep busy.
    fn lanes(&self) -> usize;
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

    /// Queues a copy from the host. `from` must not change before the next [`Device::wait`].
    fn upload(&self, from: Block<u8>, to: Block<u8>);

    /// Queues a copy to the host. `to` is ready after the next [`Device::wait`].
    fn download(&self, from: Block<u8>, to: Block<u8>);

    /// Queues an operation on blocks of device memory.
    fn submit(&self, op: AnyOp);

    /// Waits for what is queued. On the critical path of an overlap it does not wait for the bulk.
    fn wait(&self);

    /// Lookahead. Both closures queue work after all that came before, and what comes later runs after
    /// both. The two may run at once, so neither writes what the other uses. `bulk` is called first,
    /// and may only submit operations.
    fn overlap(&self, bulk: &mut dyn FnMut(), critical: &mut dyn FnMut());
}
