//! The staged path, on which MPI sees only the host's memory. It also serves the host as a target, with no copies.

use super::{MpiBuffers, Pass, Transport};
use crate::comm::Comm;
use crate::context::{Context, Mailbox, Mailboxes, Staged};
use crate::layout::{HostBlock, Span};
use crate::scalar::Scalar;

pub(super) struct Staging;

impl<T: Scalar> Transport<T> for Staging {
    /// All downloads are queued first, so each message travels while the later ones are downloaded.
    fn pass(&self, ctx: &Context, span: Span, passes: &[Pass<T>]) {
        let download = |&Pass { send, receive }: &Pass<T>| {
            let [outbox, inbox] = [send, receive].map(|message| Mailbox::staged(message.data).for_mpi());
            ctx.download(send.data);
            let packed = ctx.device.mark();
            MpiBuffers { outbox, inbox, emptied: packed, packed }
        };
        for (buffers, &Pass { send, receive }) in Vec::from_iter(passes.iter().map(download)).into_iter().zip(passes) {
            let [sent, received] = [send, receive].map(|message| (message.peer, 0..message.data.device.len()));
            ctx.exchange(span, buffers, &[sent], &[received], &|| ());
            ctx.upload(receive.data);
        }
    }

    fn sum(&self, ctx: &Context, comm: &Comm, block: Staged<T>) {
        ctx.with_host_copy(block.cast::<T::Real>(), |terms| sum_on_host(ctx, comm, terms));
    }

    fn sum_outbox(&self, ctx: &Context, comm: &Comm, mailboxes: Mailboxes<T>, len: usize) {
        let terms = mailboxes.outbox.part(0, len).on_host().expect("MPI uses the host's memory");
        sum_on_host(ctx, comm, terms.cast::<T::Real>());
    }
}

fn sum_on_host<R: Scalar>(ctx: &Context, comm: &Comm, terms: HostBlock<R>) {
    ctx.count_path(&|| ctx.borrow(terms, |terms| comm.sum(terms.into_slice(), &|| ctx.help_with_bulk())));
}
