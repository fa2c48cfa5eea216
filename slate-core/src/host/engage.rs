//! What a routine needs of the host besides its workspace: threads, and room for what is allocated in mid-routine.
//!
//! Under a limit on the address space, a failure to allocate then would end the job, or with OpenBLAS hang it. So all is
//! settled before the ranks agree to start.

use super::blas::InUse;
use super::{Blas, Engine, Host, memory, product};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::tasks::Lease;

/// For vectors of order n and MPI's buffers, a routine leaves this much free, and this share of its workspace.
const LEAST_HEADROOM: usize = 8 << 20;
const HEADROOM_SHARE: usize = 64;

/// While it lives, the host runs its operations on the threads of one routine.
pub(crate) struct Engagement<'a> {
    host: &'a Host,
    /// Another routine's, if this one was called from its progress callback.
    outer: Engine,
    blas: InUse,
    _lease: Lease,
}

impl Host {
    /// Takes a team, whose threads then have room to pack their operands.
    pub fn engage(&self) -> Result<Engagement<'_>> {
        // They started when the context was made, so it is their stacks that have no room.
        let lease =
            Lease::new(self.threads, self.cores).map_err(|cause| error(ErrorKind::OutOfMemory, cause.to_string()))?;
        let team = lease.team().clone();
        ensure!(team.prepare(product::reserve_room), OutOfMemory, "cannot allocate the threads' buffers for gemm");
        let outer = self.engine.replace(Engine { team, blas: self.blas });
        Ok(Engagement { host: self, outer, blas: self.blas.start_using(self.threads), _lease: lease })
    }
}

impl Engagement<'_> {
    /// Whether the BLAS can allocate its buffers, now that a `workspace` of so many bytes has been, and leave those that
    /// the routine wants of the `heap`. It fails if there is not even room to go on without the BLAS.
    pub fn has_room_for_blas(&self, workspace: usize, heap: usize) -> Result<bool> {
        let headroom = LEAST_HEADROOM + workspace / HEADROOM_SHARE + heap;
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
