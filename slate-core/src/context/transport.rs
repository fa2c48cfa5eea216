//! The one way that blocks move between ranks: sends and receives, gathers, and sums. Callers never ask which path they take.
//!
//! Every block here is the routine's own, and the device has been waited for before MPI gets it. That is the reason for every
//! `unsafe` block here.

use std::ops::Range;

use super::{Context, Staged};
use crate::comm::{Comm, Parcel, Pending};
use crate::layout::{Block, Span, intersect, panels};
use crate::meter::count_from_device;
use crate::scalar::Scalar;

/// How the blocks of a GPU get to MPI. Those of the host are there already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Path {
    /// Through pinned memory of the host.
    #[default]
    Staged,
    /// MPI is given the addresses of buffers on the GPU.
    Direct,
}

/// A packed block, and the rank that it is for or from.
#[derive(Clone, Copy)]
pub(crate) struct Message<T> {
    pub peer: usize,
    pub data: Staged<T>,
}

/// Where a round of messages is packed, and where it arrives. MPI uses their `host` sides, which on the direct path are the
/// device's. So the device's side is ready for MPI after a download, and the reverse after an upload, on any path.
#[derive(Clone, Copy)]
pub(crate) struct Mailboxes<T> {
    pub outbox: Staged<T>,
    pub inbox: Staged<T>,
}

impl Context {
    /// The running routine's. Consecutive rounds have different ones.
    pub(crate) fn mailboxes<T>(&self, round: usize) -> Mailboxes<T> {
        let Mailboxes { outbox, inbox } = self.mailboxes.get().expect("only a routine's body communicates")[round % 2];
        Mailboxes { outbox: outbox.cast(), inbox: inbox.cast() }
    }

    /// Waits for messages, and meanwhile works on the bulk of the current overlap.
    pub(crate) fn complete(&self, messages: Pending<'_>) {
        messages.wait_working(|| self.team().help());
    }

    /// Sends and receives parts of mailboxes, for which the device has been waited for, and runs `meanwhile`.
    pub(crate) fn exchange<T: Scalar>(
        &self,
        span: Span,
        sends: impl IntoIterator<Item = Message<T>>,
        receives: impl IntoIterator<Item = Message<T>>,
        meanwhile: impl FnOnce(),
    ) {
        let parcel = |Message { peer, data }: Message<T>| Parcel { peer, data: data.host.as_raw_slice() };
        let sends = Vec::from_iter(sends.into_iter().map(parcel));
        let receives = Vec::from_iter(receives.into_iter().map(parcel));
        // SAFETY: see the module's note.
        self.counted(|| unsafe {
            self.comm(span).exchange(&sends, &receives, meanwhile, |messages| self.complete(messages))
        });
    }

    /// The same for slices of the host, each with its peer.
    pub(crate) fn exchange_slices<T: Scalar>(
        &self,
        span: Span,
        sends: Vec<(usize, &mut [T])>,
        receives: Vec<(usize, &mut [T])>,
    ) {
        if self.place().count(span) == 1 {
            return;
        }
        let [sends, receives] = [sends, receives]
            .map(|slices| Vec::from_iter(slices.into_iter().map(|(peer, data)| Parcel { peer, data })));
        // SAFETY: they are borrowed until all messages have completed.
        unsafe { self.comm(span).exchange(&sends, &receives, || (), |messages| self.complete(messages)) };
    }

    /// Completes such an `inbox`, which is one part for each rank along `span`, and in which each has its own.
    pub(crate) fn all_gather<T: Scalar>(&self, span: Span, inbox: Staged<T>, counts: &[usize]) {
        let comm = self.comm(span);
        // SAFETY: see the module's note.
        self.counted(|| unsafe {
            comm.gather_raw(inbox.host.as_raw_slice(), counts, |messages| self.complete(messages))
        });
    }

    /// Sends one block of the device, and receives another. Either may be empty.
    pub(crate) fn send_receive<T: Scalar>(&self, span: Span, send: Message<T>, receive: Message<T>) {
        if self.path == Path::Direct {
            return self.pass_through_mailboxes(span, send, receive);
        }
        self.download(send.data);
        self.device.wait();
        self.exchange(span, [send], [receive], || ());
        self.upload(receive.data);
    }

    /// Replaces a block of the device by its sum over the ranks along `span`. All get the very same.
    pub(crate) fn sum_over<T: Scalar>(&self, span: Span, block: Staged<T>) {
        if self.place().count(span) == 1 {
            return;
        }
        let comm = self.comm(span);
        match self.path {
            Path::Staged => self.edit(block.cast::<T::Real>(), |terms| {
                self.counted(|| comm.sum(terms.into_slice(), |messages| self.complete(messages)));
            }),
            Path::Direct => self.sum_directly(comm, block.device),
        }
    }

    /// The least `index` that any rank has. Collective.
    pub(crate) fn first_of_all(&self, index: Option<usize>) -> Option<usize> {
        let mut least = [index.unwrap_or(usize::MAX)];
        self.comm(Span::All).least(&mut least, <[usize]>::cmp, |messages| self.complete(messages));
        Some(least[0]).filter(|&index| index < usize::MAX)
    }

    /// The device adds, in the mailboxes. Only those have addresses that MPI may be given.
    fn sum_directly<T: Scalar>(&self, comm: &Comm, block: Block<T>) {
        let Mailboxes { outbox, inbox } = self.mailboxes::<T>(0);
        for range in panels(0..block.len(), inbox.device.len() - comm.size()) {
            let piece = block.carve(range.start, range.len(), 1);
            let [sums, room] = [outbox.device.carve(0, range.len(), 1), inbox.device];
            let add = |starts: &[usize], stretch: Range<usize>| {
                let terms = starts.iter().map(|&start| room.carve(start, stretch.len(), 1));
                terms.for_each(|terms| self.accumulate(terms, sums.row_range(stretch.clone())));
                self.device.wait();
            };
            self.assign(piece, sums);
            self.device.wait();
            // SAFETY: see the module's note.
            self.counted(|| unsafe {
                comm.sum_raw(sums.as_raw_slice(), room.as_raw_slice(), add, |messages| self.complete(messages))
            });
            self.assign(sums, piece);
        }
    }

    fn pass_through_mailboxes<T: Scalar>(&self, span: Span, send: Message<T>, receive: Message<T>) {
        let Mailboxes { outbox, inbox } = self.mailboxes::<T>(0);
        for range in panels(0..send.data.device.len().max(receive.data.device.len()), outbox.device.len()) {
            let [from, to] = [send, receive].map(|message| {
                let piece = intersect(&(0..message.data.device.len()), &range);
                message.data.device.carve(piece.start, piece.len(), 1)
            });
            let outgoing = Message { data: outbox.carve(0, from.len(), 1), ..send };
            let incoming = Message { data: inbox.carve(0, to.len(), 1), ..receive };
            self.assign(from, outgoing.data.device);
            self.device.wait();
            self.exchange(span, [outgoing], [incoming], || ());
            self.assign(incoming.data.device, to);
        }
    }

    /// Runs `send`, and counts the path that a GPU's bytes take.
    fn counted(&self, send: impl FnOnce()) {
        match self.path {
            _ if self.device.is_host() => send(),
            Path::Staged => count_from_device(|totals| &mut totals.staged, send),
            Path::Direct => count_from_device(|totals| &mut totals.direct, send),
        }
    }
}
