//! Moves parts of a rank's array to or from its mirror.
//!
//! The array is not pinned, so a driver would copy it through buffers of its own, on one thread, at a fraction of the
//! link's speed. Here all threads fill or empty one pinned buffer while the other travels.

use std::rc::Rc;

use crate::device::{Allocation, Device, Memory};
use crate::layout::{Block, panels};
use crate::tasks::Lease;

/// A rectangle of the array, and the same of its mirror.
pub(super) type Twins = [Block<u8>; 2];

/// Copies to the device. The array must not change before the next wait.
pub(super) fn upload(device: &Rc<dyn Device>, parts: &[Twins]) {
    let Some(ferry) = Ferry::new(device, parts) else {
        return parts.iter().for_each(|&[here, there]| device.upload(here, there));
    };
    for trip in &ferry.trips {
        ferry.copy(trip.iter().map(|&[here, aboard, _]| [here, aboard]));
        device.wait();
        trip.iter().for_each(|&[_, aboard, there]| device.upload(aboard, there));
    }
}

/// Copies to the host, and waits for that.
pub(super) fn download(device: &Rc<dyn Device>, parts: &[Twins]) {
    let Some(ferry) = Ferry::new(device, parts) else {
        parts.iter().for_each(|&[here, there]| device.download(there, here));
        return device.wait();
    };
    let mut arrived = &[][..];
    for trip in ferry.trips.iter().map(Vec::as_slice).chain([&[][..]]) {
        trip.iter().for_each(|&[_, aboard, there]| device.download(there, aboard));
        ferry.copy(std::mem::replace(&mut arrived, trip).iter().map(|&[here, aboard, _]| [aboard, here]));
        device.wait();
    }
}

struct Ferry {
    threads: Lease,
    /// The pieces of each trip: in the array, in a buffer, and in the mirror. Trips take the two buffers in turn.
    trips: Vec<Vec<[Block<u8>; 3]>>,
    _buffers: Allocation,
}

impl Ferry {
    /// `None` if it would not gain, or there is no pinned memory.
    fn new(device: &Rc<dyn Device>, parts: &[Twins]) -> Option<Self> {
        let threads = Lease::at_hand().filter(|lease| lease.team().threads() > 1)?;
        let room = device.tuning().staging;
        let is_large = parts.iter().map(|[here, _]| here.len()).sum::<usize>() > 2 * room;
        let buffers = is_large.then(|| Allocation::new(device.clone(), Memory::Pinned, 2 * room, "copies").ok())??;
        // SAFETY: the ferry keeps the allocation, and freeing that waits for the device.
        let both = unsafe { Block::from_raw(buffers.ptr(), 2 * room, 1, 2 * room) };

        let (mut trips, mut used) = (Vec::<Vec<_>>::new(), room);
        for twins in parts {
            for rows in panels(0..twins[0].rows(), room) {
                for cols in panels(0..twins[0].cols(), room / rows.len()) {
                    let [here, there] = twins.map(|side| side.sub(rows.clone(), cols.clone()));
                    if used + here.len() > room {
                        trips.push(Vec::new());
                        used = 0;
                    }
                    let trip = trips.len() - 1;
                    trips[trip].push([here, both.carve(trip % 2 * room + used, rows.len(), cols.len()), there]);
                    used += here.len();
                }
            }
        }
        Some(Self { threads, trips, _buffers: buffers })
    }

    /// Copies the first of each pair to the second, on the host.
    fn copy(&self, pairs: impl Iterator<Item = [Block<u8>; 2]>) {
        // SAFETY: disjoint blocks of host memory, which nothing queued uses.
        let columns = |[from, to]: [Block<u8>; 2]| (0..to.cols()).map(move |j| unsafe { (from.col(j), to.col_mut(j)) });
        self.threads.team().copy(pairs.flat_map(columns));
    }
}
