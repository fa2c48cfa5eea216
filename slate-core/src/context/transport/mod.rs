//! Moves blocks between ranks, by sends and receives, all-gathers and all-reduces. Only this module knows whether a
//! GPU's data takes the staged or the direct [path](Path).
//!
//! Messages are ordered with the target's operations by [events](Event). A receive is posted once the target has
//! emptied its buffer, and a send starts once the target has filled its buffer. The target meanwhile goes on with
//! whatever was queued after those events.
//!
//! Every block here belongs to the running routine, and MPI gets it only after the target has passed such an event, or
//! has been waited for. That is the reason for every `unsafe` block in this module.

mod direct;
mod staging;

use std::cell::Cell;
use std::ops::Range;

use super::mailbox::{Mailbox, Mailboxes, Path};
use super::{Context, Staged};
use crate::comm::{Comm, Hooks, PeerBuffer, RawSlice};
use crate::device::Event;
use crate::layout::Span;
use crate::meter::count_from_device;
use crate::scalar::Scalar;
use crate::trace::Activity;

/// A way for the target's data to reach other ranks.
trait Transport<T> {
    /// Does each of the `passes`, in order.
    fn pass(&self, ctx: &Context, span: Span, passes: &[Pass<T>]);

    /// Replaces a block by its sum over the ranks of `comm`. All get identical bits.
    fn sum(&self, ctx: &Context, comm: &Comm, block: Staged<T>);

    /// Sums the first `len` elements of an outbox over the ranks of `comm`, where MPI will read them. The inbox may be
    /// overwritten. The target has finished with both.
    fn sum_outbox(&self, ctx: &Context, comm: &Comm, mailboxes: Mailboxes<T>, len: usize);
}

/// A packed block, and the rank that it goes to or comes from.
#[derive(Clone, Copy)]
pub(crate) struct Message<T> {
    pub peer: usize,
    pub data: Staged<T>,
}

/// A message that is sent, and one that is received at the same time. Either may be empty.
#[derive(Clone, Copy)]
pub(crate) struct Pass<T> {
    pub send: Message<T>,
    pub receive: Message<T>,
}

/// The memory that MPI sends from and receives into, and the events after which MPI may use it.
#[derive(Clone, Copy)]
pub(crate) struct MpiBuffers {
    outbox: RawSlice,
    inbox: RawSlice,
    /// The target has read the inbox's previous contents.
    emptied: Event,
    /// The target has written what this rank sends.
    packed: Event,
}

/// The rounds of messages, which take the two sets of mailboxes in turn.
#[derive(Default)]
pub(super) struct Rounds {
    started: Cell<usize>,
    /// For each set, the event at which the target has read the inbox.
    emptied: [Cell<Event>; 2],
}

impl Rounds {
    /// Starts afresh for a routine's new mailboxes. An earlier routine's events may be those of another thread's queue.
    pub fn forget_events(&self) {
        self.emptied.iter().for_each(|event| _ = event.take());
    }
}

