//! Uploads the tables of indices and rotations that some kernels read.

use std::cell::Cell;
use std::ptr::null_mut;

use slate_core::tuning::gpu::RING_DIVISOR;

use super::Gpu;
use super::memory::free_and_total;
use crate::vendor::Api;
use crate::vendor::table::{Failure, Pointer, call};

/// The maximum size of one table, in bytes.
pub const MAX_TABLE_BYTES: usize = 1 << 20;

/// A ring buffer for tables, with one copy in pinned memory and one on the device. Each wrap-around costs one wait for
/// the device.
pub struct Ring {
    capacity: usize,
    pinned: Pointer,
    device: Pointer,
    used: Cell<usize>,
}

impl Ring {
    pub fn new(api: &Api) -> Result<Self, Failure> {
        let capacity = (free_and_total(api)?.1 / RING_DIVISOR).max(4 * MAX_TABLE_BYTES);
        let mut pinned = null_mut();
        let mut device = null_mut();
        // SAFETY: the calls only write the new addresses. The allocations are never freed.
        unsafe {
            call!(api.runtime.allocate_pinned, (&mut pinned, capacity, 0))?;
            call!(api.runtime.allocate, (&mut device, capacity))?;
        }
        Ok(Self { capacity, pinned, device, used: Cell::new(0) })
    }
}

impl Gpu {
    /// Queues an upload of the tables for the next kernel launch, and returns their device addresses. An empty table
    /// gets a null pointer.
    pub fn upload_tables<E: Copy, const N: usize>(&self, tables: [&[E]; N]) -> [Pointer; N] {
        let Ring { capacity, pinned, device, used } = &self.ring;
        let bytes = tables.iter().map(|table| size_of_val(*table)).sum::<usize>();
        assert!(bytes <= N * MAX_TABLE_BYTES && size_of::<E>().is_multiple_of(8));
        if used.get() + bytes > *capacity {
            self.wait_for_everything();
            used.set(0);
        }
        let start = used.get();
        let addresses = tables.map(|table| {
            let at = used.replace(used.get() + size_of_val(table));
            // SAFETY: this part of the ring is within bounds, and is not reused until after the wait at the next
            // wrap-around.
            unsafe { pinned.byte_add(at).cast::<E>().copy_from(table.as_ptr(), table.len()) };
            if table.is_empty() { null_mut() } else { device.wrapping_byte_add(at) }
        });
        if bytes > 0 {
            let [to, from] = [device, pinned].map(|ring| ring.wrapping_byte_add(start));
            // SAFETY: neither copy of this part of the ring is reused until after the wait at the next wrap-around.
            unsafe { self.upload_ahead(from, to, bytes) };
        }
        addresses
    }
}
