//! What a routine does when a device has too little memory. All ranks learn that before anything has changed.

use crate::context::{Context, machine_of};
use crate::error::{Error, ErrorKind, Result, error};
use crate::matrix::Operand;
use crate::scalar::Scalar;
use crate::settings::{host_is_forbidden, warn_once};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fallback {
    /// It runs on the host.
    Host,
    /// Its products stream through the device, if even that fits.
    Streaming,
}

impl Fallback {
    /// Runs `routine` on `ctx`; or else, with a warning, in its frugal ways; or else in this way. If the user requires
    /// GPUs, it fails in place of any way that gives work to the host.
    pub fn guards<T: Scalar, R>(
        self,
        ctx: &Context,
        operands: &[Operand<'_, T>],
        routine: impl Fn(&Context) -> Result<R>,
    ) -> Result<R> {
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
        // The drop-in would give a call that lacks memory to ScaLAPACK.
        routine(&smaller).map_err(|failure| match failure.kind() {
            ErrorKind::OutOfMemory if !allows_host => forbidden(failure),
            _ => failure,
        })
    }
}
