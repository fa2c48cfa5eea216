//! The door to the host, for the work that an algorithm does there whatever the target.
//!
//! Elements are lent for the length of a closure, and only once at a time. The blocks are the routine's own, as for the
//! [queue](super::queue). That is the reason for every `unsafe` block here.

pub(crate) use crate::host::HostMatrix;
pub(crate) use crate::host::chase::{BulgeChase, SweepReflectors, band_column, stored_rows};
pub(crate) use crate::host::householder::Householder;
pub(crate) use crate::host::vectors::{Largest, axpy, divide, dot, iamax};

use super::{Context, Staged};
use crate::layout::{Block, Span};
use crate::scalar::Scalar;

impl Context {
    /// Lends `work` a block of the host's memory that no queued operation uses.
    pub(crate) fn borrow<T, R>(&self, block: Block<T>, work: impl FnOnce(HostMatrix<'_, T>) -> R) -> R {
        // SAFETY: see the module's note.
        unsafe { self.host.lend(block, work) }
    }

    /// Waits for the device, and shows `look` a block's elements.
    pub(crate) fn read<T, R>(&self, staged: Staged<T>, look: impl FnOnce(&[T]) -> R) -> R {
        self.download(staged);
        self.device.wait();
        self.borrow(staged.host, |matrix| look(matrix.into_slice()))
    }

    /// Lets `fill` set all of a block's elements, and sends them to the device.
    pub(crate) fn write<T>(&self, staged: Staged<T>, fill: impl FnOnce(&mut [T])) {
        self.device.wait();
        self.borrow(staged.host, |matrix| fill(matrix.into_slice()));
        self.upload(staged);
    }

    /// Brings a block to the host, lets `change` have it, and sends it back.
    pub(crate) fn edit<T, R>(&self, staged: Staged<T>, change: impl FnOnce(HostMatrix<'_, T>) -> R) -> R {
        self.with_host_copy(staged, |block| self.borrow(block, change))
    }

    /// The same for `work` that queues operations on the [host](Context::on_host).
    pub(crate) fn with_host_copy<T, R>(&self, staged: Staged<T>, work: impl FnOnce(Block<T>) -> R) -> R {
        self.download(staged);
        self.device.wait();
        let result = work(staged.host);
        self.upload(staged);
        result
    }

    /// Collective.
    pub(crate) fn chase_bulges<T: Scalar>(&self, chase: BulgeChase<'_, T>) {
        // SAFETY: see the module's note.
        unsafe { chase.run(&self.team(), self.comm(Span::All)) };
    }
}
