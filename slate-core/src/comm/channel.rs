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

/// Elements in one MPI call. Longer messages are cut, since MPI counts in 32 bits.
const LONGEST: usize = 1 << 26;

/// Cuts `data` into parts of these lengths.
fn parts<'a, T>(mut data: &'a mut [T], counts: &[usize]) -> impl Iterator<Item = &'a mut [T]> {
    counts.iter().map(move |&count| data.split_off_mut(..count).expect("the counts add up"))
}

/// How [`Comm::all_reduce`] combines values.
#[derive(Clone, Copy)]
pub enum Reduction {
    /// Adds them.
    Sum,
    /// Keeps the greatest.
    Max,
    /// Keeps the least.
    Min,
}

/// Where a communicator comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Program,
    Library,
    /// It is one process, and MPI does not know of it.
    Alone,
}

/// A communicator. All messages of the routines go through those that this library has made.
pub struct Comm {
    pub(super) raw: Handle,
    rank: usize,
    size: usize,
    origin: Origin,
    thread_bound: PhantomData<*const ()>,
}

impl Comm {
    /// All ranks of the job, or this process alone if MPI is not running. It sends no message.
    pub fn world() -> Self {
        if !is_running() {
            return Self::alone();
        }
        // SAFETY: it is never freed.
        unsafe { Self::borrow(mpi().constants.world) }
    }

    /// This process alone, with no MPI.
    pub fn alone() -> Self {
        Self { raw: Handle::default(), rank: 0, size: 1, origin: Origin::Alone, thread_bound: PhantomData }
    }

