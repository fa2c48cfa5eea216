//! Memory that frees itself.

use std::ptr::NonNull;
use std::rc::Rc;

use super::Device;
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Block, HostBlock};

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

    /// The size of the allocation.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The start of this memory as a packed block of the device's.
    ///
    /// # Safety
    /// The allocation must outlive every use of the block.
    ///
    /// # Panics
    /// If the block does not fit, or the memory is pinned.
    pub unsafe fn block<T>(&self, rows: usize, cols: usize) -> Block<T> {
        assert!(self.kind != Memory::Pinned && rows * cols * size_of::<T>() <= self.bytes);
        // SAFETY: the block lies within the allocation, which the caller keeps.
        unsafe {
            match self.device.is_host() {
                true => self.host_block(rows, cols).for_host_target(),
                false => Block::from_gpu_address(self.ptr(), rows, cols, rows),
            }
        }
    }

    /// The start of this memory as a packed block of the host's.
    ///
    /// # Safety
    /// The allocation must outlive every use of the block.
    ///
    /// # Panics
    /// If the block does not fit, or the memory is on a GPU.
    pub unsafe fn host_block<T>(&self, rows: usize, cols: usize) -> HostBlock<T> {
        assert!((self.kind == Memory::Pinned || self.device.is_host()) && rows * cols * size_of::<T>() <= self.bytes);
        // SAFETY: the block lies within the allocation, which the caller keeps.
        unsafe { HostBlock::from_raw(self.ptr(), rows, cols, rows) }
    }

    /// The address of the first byte.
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
