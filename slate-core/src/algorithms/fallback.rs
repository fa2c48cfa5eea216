//! What a routine does when a device has too little memory. All ranks learn of the shortage before any operand changes.

use crate::context::{Context, machine_of};
use crate::error::{Error, ErrorKind, Result, error};
use crate::matrix::Operand;
use crate::scalar::Scalar;
use crate::settings::{host_is_forbidden, warn_once};

/// A routine's last resort when it does not fit in device memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fallback {
    /// The routine runs on the host.
    Host,
    /// The routine streams its matrix products through the device in slabs. If the slabs do not fit either, it runs on
    /// the host.
    Streaming,
}

impl Fallback {
    /// Runs `routine` on `ctx`, and retries with a warning if a device runs out of memory.
    ///
    /// The first retry uses the methods that need the least device memory (`Context::frugal`). The second uses this
    /// fallback. If the user requires GPUs, a retry that would move work to the host is not made, and the call fails
    /// with `Unavailable` if no other remains.
    pub fn run_with_retries<T: Scalar>(
        self,
        ctx: &Context,
        operands: &[Operand<'_, T>],
        routine: &dyn Fn(&Context) -> Result<()>,
    ) -> Result<()> {
        let attempt = |ctx: &Context| match routine(ctx) {
            Err(failure) if failure.kind() == ErrorKind::OutOfMemory && !ctx.device.is_host() => Err(failure),
            outcome => Ok(outcome),
        };
        let warn = |shortage: &Error, how: &str| {
            if ctx.grid().rank() == 0 {
                warn_once(&format!("{shortage}, so it {how}; more GPUs would each need less"));
            }
        };
        let shortage = match attempt(ctx) {
            Ok(outcome) => return outcome,
            Err(shortage) => shortage,
        };
        let allows_host = !machine_of(ctx).requires_gpu;
        let forbidden =
            |shortage: Error| error(ErrorKind::Unavailable, host_is_forbidden(format!("{shortage}, so use more GPUs")));
        let shortage = match allows_host.then(|| attempt(&ctx.frugal())) {
            Some(Ok(outcome)) => {
                warn(&shortage, "leaves more of its work to the host");
                return outcome;
            }
            Some(Err(least)) => least,
            None => shortage,
        };
        operands.iter().for_each(Operand::evict);
        let (smaller, how) = match (self == Self::Streaming).then(|| ctx.streaming::<T>()) {
            Some(Ok(slabs)) => (slabs, "streams slabs through the devices"),
            _ if allows_host => (ctx.only_on_host(), "runs on the host"),
            _ => return Err(forbidden(shortage)),
        };
        warn(&shortage, how);
        // Report `Unavailable` if the host is forbidden, because on `OutOfMemory` the drop-in would forward the call to
        // ScaLAPACK, which runs on the host.
        routine(&smaller).map_err(|failure| match failure.kind() {
            ErrorKind::OutOfMemory if !allows_host => forbidden(failure),
            _ => failure,
        })
    }
}
