//! Memory that frees itself.

use std::ptr::NonNull;
use std::rc::Rc;

use super::Device;
use crate::error::{ErrorKind, Result, error};

/// The kinds of memory that a device allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Its own.
    Device,
    /// The host's, locked in place so that the device can copy it while the host goes on.
    Pinned,
    /// Its own, for MPI to use. Other processes keep that mapped, so the device reuses it and never frees it.
    Exchange,
}

/// Bytes of a device's memory, or of the host's.
pub struct Allocation {
    device: Rc<dyn Device>,
    kind: Memory,
    ptr: NonNull<u8>,
    bytes: usize,
}

impl Allocation {
    /// Allocates `bytes` with undefined contents. `purpose` names them in the error.
    pub fn new(device: Rc<dyn Device>, kind: Memory, bytes: usize, purpose: &str) -> Result<Self> {
        let bytes = bytes.max(1);
        let ptr = device.allocate(kind, bytes).ok_or_else(|| {
            let size = bytes.div_ceil(1 << 20);
            let memory = if kind == Memory::Pinned { "pinned" } else { device.name() };
            let message = format!(
                "cannot allocate {size} MiB of {memory} memory for {purpose}; use more nodes, or fewer ranks on each"
            );
            error(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self { device, kind, ptr, bytes })
    }

    /// No bytes, which only tell the device.
    pub(crate) fn none(device: Rc<dyn Device>) -> Self {
        Self { device, kind: Memory::Device, ptr: NonNull::dangling(), bytes: 0 }
    }

    /// Where it starts.
    pub fn ptr<T>(&self) -> *mut T {
        self.ptr.as_ptr().cast()
    }

    pub(crate) fn device(&self) -> &Rc<dyn Device> {
        &self.device
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: this is the allocation made above, and its owner has no further use for it.
            unsafe { self.device.free(self.kind, self.ptr, self.bytes) };
        }
    }
}
