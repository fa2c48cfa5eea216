//! Private communicators and their nonblocking messages.

use std::ffi::c_int;
use std::marker::PhantomData;

use super::Pending;
use super::abi::{Handle, UNEQUAL};
use super::call::call;
use super::datum::{Datum, count};
use super::exchange::raw_part;
use super::library::{is_inherited, mpi};
use super::runtime::is_running;
use crate::error::{Result, ensure};
use crate::layout::panels;
use crate::meter::count_message;

/// The maximum number of elements in one MPI call. Longer messages are split, since MPI's counts have 32 bits.
const MAX_CALL_ELEMENTS: usize = 1 << 26;

/// Splits `data` into consecutive parts whose lengths are `counts`.
fn parts<'a, T>(mut data: &'a mut [T], counts: &[usize]) -> impl Iterator<Item = &'a mut [T]> {
    counts.iter().map(move |&count| data.split_off_mut(..count).expect("the counts add up"))
}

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

/// Where a communicator comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// The program created the communicator, and is responsible for freeing it.
    Program,
    /// This library created the communicator, and frees it on drop.
    Library,
    /// The communicator is a single process, and has no MPI object behind it.
    Alone,
}

/// A communicator. Routines send all their messages on communicators that this library created.
pub struct Comm {
    pub(super) raw: Handle,
    rank: usize,
    size: usize,
    origin: Origin,
    thread_bound: PhantomData<*const ()>,
}

impl Comm {
    /// Returns `MPI_COMM_WORLD`, or a communicator of this process alone if MPI is not running. Not collective.
    pub fn world() -> Self {
        if !is_running() {
            return Self::alone();
        }
        // SAFETY: `MPI_COMM_WORLD` is never freed.
        unsafe { Self::borrow(mpi().constants.world) }
    }

    /// Returns a communicator of this process alone, which never calls MPI.
    pub fn alone() -> Self {
        Self { raw: Handle::default(), rank: 0, size: 1, origin: Origin::Alone, thread_bound: PhantomData }
    }

