//! Moves blocks between ranks, by sends and receives, all-gathers and all-reduces. Only this file knows whether a GPU's
//! data takes the staged or the direct [path](Path).
//!
//! Every block here belongs to the running routine, and the target has been waited for before MPI gets it. That is the
//! reason for every `unsafe` block here.

use std::ops::Range;

use super::mailbox::{Mailbox, Mailboxes, Path};
use super::{Context, Staged};
use crate::comm::{Comm, PeerBuffer, RawSlice};
use crate::layout::{Block, Span, intersect, panels};
use crate::meter::count_from_device;
use crate::scalar::Scalar;

/// A packed block, and the rank that it goes to or comes from.
#[derive(Clone, Copy)]
pub(crate) struct Message<T> {
    pub peer: usize,
    pub data: Staged<T>,
}

/// The memory of a round's mailboxes as MPI sees it, without the element type.
#[derive(Clone, Copy)]
pub(crate) struct MpiBuffers {
    outbox: RawSlice,
    inbox: RawSlice,
}

impl<T: Scalar> From<Mailboxes<T>> for MpiBuffers {
    fn from(Mailboxes { outbox, inbox }: Mailboxes<T>) -> Self {
        Self { outbox: outbox.for_mpi(), inbox: inbox.for_mpi() }
    }
}

impl Context {
    /// The running routine's mailboxes for a round of messages. Consecutive rounds get different ones.
    pub(crate) fn mailboxes<T>(&self, round: usize) -> Mailboxes<T> {
        let Mailboxes { outbox, inbox } = self.mailboxes.get().expect("only a routine's body communicates")[round % 2];
        Mailboxes { outbox: outbox.cast(), inbox: inbox.cast() }
    }

    /// Queues whatever copy makes the contents of a mailbox available to MPI.
    pub(crate) fn expose_to_mpi<T>(&self, mailbox: Mailbox<T>) {
        mailbox.sides().inspect(|&sides| self.download(sides));
    }

    /// Queues whatever copy makes the data that MPI has written to a mailbox available to the target.
    pub(crate) fn take_from_mpi<T>(&self, mailbox: Mailbox<T>) {
        mailbox.sides().inspect(|&sides| self.upload(sides));
    }

    /// Runs one chunk of the current overlap's bulk work, if one is ready, and returns whether it did. The calling
    /// thread does this while it waits for messages.
    pub(crate) fn help_with_bulk(&self) -> bool {
        self.team().help()
    }

    /// Sends ranges of the outbox and receives ranges of the inbox, each with its peer along `span`. `meanwhile` runs
    /// while the messages travel. The target must have been waited for.
    pub(crate) fn exchange(
        &self,
        span: Span,
        buffers: MpiBuffers,
        sends: &[(usize, Range<usize>)],
        receives: &[(usize, Range<usize>)],
        meanwhile: &dyn Fn(),
    ) {
        let parcels = |buffer: RawSlice, ranges: &[(usize, Range<usize>)]| {
            Vec::from_iter(
                ranges.iter().map(|(peer, range)| PeerBuffer { peer: *peer, data: buffer.part(range.clone()) }),
            )
        };
        let sends = parcels(buffers.outbox, sends);
        let receives = parcels(buffers.inbox, receives);
        // SAFETY: see the module's note.
        self.count_path(&|| unsafe {
            self.comm(span).exchange(&sends, &receives, meanwhile, &|| self.help_with_bulk())
        });
    }

    /// Sends and receives slices of the host's memory, each with its peer along `span`.
    pub(crate) fn exchange_slices<T: Scalar>(
        &self,
        span: Span,
        sends: Vec<(usize, &mut [T])>,
        receives: Vec<(usize, &mut [T])>,
    ) {
        if self.place().count(span) == 1 {
            return;
        }
        let [sends, receives] = [sends, receives].map(|slices| {
            Vec::from_iter(slices.into_iter().map(|(peer, data)| PeerBuffer { peer, data: RawSlice::new(data) }))
        });
        // SAFETY: the slices are borrowed until all messages have completed.
        unsafe { self.comm(span).exchange(&sends, &receives, &|| (), &|| self.help_with_bulk()) };
    }

