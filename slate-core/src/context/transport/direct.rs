//! The direct path, on which MPI is given a GPU's memory, and the GPU adds up sums. All data passes through the
//! mailboxes, because MPI may be given no other GPU memory.

use std::ops::Range;

use super::{Message, Pass, Transport};
use crate::comm::Comm;
use crate::context::{Context, Mailboxes, Staged};
use crate::layout::{Span, intersect, panels};
use crate::scalar::Scalar;

pub(super) struct Direct;

impl<T: Scalar> Transport<T> for Direct {
    fn pass(&self, ctx: &Context, span: Span, passes: &[Pass<T>]) {
        let capacity = ctx.mailboxes::<T>(0).outbox.len();
        for &Pass { send, receive } in passes {
            for range in panels(0..send.data.device.len().max(receive.data.device.len()), capacity) {
                let [from, to] = [send, receive].map(|Message { data, .. }| {
                    let piece = intersect(&(0..data.device.len()), &range);
                    data.device.carve(piece.start, piece.len(), 1)
                });
                let round = ctx.next_round();
                let Mailboxes { outbox, inbox } = ctx.mailboxes::<T>(round);
                ctx.assign(from, outbox.part(0, from.len()).device);
                let buffers = ctx.mark_packed::<T>(round);
                ctx.exchange(span, buffers, &[(send.peer, 0..from.len())], &[(receive.peer, 0..to.len())], &|| ());
                ctx.assign(inbox.part(0, to.len()).device, to);
                ctx.mark_unpacked(round);
            }
        }
    }

    fn sum(&self, ctx: &Context, comm: &Comm, block: Staged<T>) {
        let mailboxes = ctx.mailboxes::<T>(ctx.next_round());
        for range in panels(0..block.device.len(), mailboxes.inbox.len() - comm.size()) {
            let piece = block.device.carve(range.start, range.len(), 1);
            let sums = mailboxes.outbox.part(0, range.len()).device;
            ctx.assign(piece, sums);
            ctx.device.wait();
            self.sum_outbox(ctx, comm, mailboxes, range.len());
            ctx.assign(sums, piece);
        }
    }

    /// Each addition is waited for, so the inbox is free again at the end.
    fn sum_outbox(&self, ctx: &Context, comm: &Comm, Mailboxes { outbox, inbox }: Mailboxes<T>, len: usize) {
        for range in panels(0..len, inbox.len() - comm.size()) {
            let sums = outbox.part(range.start, range.len());
            let add = |starts: &[usize], kept: Range<usize>| {
                for &start in starts {
                    ctx.accumulate(inbox.part(start, kept.len()).device, sums.device.row_range(kept.clone()));
                }
                ctx.device.wait();
            };
            // SAFETY: see the note on the parent module.
            ctx.count_path(&|| unsafe {
                comm.sum_raw(sums.for_mpi(), inbox.for_mpi(), &add, &|| ctx.help_with_bulk())
            });
        }
    }
}