impl Context {
    fn transport<T: Scalar>(&self) -> &'static dyn Transport<T> {
        match self.path {
            Path::Staged => &staging::Staging,
            Path::Direct => &direct::Direct,
        }
    }

    /// Returns the number of a new round of messages. At most one earlier round may still have to be unpacked.
    pub(crate) fn next_round(&self) -> usize {
        self.rounds.started.replace(self.rounds.started.get() + 1)
    }

    /// The running routine's mailboxes for a round of messages.
    pub(crate) fn mailboxes<T>(&self, round: usize) -> Mailboxes<T> {
        let Mailboxes { outbox, inbox } = self.mailboxes.get().expect("only a routine's body communicates")[round % 2];
        Mailboxes { outbox: outbox.cast(), inbox: inbox.cast() }
    }

    /// Queues whatever copy makes the contents of a mailbox available to MPI.
    pub(crate) fn expose_to_mpi<T>(&self, mailbox: Mailbox<T>) {
        mailbox.sides().inspect(|&sides| self.download(sides));
    }

    /// Declares that all of a round's packing has been queued, and returns its buffers.
    pub(crate) fn mark_packed<T: Scalar>(&self, round: usize) -> MpiBuffers {
        let Mailboxes { outbox, inbox } = self.mailboxes::<T>(round);
        let emptied = self.rounds.emptied[round % 2].get();
        MpiBuffers { outbox: outbox.for_mpi(), inbox: inbox.for_mpi(), emptied, packed: self.device.mark() }
    }

    /// Queues whatever copy makes the data that MPI has written to a mailbox available to the target.
    pub(crate) fn take_from_mpi<T>(&self, mailbox: Mailbox<T>) {
        mailbox.sides().inspect(|&sides| self.upload(sides));
    }

    /// Declares that all of a round's unpacking has been queued.
    pub(crate) fn mark_unpacked(&self, round: usize) {
        self.rounds.emptied[round % 2].set(self.device.mark());
    }

    /// Waits until the target has reached an `event`, and calls `poll` in the meantime.
    fn wait_for(&self, event: Event, poll: &mut dyn FnMut()) {
        if self.device.has_reached(event) {
            return;
        }
        let _activity = Activity::begin("GPU wait");
        while !self.device.has_reached(event) {
            poll();
            std::thread::yield_now();
        }
    }

    /// Runs one chunk of the current overlap's bulk work, if one is ready, and returns whether it did. The calling
    /// thread does this while it waits for messages.
    pub(crate) fn help_with_bulk(&self) -> bool {
        self.team().help()
    }

    /// Sends ranges of the outbox and receives ranges of the inbox, each with its peer along `span`. `meanwhile` runs
    /// while the messages travel.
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
        let hooks = Hooks {
            wait_for_data: &|poll| self.wait_for(buffers.packed, poll),
            meanwhile,
            idle: &|| self.help_with_bulk(),
        };
        self.wait_for(buffers.emptied, &mut || ());
        // SAFETY: see the module's note.
        self.count_path(&|| unsafe { self.comm(span).exchange(&sends, &receives, hooks) });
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
        unsafe { self.comm(span).exchange(&sends, &receives, Hooks::idling(&|| self.help_with_bulk())) };
    }

    /// An all-gather in place. The inbox starts with one part for each rank along `span`, `counts[rank]` elements long,
    /// and each rank has filled its own.
    pub(crate) fn all_gather(&self, span: Span, buffers: MpiBuffers, counts: &[usize]) {
        let parts = buffers.inbox.part(0..counts.iter().sum());
        // The inbox was emptied earlier in the queue.
        self.wait_for(buffers.packed, &mut || ());
        // SAFETY: see the module's note.
        self.count_path(&|| unsafe { self.comm(span).all_gather_raw(parts, counts, &|| self.help_with_bulk()) });
    }

    /// Sends blocks of the target along `span`, and receives others.
    pub(crate) fn send_receive<T: Scalar>(&self, span: Span, passes: &[Pass<T>]) {
        self.transport().pass(self, span, passes);
    }

    /// An all-reduce: replaces a block of the target by its sum over the ranks along `span`. All get identical bits.
    pub(crate) fn sum_over<T: Scalar>(&self, span: Span, block: Staged<T>) {
        if self.place().count(span) > 1 {
            self.transport().sum(self, self.comm(span), block);
        }
    }

    /// Sums the first `len` elements of a packed round's outbox over the ranks along `span` that are on this node.
    pub(crate) fn sum_within_node<T: Scalar>(&self, span: Span, round: usize, buffers: MpiBuffers, len: usize) {
        if let Some(comm) = self.comm(span).within_node().filter(|comm| comm.size() > 1 && len > 0) {
            self.wait_for(buffers.packed, &mut || ());
            self.transport().sum_outbox(self, comm, self.mailboxes::<T>(round), len);
        }
    }

    /// The least `index` that any rank has. Collective.
    pub(crate) fn first_of_all(&self, index: Option<usize>) -> Option<usize> {
        let mut least = [index.unwrap_or(usize::MAX)];
        self.comm(Span::All).least(&mut least, <[usize]>::cmp, &|| self.help_with_bulk());
        Some(least[0]).filter(|&index| index < usize::MAX)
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
