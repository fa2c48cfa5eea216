//! The buffers in which the target packs messages for MPI, and unpacks those that have arrived.

use super::staged::Staged;
use crate::comm::RawSlice;
use crate::layout::{Block, HostBlock};
use crate::scalar::Datum;

/// How data on a GPU reaches MPI. The path does not matter if the target is the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Path {
    /// The data is copied to pinned host memory, and MPI uses that copy.
    #[default]
    Staged,
    /// MPI is given the addresses of buffers on the GPU.
    Direct,
}

/// A packed buffer on the target whose contents MPI sends or receives.
pub(crate) struct Mailbox<T> {
    pub device: Block<T>,
    /// The copy that MPI uses on the staged path. Without one, MPI uses the target's buffer itself.
    host_copy: Option<HostBlock<T>>,
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Mailbox<T> {}

impl<T> Mailbox<T> {
    /// A mailbox that MPI uses in place. The `buffer` is on the host, or in a GPU's memory that MPI accepts.
    pub(super) fn direct(buffer: Block<T>) -> Self {
        Self { device: buffer, host_copy: None }
    }

    /// A mailbox whose contents pass through the host.
    pub(super) fn staged(buffer: Staged<T>) -> Self {
        Self { device: buffer.device, host_copy: Some(buffer.host) }
    }

    /// The two blocks to copy between, if the contents pass through the host.
    pub(super) fn sides(self) -> Option<Staged<T>> {
        self.host_copy.map(|host| Staged { device: self.device, host })
    }

    /// The memory that MPI is given, if that is on the host.
    pub(super) fn on_host(self) -> Option<HostBlock<T>> {
        self.host_copy.or_else(|| self.device.on_host())
    }

    /// The number of elements that fit.
    pub fn len(&self) -> usize {
        self.device.len()
    }

    /// The `len` elements from `offset` on.
    pub fn part(self, offset: usize, len: usize) -> Self {
        let host_copy = self.host_copy.map(|host| host.carve(offset, len, 1));
        Self { device: self.device.carve(offset, len, 1), host_copy }
    }

    pub(super) fn cast<U>(self) -> Mailbox<U> {
        Mailbox { device: self.device.cast(), host_copy: self.host_copy.map(Block::cast) }
    }
}

impl<T: Datum> Mailbox<T> {
    /// The memory that MPI is given.
    pub(super) fn for_mpi(self) -> RawSlice {
        RawSlice::new(self.host_copy.map_or_else(|| self.device.as_raw_slice(), Block::as_raw_slice))
    }
}

/// The two buffers of one round of messages.
#[derive(Clone, Copy)]
pub(crate) struct Mailboxes<T> {
    pub outbox: Mailbox<T>,
    pub inbox: Mailbox<T>,
}
