//! Acquires what a routine needs from the host besides its workspace: threads, and free address space for allocations
//! made while the routine runs.
//!
//! Under a limit on the address space, a failed allocation in mid-routine would abort the job, or hang it with
//! OpenBLAS. So everything is checked before the ranks agree to start.

use super::blas::InUse;
use super::{Blas, Engine, Host, memory, product};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::tasks::Lease;
use crate::tuning::host::{HEADROOM_BYTES, HEADROOM_DIVISOR};

/// A guard for one routine. While it lives, the host runs its operations on that routine's threads.
pub(crate) struct Engagement<'a> {
    host: &'a Host,
    /// The engine to restore on drop. It belongs to another routine if this one was called from that routine's progress
    /// callback.
    outer: Engine,
    blas: InUse,
    _lease: Lease,
}

impl Host {
    /// Leases a team of threads for one routine, and makes sure that each thread has its pack buffer for gemm.
    pub fn engage(&self) -> Result<Engagement<'_>> {
        // The threads could be started when the context was created, so a failure here means that there is no memory
        // for their stacks.
        let lease =
            Lease::new(self.threads, self.cores).map_err(|cause| error(ErrorKind::OutOfMemory, cause.to_string()))?;
        let team = lease.team().clone();
        ensure!(
            team.prepare(product::reserve_pack_buffer),
            OutOfMemory,
            "cannot allocate the threads' buffers for gemm"
        );
        let outer = self.engine.replace(Engine { team, blas: self.blas });
        Ok(Engagement { host: self, outer, blas: self.blas.start_using(self.threads), _lease: lease })
    }
}

impl Engagement<'_> {
    /// Returns whether the BLAS can allocate its buffers and still leave the routine's headroom free. `workspace` is
    /// the number of bytes already allocated, and `heap` is the number that the routine will allocate later. Fails if
    /// the headroom is not available even without the BLAS.
    pub fn has_memory_for_blas(&self, workspace: usize, heap: usize) -> Result<bool> {
        let headroom = HEADROOM_BYTES + workspace / HEADROOM_DIVISOR + heap;
        if memory::has_room(headroom + self.blas.buffers()) {
            return Ok(true);
        }
        let mib = headroom.div_ceil(1 << 20);
        ensure!(memory::has_room(headroom), OutOfMemory, "cannot keep {mib} MiB free beside the workspace");
        Ok(false)
    }

    pub fn use_embedded_gemm(&self) {
        self.host.engine.borrow_mut().blas = &Blas::Embedded;
    }
}

impl Drop for Engagement<'_> {
    fn drop(&mut self) {
        self.host.engine.replace(self.outer.clone());
    }
}
