//! Allocations of device memory and pinned memory, which are freed when they are dropped.

use std::ptr::NonNull;
use std::rc::Rc;

use super::Device;
use crate::error::{ErrorKind, Result, error};
use crate::layout::{Block, HostBlock};

/// The kinds of memory that a device allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The device's own memory.
    Device,
    /// Page-locked host memory, which the device can copy to or from while the host does other work.
    Pinned,
    /// Device memory for MPI's buffers. Other processes keep such memory mapped, so the device reuses it and never
    /// frees it.
    Exchange,
}

/// An owned range of bytes in device memory or host memory.
pub struct Allocation {
    device: Rc<dyn Device>,
    kind: Memory,
    ptr: NonNull<u8>,
    bytes: usize,
}

impl Allocation {
    /// Allocates `bytes` bytes with undefined contents. If that fails, the error message names the `purpose`.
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

    /// Returns an empty allocation, which only records the device. It stands for an array that the program owns.
    pub(crate) fn none(device: Rc<dyn Device>) -> Self {
        Self { device, kind: Memory::Device, ptr: NonNull::dangling(), bytes: 0 }
    }

    /// Returns the size of the allocation in bytes.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns a packed device block that starts at the first byte of this allocation.
    ///
    /// # Safety
    /// The allocation must outlive every use of the block.
    ///
    /// # Panics
    /// If the block does not fit, or the memory is pinned.
    pub unsafe fn block<T>(&self, rows: usize, cols: usize) -> Block<T> {
        assert!(self.kind != Memory::Pinned && rows * cols * size_of::<T>() <= self.bytes);
        // SAFETY: the block lies within the allocation, which the caller keeps alive.
        unsafe {
            match self.device.is_host() {
                true => self.host_block(rows, cols).for_host_target(),
                false => Block::from_gpu_address(self.ptr(), rows, cols, rows),
            }
        }
    }

    /// Returns a packed host block that starts at the first byte of this allocation.
    ///
    /// # Safety
    /// The allocation must outlive every use of the block.
    ///
    /// # Panics
    /// If the block does not fit, or the memory is on a GPU.
    pub unsafe fn host_block<T>(&self, rows: usize, cols: usize) -> HostBlock<T> {
        assert!((self.kind == Memory::Pinned || self.device.is_host()) && rows * cols * size_of::<T>() <= self.bytes);
        // SAFETY: the block lies within the allocation, which the caller keeps alive.
        unsafe { HostBlock::from_raw(self.ptr(), rows, cols, rows) }
    }

    /// Returns the address of the first byte.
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
            // SAFETY: `new` got this memory from the same device, and its owner has no further use for it.
            unsafe { self.device.free(self.kind, self.ptr, self.bytes) };
        }
    }
}
