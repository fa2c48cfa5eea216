//! Copies parts of a rank's host array to or from its mirror on the device.
//!
//! The host array is not pinned. The GPU driver would copy it through its own buffers on one thread, at a fraction of
//! the link's speed. So large copies are double-buffered here: all threads fill or empty one pinned buffer while the
//! other is being transferred.

use std::rc::Rc;

use crate::context::Staged;
use crate::device::{Allocation, Device, Memory};
use crate::layout::{Block, HostBlock, panels};
use crate::tasks::Lease;

/// Copies to the device.
///
/// # Safety
/// As for [`Device::upload`].
pub(super) unsafe fn upload(device: &Rc<dyn Device>, parts: &[Staged<u8>]) {
    // SAFETY: passed on to the caller. A buffer is refilled only after the wait for its previous upload.
    unsafe {
        let Some(plan) = BufferedCopy::new(device, parts) else {
            return parts.iter().for_each(|part| device.upload(part.host, part.device));
        };
        for batch in &plan.batches {
            plan.copy(batch.iter().map(|rectangle| (rectangle.host, rectangle.pinned)));
            device.wait();
            batch.iter().for_each(|rectangle| device.upload(rectangle.pinned, rectangle.device));
        }
    }
}

/// Copies to the host, and waits for the copies to finish.
///
/// # Safety
/// As for [`Device::download`].
pub(super) unsafe fn download(device: &Rc<dyn Device>, parts: &[Staged<u8>]) {
    // SAFETY: passed on to the caller. A buffer is read only after the wait for its download.
    unsafe {
        let Some(plan) = BufferedCopy::new(device, parts) else {
            parts.iter().for_each(|part| device.download(part.device, part.host));
            return device.wait();
        };
        let mut arrived = &[][..];
        for batch in plan.batches.iter().map(Vec::as_slice).chain([&[][..]]) {
            batch.iter().for_each(|rectangle| device.download(rectangle.device, rectangle.pinned));
            plan.copy(
                std::mem::replace(&mut arrived, batch).iter().map(|rectangle| (rectangle.pinned, rectangle.host)),
            );
            device.wait();
        }
    }
}

/// The three locations of one rectangle: in the host array, in a pinned buffer, and on the device.
struct Rectangle {
    host: HostBlock<u8>,
    pinned: HostBlock<u8>,
    device: Block<u8>,
}

/// The plan and the resources of a double-buffered copy.
struct BufferedCopy {
    threads: Lease,
    /// Each batch fits one pinned buffer. Successive batches alternate between the two buffers.
    batches: Vec<Vec<Rectangle>>,
    _buffers: Allocation,
}

impl BufferedCopy {
    /// Plans the copy of `parts`. Returns `None` if the copy is small, there are no worker threads, or pinned memory
    /// cannot be allocated.
    fn new(device: &Rc<dyn Device>, parts: &[Staged<u8>]) -> Option<Self> {
        let threads = Lease::current_or_idle().filter(|lease| lease.team().threads() > 1)?;
        let capacity = device.tuning().mailbox_bytes;
        let is_large = parts.iter().map(|part| part.host.len()).sum::<usize>() > 2 * capacity;
        let buffers =
            is_large.then(|| Allocation::new(device.clone(), Memory::Pinned, 2 * capacity, "copies").ok())??;
        // SAFETY: the result owns the allocation, and freeing the allocation waits for the device.
        let both = unsafe { buffers.host_block(2 * capacity, 1) };

        let mut batches = Vec::<Vec<_>>::new();
        let mut used = capacity;
        for part in parts {
            for rows in panels(0..part.host.rows(), capacity) {
                for cols in panels(0..part.host.cols(), capacity / rows.len()) {
                    let host = part.host.sub(rows.clone(), cols.clone());
                    let device = part.device.sub(rows.clone(), cols.clone());
                    if used + host.len() > capacity {
                        batches.push(Vec::new());
                        used = 0;
                    }
                    let batch = batches.len() - 1;
                    batches[batch].push(Rectangle {
                        host,
                        pinned: both.carve(batch % 2 * capacity + used, rows.len(), cols.len()),
                        device,
                    });
                    used += host.len();
                }
            }
        }
        Some(Self { threads, batches, _buffers: buffers })
    }

    /// Copies the first of each pair to the second, on the host.
    ///
    /// # Safety
    /// The blocks must be disjoint, and no queued operation may use them.
    unsafe fn copy(&self, pairs: impl Iterator<Item = (HostBlock<u8>, HostBlock<u8>)>) {
        let columns = |(from, to): (HostBlock<u8>, HostBlock<u8>)| {
            // SAFETY: passed on to the caller.
            (0..to.cols()).map(move |j| unsafe { (from.col(j), to.col_mut(j)) })
        };
        self.threads.team().copy(pairs.flat_map(columns));
    }
}
