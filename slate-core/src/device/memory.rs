//! Memory that frees itself.

use std::ptr::NonNull;
use std::rc::Rc;

use super::Device;
use crate::error::{ErrorKind, Result, error};

/// Bytes of a device's memory, or of the host's.
pub(crate) struct Allocation {
    device: Rc<dyn Device>,
    ptr: NonNull<u8>,
    bytes: usize,
}

impl Allocation {
    /// Allocates `bytes` with undefined contents. `purpose` names them in the error.
    pub fn new(device: Rc<dyn Device>, bytes: usize, purpose: &str) -> Result<Self> {
        let bytes = bytes.max(1);
        let ptr = device.allocate(bytes).ok_or_else(|| {
            let (size, memory) = (bytes.div_ceil(1 << 20), device.name());
            let message = format!(
                "cannot allocate {size} MiB of {memory} memory for {purpose}; use more nodes, or fewer ranks on each"
            );
            error(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self { device, ptr, bytes })
    }

    pub fn ptr<T>(&self) -> *mut T {
        self.ptr.as_ptr().cast()
    }

    pub fn device(&self) -> &Rc<dyn Device> {
        &self.device
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the allocation made above, and its owner has no further use for it.
        unsafe { self.device.free(self.ptr, self.bytes) };
    }
}
