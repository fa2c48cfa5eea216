//! Gives algorithms access to elements on the host, for the work that they do there whatever the target is.
//!
//! Elements are lent for the length of a closure, and to only one closure at a time. The blocks belong to the running
//! routine, as they do in the [queue](super::queue). That is the reason for every `unsafe` block here.

pub(crate) use crate::host::HostMatrix;
pub(crate) use crate::host::chase::{BandForm, BulgeChase, SweepReflectors};
pub(crate) use crate::host::householder::Householder;
pub(crate) use crate::host::vectors::{Largest, axpy, divide, dot, iamax};

use super::{Context, Staged};
use crate::layout::{HostBlock, Span};
use crate::scalar::Scalar;

impl Context {
    /// Lends `work` a block of the host's memory. No queued operation may be using it.
    pub(crate) fn borrow<T, R>(&self, block: HostBlock<T>, work: impl FnOnce(HostMatrix<'_, T>) -> R) -> R {
        // SAFETY: see the module's note.
        unsafe { self.host.lend(block, work) }
    }

    /// Brings a block from the target to the host, waits for it, and passes its elements to `look`.
    pub(crate) fn read<T, R>(&self, staged: Staged<T>, look: impl FnOnce(&[T]) -> R) -> R {
        self.download(staged);
        self.device.wait();
        self.borrow(staged.host, |matrix| look(matrix.into_slice()))
    }

    /// Lets `fill` set all elements of a block on the host, and sends them to the target.
    pub(crate) fn write<T>(&self, staged: Staged<T>, fill: impl FnOnce(&mut [T])) {
        self.device.wait();
        self.borrow(staged.host, |matrix| fill(matrix.into_slice()));
        self.upload(staged);
    }

    /// Brings a block to the host, lets `change` edit it, and sends it back to the target.
    pub(crate) fn edit<T, R>(&self, staged: Staged<T>, change: impl FnOnce(HostMatrix<'_, T>) -> R) -> R {
        self.with_host_copy(staged, |block| self.borrow(block, change))
    }

    /// Like [`Context::edit`], but the block is not borrowed, so `work` can use it in operations that it submits to the
    /// [host](Context::on_host).
    pub(crate) fn with_host_copy<T, R>(&self, staged: Staged<T>, work: impl FnOnce(HostBlock<T>) -> R) -> R {
        self.download(staged);
        self.device.wait();
        let result = work(staged.host);
        self.upload(staged);
        result
    }

    /// Runs the bulge chase on the threads of the ranks, which follow each other in node order. Collective.
    pub(crate) fn chase_bulges<T: Scalar>(&self, chase: BulgeChase<'_, T>) {
        let ranks = self.grid.nodes().ranks_by_seat();
        // SAFETY: see the module's note.
        self.interruptibly(|request| unsafe { chase.run(&self.team(), self.comm(Span::All), &ranks, request) });
    }
}
