//! What a routine does when a device has too little memory. All ranks learn that before anything has changed.

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::matrix::Operand;
use crate::scalar::Scalar;
use crate::settings::warn_once;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fallback {
    /// It runs on the host.
    Host,
    /// Its products stream through the device, if even that fits.
    Streaming,
}

impl Fallback {
    /// Runs `routine` on `ctx`; or else, with a warning, in its frugal ways; or else in this way.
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
        let shortage = match attempt(&ctx.frugal()) {
            Ok(outcome) => {
                warn(&shortage, "leaves more of its work to the host");
                return outcome;
            }
            Err(least) => least,
        };
        operands.iter().for_each(Operand::evict);
        let (smaller, how) = match (self == Self::Streaming).then(|| ctx.streaming::<T>()) {
            Some(Ok(slabs)) => (slabs, "streams slabs through the devices"),
            _ => (ctx.only_on_host(), "runs on the host"),
        };
        warn(&shortage, how);
        routine(&smaller)
    }
}
