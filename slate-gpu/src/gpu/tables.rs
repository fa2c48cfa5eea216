//! Brings the kernels their tables of indices and rotations.

use std::cell::Cell;
use std::ptr::null_mut;

use super::Gpu;
use crate::vendor::Api;
use crate::vendor::table::{Failure, Pointer, call};

/// The most bytes in one table.
pub const LONGEST_TABLE: usize = 1 << 20;

/// Tables go round a ring of this size, in pinned memory and on the device. Each lap costs one wait.
const RING_BYTES: usize = 4 * LONGEST_TABLE;

pub struct Ring {
    pinned: Pointer,
    device: Pointer,
    used: Cell<usize>,
}

impl Ring {
    pub fn new(api: &Api) -> Result<Self, Failure> {
        let mut pinned = null_mut();
        let mut device = null_mut();
        // SAFETY: plain allocations, which are never freed.
        unsafe {
            call!(api.runtime.allocate_pinned, (&mut pinned, RING_BYTES, 0))?;
            call!(api.runtime.allocate, (&mut device, RING_BYTES))?;
        }
        Ok(Self { pinned, device, used: Cell::new(0) })
    }
}

impl Gpu {
    /// Copies of the tables on the device, for the next launch. An empty one gets null.
    pub fn send_tables<E: Copy, const N: usize>(&self, tables: [&[E]; N]) -> [Pointer; N] {
        let Ring { pinned, device, used } = &self.ring;
        let bytes = tables.iter().map(|table| size_of_val(*table)).sum::<usize>();
        assert!(bytes <= N * LONGEST_TABLE && size_of::<E>().is_multiple_of(8));
        if used.get() + bytes > RING_BYTES {
            self.wait_for_everything();
            used.set(0);
        }
        let start = used.get();
        let addresses = tables.map(|table| {
            let at = used.replace(used.get() + size_of_val(table));
            // SAFETY: this part of the ring is free until the next lap.
            unsafe { pinned.byte_add(at).cast::<E>().copy_from(table.as_ptr(), table.len()) };
            if table.is_empty() { null_mut() } else { device.wrapping_byte_add(at) }
        });
        if bytes > 0 {
            let [to, from] = [device, pinned].map(|ring| ring.wrapping_byte_add(start));
            // SAFETY: as above.
            self.must(unsafe { call!(self.api.runtime.upload, (to, from, bytes, self.lane().stream)) });
        }
        addresses
    }
}
