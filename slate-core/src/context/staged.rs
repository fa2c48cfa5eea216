//! Buffers that exist on both the target and the host.

use crate::layout::{Block, HostBlock};

/// A packed block on the target, and a block of the same shape on the host. Uploads and downloads copy between them.
/// If the target is the host, both are usually the same memory, and then nothing is copied.
pub(crate) struct Staged<T> {
    pub device: Block<T>,
    pub host: HostBlock<T>,
}

impl<T> Clone for Staged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Staged<T> {}

impl<T> Staged<T> {
    /// Whether there is anything to copy between the two blocks.
    pub fn has_two_sides(&self) -> bool {
        !self.host.is_empty() && self.host.ptr() != self.device.ptr()
    }

    /// Applies [`Block::carve`] to both blocks.
    pub fn carve(self, offset: usize, rows: usize, cols: usize) -> Self {
        Self { device: self.device.carve(offset, rows, cols), host: self.host.carve(offset, rows, cols) }
    }

    /// Applies [`Block::cast`] to both blocks.
    pub fn cast<U>(self) -> Staged<U> {
        Staged { device: self.device.cast(), host: self.host.cast() }
    }
}
