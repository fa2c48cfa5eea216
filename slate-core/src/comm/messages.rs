//! MPI's own sends, receives and collectives.
//!
//! Every safe function here returns only when its messages have completed, so MPI never holds a buffer beyond its
//! borrow. Code that leaves messages in flight uses the `unsafe` functions, which return a [`Pending`].

use std::ffi::c_int;

use super::call::call;
use super::channel::Comm;
use super::library::mpi;
use super::pending::{Idle, NO_WORK, Pending};
use super::raw_slice::RawSlice;
use crate::layout::panels;
use crate::meter::count_message;
use crate::scalar::Datum;

/// The maximum number of elements in one MPI call. Longer messages are split, since MPI's counts have 32 bits.
const MAX_CALL_ELEMENTS: usize = 1 << 26;

/// How [`Comm::all_reduce`] combines values.
#[derive(Clone, Copy)]
pub enum Reduction {
    /// Adds them.
    Sum,
    /// Takes the maximum.
    Max,
    /// Takes the minimum.
    Min,
}

/// Splits `data` into pieces that each fit one MPI call.
fn pieces_for_calls(data: RawSlice) -> impl Iterator<Item = RawSlice> {
    panels(0..data.len(), MAX_CALL_ELEMENTS).map(move |range| data.part(range))
}

impl Comm {
    /// Sends `data` to `peer`. Messages between two ranks arrive in order. An empty slice needs no message.
    pub fn send<T: Datum>(&self, data: &[T], peer: usize) {
        self.send_and_receive([(peer, data)], []);
    }

    /// Receives `data` from `peer`.
    pub fn receive<T: Datum>(&self, data: &mut [T], peer: usize) {
        self.send_and_receive([], [(peer, data)]);
    }