    /// Wraps a program's communicator, given its Fortran handle. Not collective.
    ///
    /// # Safety
    /// MPI has been [attached](super::attach), and the communicator outlives the result.
    pub unsafe fn from_fortran(handle: c_int) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::borrow(mpi().from_fortran.map_or(Handle(handle as u32 as usize), |convert| convert(handle))) }
    }

    /// Wraps a program's communicator, without taking ownership of it.
    ///
    /// # Safety
    /// The communicator outlives the result.
    pub(super) unsafe fn borrow(raw: Handle) -> Self {
        let mut rank = 0;
        let mut size = 0;
        // SAFETY: passed on to the caller.
        unsafe {
            call!(MPI_Comm_rank(raw, &mut rank));
            call!(MPI_Comm_size(raw, &mut size));
        }
        Self { raw, rank: rank as usize, size: size as usize, origin: Origin::Program, thread_bound: PhantomData }
    }

    /// Takes ownership of the sub-communicator whose handle `make` writes. If this process must not call MPI, `make` is
    /// not called, and the result is [`Comm::alone`].
    fn adopt(&self, make: impl FnOnce(&mut Handle)) -> Self {
        if self.origin == Origin::Alone || (self.size == 1 && is_inherited()) {
            return Self::alone();
        }
        let mut raw = Handle::default();
        make(&mut raw);
        // SAFETY: `make` leaves a live communicator.
        let mut comm = unsafe {
            call!(MPI_Comm_set_errhandler(raw, mpi().constants.errors_return));
            Self::borrow(raw)
        };
        comm.origin = Origin::Library;
        comm
    }

    /// Returns the communicator of the ranks of `parent` that pass the same `colour`, ordered by `key`. Collective.
    pub fn split(parent: &Self, colour: usize, key: usize) -> Self {
        // SAFETY: `parent` is live.
        parent.adopt(|raw| unsafe { call!(MPI_Comm_split(parent.raw, colour as c_int, key as c_int, raw)) })
    }

    /// Returns the communicator of the ranks on this rank's node, ordered by `key`. Collective.
    pub fn node(&self, key: usize) -> Self {
        // SAFETY: `self` is live.
        self.adopt(|raw| unsafe {
            let kind = mpi().family.shared_memory();
            call!(MPI_Comm_split_type(self.raw, kind, key as c_int, mpi().constants.no_info, raw))
        })
    }

    /// Fails if this process is a forked child and the communicator has other ranks. Only the parent process may
    /// communicate with them.
    pub(super) fn require_own(&self, routine: &str) -> Result<()> {
        ensure!(
            self.size == 1 || !is_inherited(),
            Unavailable,
            "{routine}: this process was forked from a rank, and cannot use that rank's grid; make a new grid, which has this process alone"
        );
        Ok(())
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether both communicators have the same ranks, in any order.
    pub(crate) fn has_ranks_of(&self, other: &Self) -> bool {
        if self.size == 1 || other.size == 1 {
            return self.size == other.size;
        }
        let mut relation = 0;
        // SAFETY: both are live.
        unsafe { call!(MPI_Comm_compare(self.raw, other.raw, &mut relation)) };
        relation != UNEQUAL
    }

    /// Starts to send `data` to `peer`. Messages between two ranks arrive in order.
    pub fn send<'a, T: Datum>(&self, data: &'a [T], peer: usize) -> Pending<'a> {
        // SAFETY: the returned value borrows `data` until the message completes.
        unsafe { self.send_raw(data, peer) }
    }

    /// Starts to receive `data` from `peer`. An empty slice needs no message.
    pub fn receive<'a, T: Datum>(&self, data: &'a mut [T], peer: usize) -> Pending<'a> {
        // SAFETY: the returned value borrows `data` until the message completes.
        unsafe { self.receive_raw(data, peer) }
    }

    /// [`Comm::send`] from any memory that MPI can read.
    ///
    /// # Safety
    /// `data` must stay allocated and unchanged until the message completes.
    pub unsafe fn send_raw<'a, T: Datum>(&self, data: *const [T], peer: usize) -> Pending<'a> {
        count_message::<T>(data.len(), 0);
        // SAFETY: passed on to the caller.
        unsafe { self.start_send(data, peer) }
    }

    /// Starts a send as [`Comm::send_raw`] does, but does not add it to the message counters.
    ///
    /// # Safety
    /// As for [`Comm::send_raw`].
    pub(super) unsafe fn start_send<'a, T: Datum>(&self, data: *const [T], peer: usize) -> Pending<'a> {
        Pending::each(panels(0..data.len(), MAX_CALL_ELEMENTS), |range, request| {
            let part = raw_part(data.cast_mut(), range);
            // SAFETY: passed on to the caller.
            unsafe {
                call!(MPI_Isend(
                    part.cast(),
                    count::<T>(part.len()),
                    T::datatype(),
                    peer as c_int,
                    0,
                    self.raw,
                    request
                ))
            }
        })
    }

    /// [`Comm::receive`] into any memory that MPI can write.
    ///
    /// # Safety
    /// `data` must stay allocated, and nothing else may use it, until the message completes.
    pub unsafe fn receive_raw<'a, T: Datum>(&self, data: *mut [T], peer: usize) -> Pending<'a> {
        count_message::<T>(0, data.len());
        // SAFETY: passed on to the caller.
        unsafe { self.start_receive(data, peer) }
    }

    /// Starts a receive as [`Comm::receive_raw`] does, but does not add it to the message counters.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn start_receive<'a, T: Datum>(&self, data: *mut [T], peer: usize) -> Pending<'a> {
        Pending::each(panels(0..data.len(), MAX_CALL_ELEMENTS), |range, request| {
            let part = raw_part(data, range);
            // SAFETY: passed on to the caller.
            unsafe {
                call!(MPI_Irecv(
                    part.cast(),
                    count::<T>(part.len()),
                    T::datatype(),
                    peer as c_int,
                    0,
                    self.raw,
                    request
                ))
            }
        })
    }

    /// Starts to broadcast `data` from `root` to every rank. Collective.
    pub fn broadcast<'a, T: Datum>(&self, data: &'a mut [T], root: usize) -> Pending<'a> {
        let (sent, received) = if self.rank == root { (data.len(), 0) } else { (0, data.len()) };
        self.count_collective::<T>(sent, received);
        // SAFETY: the returned value borrows `data` until the message completes.
        Pending::each(self.collective_chunks(data), |part, request| unsafe {
            call!(MPI_Ibcast(
                part.as_mut_ptr().cast(),
                count::<T>(part.len()),
                T::datatype(),
                root as c_int,
                self.raw,
                request
            ))
        })
    }

    /// Starts an in-place all-reduce of `data`. Collective.
    pub fn all_reduce<'a, T: Datum>(&self, data: &'a mut [T], reduction: Reduction) -> Pending<'a> {
        self.count_collective::<T>(data.len(), data.len());
        // SAFETY: the returned value borrows `data` until the message completes.
        Pending::each(self.collective_chunks(data), |part, request| unsafe {
            let op = match reduction {
                Reduction::Sum => mpi().constants.sum,
                Reduction::Max => mpi().constants.max,
                Reduction::Min => mpi().constants.min,
            };
            call!(MPI_Iallreduce(
                mpi().family.in_place(),
                part.as_mut_ptr().cast(),
                count::<T>(part.len()),
                T::datatype(),
                op,
                self.raw,
                request
            ))
        })
    }

    /// Does what [`Comm::gather`] does, but with `MPI_Iallgatherv`. It serves for the short records that ranks exchange
    /// to plan their work. Collective.
    fn all_gather<T: Datum>(&self, data: &mut [T], counts: &[usize]) {
        assert!(
            counts.len() == self.size && counts.iter().sum::<usize>() == data.len() && data.len() <= MAX_CALL_ELEMENTS
        );
        self.count_collective::<T>(counts[self.rank], data.len() - counts[self.rank]);
        let counts = Vec::from_iter(counts.iter().map(|&len| count::<T>(len)));
        let starts = Vec::from_iter(counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
        let [counts, starts] = [counts.as_ptr(), starts.as_ptr()];
        // SAFETY: the data and the two tables outlive the wait.
        let pending = Pending::each(self.collective_chunks(data), |data, request| unsafe {
            let kind = T::datatype();
            call!(MPI_Iallgatherv(
                mpi().family.in_place(),
                0,
                kind,
                data.as_mut_ptr().cast(),
                counts,
                starts,
                kind,
                self.raw,
                request
            ))
        });
        pending.wait();
    }

    /// All-gathers `mine`, which has the same length on every rank. Returns the parts in rank order. Collective.
    pub fn collect<T: Datum>(&self, mine: &[T]) -> Vec<T> {
        let mut all = mine.repeat(self.size);
        self.all_gather(&mut all, &vec![mine.len(); self.size]);
        all
    }

    /// All-gathers `mine`, whose length may differ between ranks. Returns one vector for each rank. Collective.
    pub fn collect_each<T: Datum + Default>(&self, mine: &[T]) -> Vec<Vec<T>> {
        let counts = self.collect(&[mine.len()]);
        let mut all = vec![T::default(); counts.iter().sum()];
        all[counts[..self.rank()].iter().sum()..][..mine.len()].copy_from_slice(mine);
        self.all_gather(&mut all, &counts);
        parts(&mut all, &counts).map(|part| part.to_vec()).collect()
    }

    /// Broadcasts `data` from `root`, and resizes the other ranks' vectors to fit. Collective.
    pub fn broadcast_vec<T: Datum + Default>(&self, data: &mut Vec<T>, root: usize) {
        let mut len = [data.len() as u64];
        self.broadcast(&mut len, root).wait();
        data.resize(len[0] as usize, T::default());
        self.broadcast(data, root).wait();
    }

    pub(super) fn count_collective<T>(&self, sent: usize, received: usize) {
        if self.size > 1 {
            count_message::<T>(sent, received);
        }
    }

    /// Splits `data` into pieces that each fit one collective MPI call. A communicator of one rank gets no pieces.
    fn collective_chunks<'a, T>(&self, data: &'a mut [T]) -> impl Iterator<Item = &'a mut [T]> + use<'a, T> {
        data.chunks_mut(MAX_CALL_ELEMENTS).take(if self.size > 1 { usize::MAX } else { 0 })
    }
}

impl Drop for Comm {
    /// Neither Open MPI nor MPICH sends a message to free a communicator, so ranks need not drop it at the same time.
    fn drop(&mut self) {
        if self.origin == Origin::Library && is_running() {
            // SAFETY: the handle is live, and is not used again.
            unsafe { (mpi().functions.MPI_Comm_free)(&mut self.raw) };
        }
    }
}
