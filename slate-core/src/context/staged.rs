//! Blocks that both the device and the host can reach.

use crate::layout::Block;

/// A packed block on the device, and its twin on the host. On the host they are one.
pub(crate) struct Staged<T> {
    pub device: Block<T>,
    pub host: Block<T>,
}

impl<T> Clone for Staged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Staged<T> {}

impl<T> Staged<T> {
    /// Whether there is anything to copy between the sides.
    pub fn has_two_sides(&self) -> bool {
        !self.host.is_empty() && self.host.ptr() != self.device.ptr()
    }

    /// As [`Block::carve`].
    pub fn carve(self, offset: usize, rows: usize, cols: usize) -> Self {
        Self { device: self.device.carve(offset, rows, cols), host: self.host.carve(offset, rows, cols) }
    }

    /// As [`Block::cast`].
    pub fn cast<U>(self) -> Staged<U> {
        Staged { device: self.device.cast(), host: self.host.cast() }
    }
}