    /// Sends some slices and receives others, all at once. Each slice comes with its peer.
    pub fn send_and_receive<'a, T: Datum + 'a>(
        &self,
        sends: impl IntoIterator<Item = (usize, &'a [T])>,
        receives: impl IntoIterator<Item = (usize, &'a mut [T])>,
    ) {
        // SAFETY: the slices are borrowed until the wait has returned.
        let receives = receives.into_iter().map(|(peer, data)| unsafe { self.receive_raw(RawSlice::new(data), peer) });
        // SAFETY: the slices are borrowed until the wait has returned.
        let sends = sends.into_iter().map(|(peer, data)| unsafe { self.send_raw(RawSlice::for_sending(data), peer) });
        Pending::from_iter(receives.chain(sends)).wait();
    }

    /// Starts to send from any memory that MPI can read.
    ///
    /// # Safety
    /// `data` must stay allocated and unchanged until the message completes.
    pub unsafe fn send_raw(&self, data: RawSlice, peer: usize) -> Pending {
        count_message(data.bytes(), 0);
        // SAFETY: the caller keeps the buffer.
        unsafe { self.start_send(data, peer) }
    }

    /// Starts a send as [`Comm::send_raw`] does, but does not add it to the message counters.
    ///
    /// # Safety
    /// `data` must stay allocated and unchanged until the message completes.
    pub(super) unsafe fn start_send(&self, data: RawSlice, peer: usize) -> Pending {
        Pending::each(pieces_for_calls(data), |piece, request| {
            let (buffer, count, datatype) = piece.for_mpi();
            // SAFETY: the caller keeps the buffer.
            unsafe { call!(MPI_Isend(buffer, count, datatype, peer as c_int, 0, self.raw, request)) }
        })
    }

    /// Starts to receive into any memory that MPI can write.
    ///
    /// # Safety
    /// `data` must stay allocated, and nothing else may use it, until the message completes.
    pub unsafe fn receive_raw(&self, data: RawSlice, peer: usize) -> Pending {
        count_message(0, data.bytes());
        // SAFETY: the caller keeps the buffer.
        unsafe { self.start_receive(data, peer) }
    }

    /// Starts a receive as [`Comm::receive_raw`] does, but does not add it to the message counters.
    ///
    /// # Safety
    /// `data` must stay allocated, and nothing else may use it, until the message completes.
    pub(super) unsafe fn start_receive(&self, data: RawSlice, peer: usize) -> Pending {
        Pending::each(pieces_for_calls(data), |piece, request| {
            let (buffer, count, datatype) = piece.for_mpi();
            // SAFETY: the caller keeps the buffer.
            unsafe { call!(MPI_Irecv(buffer, count, datatype, peer as c_int, 0, self.raw, request)) }
        })
    }

    /// Broadcasts `data` from `root` to every rank. Collective.
    pub fn broadcast<T: Datum>(&self, data: &mut [T], root: usize) {
        self.broadcast_working(data, root, NO_WORK);
    }

    /// Like [`Comm::broadcast`], and calls `idle` while it waits. Collective.
    pub(crate) fn broadcast_working<T: Datum>(&self, data: &mut [T], root: usize, idle: Idle<'_>) {
        // SAFETY: `data` is borrowed until the wait has returned.
        unsafe { self.start_broadcast(RawSlice::new(data), root) }.wait_working(idle);
    }

    /// # Safety
    /// `data` must stay allocated, and nothing else may use it, until the messages complete.
    unsafe fn start_broadcast(&self, data: RawSlice, root: usize) -> Pending {
        let (sent, received) = if self.rank() == root { (data.bytes(), 0) } else { (0, data.bytes()) };
        self.count_collective(sent, received);
        Pending::each(self.collective_pieces(data), |piece, request| {
            let (buffer, count, datatype) = piece.for_mpi();
            // SAFETY: the caller keeps the buffer.
            unsafe { call!(MPI_Ibcast(buffer, count, datatype, root as c_int, self.raw, request)) }
        })
    }

    /// Broadcasts `data` from `root`, and resizes the other ranks' vectors to fit. Collective.
    pub fn broadcast_vec<T: Datum + Default>(&self, data: &mut Vec<T>, root: usize) {
        let mut len = [data.len() as u64];
        self.broadcast(&mut len, root);
        data.resize(len[0] as usize, T::default());
        self.broadcast(data, root);
    }

    /// All-reduces `data` in place. Collective.
    pub fn all_reduce<T: Datum>(&self, data: &mut [T], reduction: Reduction) {
        // SAFETY: `data` is borrowed until the wait has returned.
        unsafe { self.start_all_reduce(RawSlice::new(data), reduction) }.wait();
    }

    /// # Safety
    /// `data` must stay allocated, and nothing else may use it, until the messages complete.
    pub(super) unsafe fn start_all_reduce(&self, data: RawSlice, reduction: Reduction) -> Pending {
        self.count_collective(data.bytes(), data.bytes());
        Pending::each(self.collective_pieces(data), |piece, request| {
            let (buffer, count, datatype) = piece.for_mpi();
            let op = match reduction {
                Reduction::Sum => mpi().constants.sum,
                Reduction::Max => mpi().constants.max,
                Reduction::Min => mpi().constants.min,
            };
            // SAFETY: the caller keeps the buffer.
            unsafe { call!(MPI_Iallreduce(mpi().family.in_place(), buffer, count, datatype, op, self.raw, request)) }
        })
    }

    /// All-gathers `mine`, which has the same length on every rank. Returns the parts in rank order. Collective.
    pub fn collect<T: Datum>(&self, mine: &[T]) -> Vec<T> {
        let mut all = mine.repeat(self.size());
        // SAFETY: the vector is used by nothing else.
        unsafe { self.all_gather_by_mpi(RawSlice::new(&raw mut *all), &vec![mine.len(); self.size()]) };
        all
    }

    /// All-gathers `mine`, whose length may differ between ranks. Returns one vector for each rank. Collective.
    pub fn collect_each<T: Datum + Default>(&self, mine: &[T]) -> Vec<Vec<T>> {
        let counts = self.collect(&[mine.len()]);
        let mut all = vec![T::default(); counts.iter().sum()];
        all[counts[..self.rank()].iter().sum()..][..mine.len()].copy_from_slice(mine);
        // SAFETY: the vector is used by nothing else.
        unsafe { self.all_gather_by_mpi(RawSlice::new(&raw mut *all), &counts) };
        let mut rest = &all[..];
        counts.iter().map(|&count| rest.split_off(..count).expect("the counts add up").to_vec()).collect()
    }

    /// Does what [`Comm::all_gather`] does, but with `MPI_Iallgatherv`. It serves for the short records that ranks
    /// exchange to plan their work. Collective.
    ///
    /// # Safety
    /// `data` must be allocated, and nothing else may use it during the call.
    unsafe fn all_gather_by_mpi(&self, data: RawSlice, counts: &[usize]) {
        assert!(counts.len() == self.size() && counts.iter().sum::<usize>() == data.len());
        assert!(data.len() <= MAX_CALL_ELEMENTS);
        let own = data.part(0..counts[self.rank()]).bytes();
        self.count_collective(own, data.bytes() - own);
        let counts = Vec::from_iter(counts.iter().map(|&len| data.part(0..len).count()));
        let starts = Vec::from_iter(counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
        let [counts, starts] = [counts.as_ptr(), starts.as_ptr()];
        let pending = Pending::each(self.collective_pieces(data), |piece, request| {
            let (buffer, _, kind) = piece.for_mpi();
            let in_place = mpi().family.in_place();
            // SAFETY: the data and the two tables outlive the wait.
            unsafe { call!(MPI_Iallgatherv(in_place, 0, kind, buffer, counts, starts, kind, self.raw, request)) }
        });
        pending.wait();
    }

    /// Counts a collective by the bytes that this rank gives to it and gets from it.
    pub(super) fn count_collective(&self, sent: usize, received: usize) {
        if self.size() > 1 && !self.is_level {
            count_message(sent, received);
        }
    }

    /// Splits `data` into pieces that each fit one collective MPI call. A communicator of one rank gets no pieces.
    fn collective_pieces(&self, data: RawSlice) -> impl Iterator<Item = RawSlice> + use<> {
        pieces_for_calls(data).take(if self.size() > 1 { usize::MAX } else { 0 })
    }
}
