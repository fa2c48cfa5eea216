//! Counts what this rank does. A stage's share is the difference of two readings.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Running totals. A collective counts as the data that a rank gives to it and gets from it, whatever MPI's route.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Real operations, with a complex multiply-add as 8.
    pub flops: f64,
    /// Those of them that a GPU does.
    pub device_flops: f64,
    /// Bytes given to MPI.
    pub sent: u64,
    /// Those of them that MPI took straight from a device's memory.
    pub direct: u64,
    /// Those that were copied from a device to the host for it.
    pub staged: u64,
    /// Bytes that MPI has brought.
    pub received: u64,
    /// Sends and collectives.
    pub messages_sent: u64,
    /// Receives and collectives.
    pub messages_received: u64,
    /// The time that the calling thread has waited for MPI, with nothing else to do.
    pub waiting: Duration,
    /// The time of the finished copies between the host and a device, once [`time_copies`] has been called.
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

/// The real operations in multiply-adds of `T`.
pub(crate) fn flops_of<T: crate::scalar::Scalar>(multiply_adds: f64) -> f64 {
    multiply_adds * if T::IS_COMPLEX { 8.0 } else { 2.0 }
}

/// Counts multiply-adds of `T`.
pub(crate) fn count_work<T: crate::scalar::Scalar>(multiply_adds: f64) {
    let flops = flops_of::<T>(multiply_adds);
    count(|totals| totals.flops += flops);
    crate::progress::advance(flops);
}

/// Counts a stretch in which the calling thread had nothing to do but wait for MPI.
pub(crate) fn count_waiting(start: Instant, time: Duration) {
    count(|totals| totals.waiting += time);
    crate::trace::on_thread("MPI wait", start, start + time);
}

/// Asks this thread's devices to time their copies from now on, which slows each a little.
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

/// Counts all that `send` sends as a device's data too, in the total that `path` picks.
pub(crate) fn count_from_device(path: fn(&mut Counts) -> &mut u64, send: impl FnOnce()) {
    let before = Counts::now().sent;
    send();
    count(|totals| *path(totals) += totals.sent - before);
}

/// Counts a message or a collective, by its elements each way.
pub(crate) fn count_message<T>(sent: usize, received: usize) {
    count(|totals| {
        totals.sent += (sent * size_of::<T>()) as u64;
        totals.received += (received * size_of::<T>()) as u64;
        totals.messages_sent += u64::from(sent > 0);
        totals.messages_received += u64::from(received > 0);
    });
}
