//! What a routine does when a device has too little memory. All ranks learn that before anything has changed.

use crate::context::Context;
use crate::error::{ErrorKind, Result};
use crate::matrix::Operand;
use crate::scalar::Scalar;
use crate::settings::warn_once;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fallback {
    /// It runs on the host.
    Host,
    /// Its products stream through the device, if even that fits.
    Streaming,
    /// The host chases the bulges and keeps their reflectors, if the rest then fits.
    ChaseOnHost,
}

impl Fallback {
    /// Runs `routine` on `ctx`, or else in this way, with a warning.
    pub fn guards<T: Scalar, R>(
        self,
        ctx: &Context,
        operands: &[Operand<'_, T>],
        routine: impl Fn(&Context) -> Result<R>,
    ) -> Result<R> {
        let shortage = match routine(ctx) {
            Err(failure) if failure.kind() == ErrorKind::OutOfMemory && !ctx.device.is_host() => failure,
            outcome => return outcome,
        };
        if self == Self::ChaseOnHost {
            return Self::Host.guards(&ctx.chasing_on_host(), operands, routine);
        }
        operands.iter().for_each(Operand::evict);
        let (smaller, how) = match (self == Self::Streaming).then(|| ctx.streaming::<T>()) {
            Some(Ok(slabs)) => (slabs, "streams slabs through the devices"),
            _ => (ctx.only_on_host(), "runs on the host"),
        };
        if ctx.grid().rank() == 0 {
            warn_once(&format!("{shortage}, so it {how}; more GPUs would each need less"));
        }
        routine(&smaller)
    }
}
