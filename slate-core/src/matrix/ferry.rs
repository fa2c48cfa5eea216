//! Moves parts of a rank's array to or from its mirror.
//!
//! The array is not pinned, so a driver would copy it through buffers of its own, on one thread, at a fraction of the
//! link's speed. Here all threads fill or empty one pinned buffer while the other travels.

use std::rc::Rc;

use crate::context::Staged;
use crate::device::{Allocation, Device, Memory};
use crate::layout::{Block, panels};
use crate::tasks::Lease;

/// Copies to the device.
///
/// # Safety
/// As for [`Device::upload`].
pub(super) unsafe fn upload(device: &Rc<dyn Device>, parts: &[Staged<u8>]) {
    // SAFETY: passed on to the caller. A buffer is filled only after the wait for its last trip.
    unsafe {
        let Some(ferry) = Ferry::new(device, parts) else {
            return parts.iter().for_each(|part| device.upload(part.host, part.device));
        };
        for trip in &ferry.trips {
            ferry.copy(trip.iter().map(|load| (load.host, load.aboard)));
            device.wait();
            trip.iter().for_each(|load| device.upload(load.aboard, load.device));
        }
    }
}

/// Copies to the host, and waits for that.
///
/// # Safety
/// As for [`Device::download`].
pub(super) unsafe fn download(device: &Rc<dyn Device>, parts: &[Staged<u8>]) {
    // SAFETY: passed on to the caller. A buffer is emptied only after the wait for its trip.
    unsafe {
        let Some(ferry) = Ferry::new(device, parts) else {
            parts.iter().for_each(|part| device.download(part.device, part.host));
            return device.wait();
        };
        let mut arrived = &[][..];
        for trip in ferry.trips.iter().map(Vec::as_slice).chain([&[][..]]) {
            trip.iter().for_each(|load| device.download(load.device, load.aboard));
            ferry.copy(std::mem::replace(&mut arrived, trip).iter().map(|load| (load.aboard, load.host)));
            device.wait();
        }
    }
}

/// A rectangle in the array, in a buffer, and in the mirror.
struct Load {
    host: Block<u8>,
    aboard: Block<u8>,
    device: Block<u8>,
}

struct Ferry {
    threads: Lease,
    /// They take the two buffers in turn.
    trips: Vec<Vec<Load>>,
    _buffers: Allocation,
}

impl Ferry {
    /// `None` if it would not gain, or there is no pinned memory.
    fn new(device: &Rc<dyn Device>, parts: &[Staged<u8>]) -> Option<Self> {
        let threads = Lease::at_hand().filter(|lease| lease.team().threads() > 1)?;
        let room = device.tuning().staging;
        let is_large = parts.iter().map(|part| part.host.len()).sum::<usize>() > 2 * room;
        let buffers = is_large.then(|| Allocation::new(device.clone(), Memory::Pinned, 2 * room, "copies").ok())??;
        // SAFETY: the ferry keeps the allocation, and freeing that waits for the device.
        let both = unsafe { Block::from_raw(buffers.ptr(), 2 * room, 1, 2 * room) };

        let mut trips = Vec::<Vec<_>>::new();
        let mut used = room;
        for part in parts {
            for rows in panels(0..part.host.rows(), room) {
                for cols in panels(0..part.host.cols(), room / rows.len()) {
                    let [host, device] = [part.host, part.device].map(|side| side.sub(rows.clone(), cols.clone()));
                    if used + host.len() > room {
                        trips.push(Vec::new());
                        used = 0;
                    }
                    let trip = trips.len() - 1;
                    trips[trip].push(Load {
                        host,
                        aboard: both.carve(trip % 2 * room + used, rows.len(), cols.len()),
                        device,
                    });
                    used += host.len();
                }
            }
        }
        Some(Self { threads, trips, _buffers: buffers })
    }

    /// Copies the first of each pair to the second, on the host.
    ///
    /// # Safety
    /// They are disjoint blocks of host memory, which nothing queued uses.
    unsafe fn copy(&self, pairs: impl Iterator<Item = (Block<u8>, Block<u8>)>) {
        // SAFETY: passed on to the caller.
        let columns =
            |(from, to): (Block<u8>, Block<u8>)| (0..to.cols()).map(move |j| unsafe { (from.col(j), to.col_mut(j)) });
        self.threads.team().copy(pairs.flat_map(columns));
    }
}
