//! Counters of this rank's work and messages. A stage's counts are the difference of two readings.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Running totals. A collective counts as the data that a rank contributes and receives, however MPI routes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Real floating-point operations. A complex multiply-add counts as 8.
    pub flops: f64,
    /// The part of `flops` that ran on a GPU.
    pub device_flops: f64,
    /// Bytes sent through MPI.
    pub sent: u64,
    /// The part of `sent` that MPI read directly from device memory.
    pub direct: u64,
    /// The part of `sent` that was first copied from a device to the host.
    pub staged: u64,
    /// Bytes received through MPI.
    pub received: u64,
    /// The number of sends, and of collectives to which this rank contributed data.
    pub messages_sent: u64,
    /// The number of receives, and of collectives from which this rank received data.
    pub messages_received: u64,
    /// The time that the calling thread has waited for MPI, with nothing else to do.
    pub waiting: Duration,
    /// The time of the finished copies between the host and a device. It is counted only after [`time_copies`] has been
    /// called.
    pub copying: Duration,
}

thread_local!(static TOTALS: Cell<Counts> = Cell::default());
thread_local!(static TIMES_COPIES: Cell<bool> = const { Cell::new(false) });

impl Counts {
    /// The calling thread's totals.
    pub fn now() -> Self {
        TOTALS.get()
    }

    /// What has been counted since this reading.
    pub fn elapsed(&self) -> Self {
        let now = Self::now();
        Self {
            flops: now.flops - self.flops,
            device_flops: now.device_flops - self.device_flops,
            sent: now.sent - self.sent,
            direct: now.direct - self.direct,
            staged: now.staged - self.staged,
            received: now.received - self.received,
            messages_sent: now.messages_sent - self.messages_sent,
            messages_received: now.messages_received - self.messages_received,
            waiting: now.waiting - self.waiting,
            copying: now.copying - self.copying,
        }
    }
}

pub(crate) fn count(change: impl FnOnce(&mut Counts)) {
    let mut totals = TOTALS.get();
    change(&mut totals);
    TOTALS.set(totals);
}

/// Converts a number of multiply-adds of type `T` to real flops.
pub(crate) fn flops_of<T: crate::scalar::Scalar>(multiply_adds: f64) -> f64 {
    multiply_adds * if T::IS_COMPLEX { 8.0 } else { 2.0 }
}

/// Counts multiply-adds of `T`.
pub(crate) fn count_work<T: crate::scalar::Scalar>(multiply_adds: f64) {
    let flops = flops_of::<T>(multiply_adds);
    count(|totals| totals.flops += flops);
    crate::progress::advance(flops);
}

/// Counts an interval in which the calling thread had nothing to do but wait for MPI.
pub(crate) fn count_waiting(start: Instant, time: Duration) {
    count(|totals| totals.waiting += time);
    crate::trace::on_thread("MPI wait", start, start + time);
}

/// Makes this thread's devices time all their later copies. This slows each copy a little.
pub fn time_copies() {
    TIMES_COPIES.set(true);
}

/// Whether a device should call [`count_copy`].
pub fn times_copies() -> bool {
    TIMES_COPIES.get()
}

/// Counts a finished copy between the host and a device.
pub fn count_copy(time: Duration) {
    count(|totals| totals.copying += time);
}

/// Runs `send`, and also adds the bytes that it sends to the counter that `path` selects: `direct` or `staged`.
pub(crate) fn count_from_device(path: fn(&mut Counts) -> &mut u64, send: impl FnOnce()) {
    let before = Counts::now().sent;
    send();
    count(|totals| *path(totals) += totals.sent - before);
}

/// Counts a message or a collective, given the numbers of bytes sent and received.
pub(crate) fn count_message(sent: usize, received: usize) {
    count(|totals| {
        totals.sent += sent as u64;
        totals.received += received as u64;
        totals.messages_sent += u64::from(sent > 0);
        totals.messages_received += u64::from(received > 0);
    });
}
