//! Communicators: the program's, and the private ones that the library creates from them.

use std::ffi::c_int;
use std::marker::PhantomData;

use super::abi::{Handle, UNEQUAL};
use super::call::call;
use super::library::{is_inherited, mpi};
use super::queries::is_running;
use crate::error::{Result, ensure};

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