    /// An all-gather in place. The inbox starts with one part for each rank along `span`, `counts[rank]` elements long,
    /// and each rank has filled its own. The target must have been waited for.
    pub(crate) fn all_gather(&self, span: Span, buffers: MpiBuffers, counts: &[usize]) {
        let parts = buffers.inbox.part(0..counts.iter().sum());
        // SAFETY: see the module's note.
        self.count_path(&|| unsafe { self.comm(span).all_gather_raw(parts, counts, &|| self.help_with_bulk()) });
    }

    /// Sends one block of the target, and receives another. Either may be empty.
    pub(crate) fn send_receive<T: Scalar>(&self, span: Span, send: Message<T>, receive: Message<T>) {
        if self.path == Path::Direct {
            return self.pass_through_mailboxes(span, send, receive);
        }
        self.download(send.data);
        self.device.wait();
        let buffers = Mailboxes { outbox: Mailbox::staged(send.data), inbox: Mailbox::staged(receive.data) };
        let [sent, received] = [send, receive].map(|message| (message.peer, 0..message.data.device.len()));
        self.exchange(span, buffers.into(), &[sent], &[received], &|| ());
        self.upload(receive.data);
    }

    /// An all-reduce: replaces a block of the target by its sum over the ranks along `span`. All get identical bits.
    pub(crate) fn sum_over<T: Scalar>(&self, span: Span, block: Staged<T>) {
        if self.place().count(span) == 1 {
            return;
        }
        let comm = self.comm(span);
        match self.path {
            Path::Staged => self.with_host_copy(block.cast::<T::Real>(), |terms| {
                self.count_path(&|| {
                    self.borrow(terms, |terms| comm.sum(terms.into_slice(), &|| self.help_with_bulk()))
                });
            }),
            Path::Direct => self.sum_directly(comm, block.device),
        }
    }

    /// The least `index` that any rank has. Collective.
    pub(crate) fn first_of_all(&self, index: Option<usize>) -> Option<usize> {
        let mut least = [index.unwrap_or(usize::MAX)];
        self.comm(Span::All).least(&mut least, <[usize]>::cmp, &|| self.help_with_bulk());
        Some(least[0]).filter(|&index| index < usize::MAX)
    }

    /// An all-reduce in which the GPU adds. It works in the mailboxes, because MPI may be given no other GPU memory.
    fn sum_directly<T: Scalar>(&self, comm: &Comm, block: Block<T>) {
        let Mailboxes { outbox, inbox } = self.mailboxes::<T>(0);
        for range in panels(0..block.len(), inbox.len() - comm.size()) {
            let piece = block.carve(range.start, range.len(), 1);
            let sums = outbox.part(0, range.len());
            let add = |starts: &[usize], kept: Range<usize>| {
                for &start in starts {
                    self.accumulate(inbox.part(start, kept.len()).device, sums.device.row_range(kept.clone()));
                }
                self.device.wait();
            };
            self.assign(piece, sums.device);
            self.device.wait();
            // SAFETY: see the module's note.
            self.count_path(&|| unsafe {
                comm.sum_raw(sums.for_mpi(), inbox.for_mpi(), &add, &|| self.help_with_bulk())
            });
            self.assign(sums.device, piece);
        }
    }

    fn pass_through_mailboxes<T: Scalar>(&self, span: Span, send: Message<T>, receive: Message<T>) {
        let mailboxes @ Mailboxes { outbox, inbox } = self.mailboxes::<T>(0);
        for range in panels(0..send.data.device.len().max(receive.data.device.len()), outbox.len()) {
            let [from, to] = [send, receive].map(|message| {
                let piece = intersect(&(0..message.data.device.len()), &range);
                message.data.device.carve(piece.start, piece.len(), 1)
            });
            self.assign(from, outbox.part(0, from.len()).device);
            self.device.wait();
            self.exchange(
                span,
                mailboxes.into(),
                &[(send.peer, 0..from.len())],
                &[(receive.peer, 0..to.len())],
                &|| (),
            );
            self.assign(inbox.part(0, to.len()).device, to);
        }
    }

    /// Runs `send`. If the data comes from a GPU, its bytes are counted under the path that they take.
    fn count_path(&self, send: &dyn Fn()) {
        match self.path {
            _ if self.device.is_host() => send(),
            Path::Staged => count_from_device(|totals| &mut totals.staged, send),
            Path::Direct => count_from_device(|totals| &mut totals.direct, send),
        }
    }
}