    /// A program's communicator, by its handle in Fortran. It sends no message.
    ///
    /// # Safety
    /// MPI has been [attached](super::attach), and the communicator outlives the result.
    pub unsafe fn from_fortran(handle: c_int) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::borrow(mpi().from_fortran.map_or(Handle(handle as u32 as usize), |convert| convert(handle))) }
    }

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

    /// Takes over the part of this communicator that `make` writes.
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

    /// The ranks of `parent` that give the same `colour`, ordered by `key`. Collective.
    pub fn split(parent: &Self, colour: usize, key: usize) -> Self {
        // SAFETY: `parent` is live.
        parent.adopt(|raw| unsafe { call!(MPI_Comm_split(parent.raw, colour as c_int, key as c_int, raw)) })
    }

    /// The ranks that share this one's node, ordered by `key`. Collective.
    pub fn node(&self, key: usize) -> Self {
        // SAFETY: `self` is live.
        self.adopt(|raw| unsafe {
            let kind = mpi().family.shared_memory();
            call!(MPI_Comm_split_type(self.raw, kind, key as c_int, mpi().constants.no_info, raw))
        })
    }

    /// Fails if this process is a forked child, and the communicator has other ranks, which only its parent may speak to.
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
    /// It stays allocated and unchanged until the message completes.
    pub unsafe fn send_raw<'a, T: Datum>(&self, data: *const [T], peer: usize) -> Pending<'a> {
        count_message::<T>(data.len(), 0);
        // SAFETY: passed on to the caller.
        unsafe { self.start_send(data, peer) }
    }

    /// The same, not counted.
    ///
    /// # Safety
    /// As for [`Comm::send_raw`].
    pub(super) unsafe fn start_send<'a, T: Datum>(&self, data: *const [T], peer: usize) -> Pending<'a> {
        Pending::each(panels(0..data.len(), LONGEST), |range, request| {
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
    /// It stays allocated, and nothing else uses it, until the message completes.
    pub unsafe fn receive_raw<'a, T: Datum>(&self, data: *mut [T], peer: usize) -> Pending<'a> {
        count_message::<T>(0, data.len());
        // SAFETY: passed on to the caller.
        unsafe { self.start_receive(data, peer) }
    }

    /// The same, not counted.
    ///
    /// # Safety
    /// As for [`Comm::receive_raw`].
    pub(super) unsafe fn start_receive<'a, T: Datum>(&self, data: *mut [T], peer: usize) -> Pending<'a> {
        Pending::each(panels(0..data.len(), LONGEST), |range, request| {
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

    /// Starts to give every rank `root`'s `data`. Collective.
    pub fn broadcast<'a, T: Datum>(&self, data: &'a mut [T], root: usize) -> Pending<'a> {
        let (given, got) = if self.rank == root { (data.len(), 0) } else { (0, data.len()) };
        self.count_collective::<T>(given, got);
        // SAFETY: the returned value borrows `data` until the message completes.
        Pending::each(self.shared(data), |part, request| unsafe {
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

    /// Starts to combine all ranks' `data`, element by element. Collective.
    pub fn all_reduce<'a, T: Datum>(&self, data: &'a mut [T], reduction: Reduction) -> Pending<'a> {
        self.count_collective::<T>(data.len(), data.len());
        // SAFETY: the returned value borrows `data` until the message completes.
        Pending::each(self.shared(data), |part, request| unsafe {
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

    /// [`Comm::gather`] by MPI's own collective, for the short records by which ranks arrange their work. Collective.
    fn all_gather<T: Datum>(&self, data: &mut [T], counts: &[usize]) {
        assert!(counts.len() == self.size && counts.iter().sum::<usize>() == data.len() && data.len() <= LONGEST);
        self.count_collective::<T>(counts[self.rank], data.len() - counts[self.rank]);
        let counts = Vec::from_iter(counts.iter().map(|&len| count::<T>(len)));
        let starts = Vec::from_iter(counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
        let [counts, starts] = [counts.as_ptr(), starts.as_ptr()];
        // SAFETY: the data and the two tables outlive the wait.
        let pending = Pending::each(self.shared(data), |data, request| unsafe {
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

    /// Every rank's `mine`, in the order of the ranks. Collective.
    pub fn collect<T: Datum>(&self, mine: &[T]) -> Vec<T> {
        let mut all = mine.repeat(self.size);
        self.all_gather(&mut all, &vec![mine.len(); self.size]);
        all
    }

    /// The same where their lengths differ. Collective.
    pub fn collect_each<T: Datum + Default>(&self, mine: &[T]) -> Vec<Vec<T>> {
        let counts = self.collect(&[mine.len()]);
        let mut all = vec![T::default(); counts.iter().sum()];
        all[counts[..self.rank()].iter().sum()..][..mine.len()].copy_from_slice(mine);
        self.all_gather(&mut all, &counts);
        parts(&mut all, &counts).map(|part| part.to_vec()).collect()
    }

    /// Gives every rank `root`'s `data`, whatever their lengths. Collective.
    pub fn broadcast_vec<T: Datum + Default>(&self, data: &mut Vec<T>, root: usize) {
        let mut len = [data.len() as u64];
        self.broadcast(&mut len, root).wait();
        data.resize(len[0] as usize, T::default());
        self.broadcast(data, root).wait();
    }

    pub(super) fn count_collective<T>(&self, given: usize, got: usize) {
        if self.size > 1 {
            count_message::<T>(given, got);
        }
    }

    /// The pieces of `data` for a collective call: none if this rank is alone.
    fn shared<'a, T>(&self, data: &'a mut [T]) -> impl Iterator<Item = &'a mut [T]> + use<'a, T> {
        data.chunks_mut(LONGEST).take(if self.size > 1 { usize::MAX } else { 0 })
    }
}

impl Drop for Comm {
    /// Neither Open MPI nor MPICH sends a message to free a communicator, so ranks need not do it in step.
    fn drop(&mut self) {
        if self.origin == Origin::Library && is_running() {
            // SAFETY: the handle is live, and is not used again.
            unsafe { (mpi().functions.MPI_Comm_free)(&mut self.raw) };
        }
    }
}
