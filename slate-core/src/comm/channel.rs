//! Communicators: the program's, and the private ones that the library creates from them.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use super::abi::{Handle, UNEQUAL};
use super::call::call;
use super::library::{extension, is_inherited, mpi};
use super::nodes::Nodes;
use super::pace::Pace;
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
    /// The communicators for collectives in two levels. `None` if one level is as good, or the nodes are not known.
    pub(super) levels: Option<Box<Levels>>,
    /// Whether this communicator is one of another's levels. That other one counts the traffic of their collectives.
    pub(super) is_level: bool,
    /// Whether the ranks are known to be on several nodes.
    pub(super) spans_nodes: bool,
    /// The pace of long messages, which all communicators of a grid share.
    pub(super) pace: Rc<Cell<Pace>>,
}

/// The parts of a communicator that spans several nodes, for its [collectives in two levels](super::two_level).
pub(super) struct Levels {
    pub nodes: Nodes,
    /// Which of the `nodes` this rank is on.
    pub node_index: usize,
    /// The ranks on this rank's node.
    pub node: Comm,
    /// The ranks that have the same position on their nodes as this one.
    pub lane: Comm,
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
        Self::new(Handle::default(), 0, 1, Origin::Alone)
    }

    fn new(raw: Handle, rank: usize, size: usize, origin: Origin) -> Self {
        let pace = Rc::new(Cell::new(Pace::CAUTIOUS));
        Self { raw, rank, size, origin, levels: None, is_level: false, spans_nodes: false, pace }
    }

    /// Wraps a program's communicator, given its Fortran handle. Not collective.
    ///
    /// # Safety
    /// MPI has been [attached](super::attach), and the communicator outlives the result.
    pub unsafe fn from_fortran(handle: c_int) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self::borrow(mpi().from_fortran.map_or(Handle(handle as u32 as usize), |convert| convert(handle))) }
    }

    /// Returns the Fortran handle of a communicator of MPI. Not collective.
    pub fn to_fortran(&self) -> c_int {
        let Some(address) = mpi().from_fortran.and_then(|_| extension("MPI_Comm_c2f")) else {
            return self.raw.0 as c_int;
        };
        // SAFETY: that is the function's signature, and the communicator is live.
        unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn(Handle) -> c_int>(address)(self.raw) }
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
        Self::new(raw, rank as usize, size as usize, Origin::Program)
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

    /// Like [`Comm::split`], for a communicator of the same grid as `self`. Its ranks lie on `nodes`. Collective.
    pub(super) fn split_within_grid(&self, colour: usize, key: usize, nodes: &Nodes) -> Self {
        let mut comm = Self::split(self, colour, key);
        comm.pace = self.pace.clone();
        comm.learn_nodes(nodes);
        comm
    }

    /// Makes the collectives use two levels, if that saves any traffic between these `nodes`. Collective.
    pub(super) fn learn_nodes(&mut self, nodes: &Nodes) {
        let (node_index, position) = nodes.locate(self.rank);
        self.spans_nodes = nodes.all().len() > 1;
        let level = |colour: usize, key: usize, spans_nodes: bool| {
            let mut level = Self::split(self, colour, key);
            level.pace = self.pace.clone();
            level.is_level = true;
            level.spans_nodes = spans_nodes;
            level
        };
        self.levels = nodes.has_two_levels().then(|| {
            let node = level(node_index, position, false);
            Box::new(Levels { nodes: nodes.clone(), node_index, node, lane: level(position, node_index, true) })
        });
    }

    /// Sets the pace of long messages, for all communicators of this one's grid. All ranks of the grid must pass the
    /// same.
    pub(crate) fn set_pace(&self, pace: Pace) {
        self.pace.set(pace);
    }

    /// The ranks of a grid's communicator that are on this rank's node. `None` if no two of its ranks share a node.
    pub(crate) fn within_node(&self) -> Option<&Self> {
        let whole = (self.size > 1 && !self.spans_nodes).then_some(self);
        self.levels.as_ref().map(|levels| &levels.node).or(whole)
    }

    /// Whether the communicator is at most two ranks on one node, between which MPI's own methods are the fastest.
    pub(super) fn is_local_pair(&self) -> bool {
        self.size <= 2 && !self.spans_nodes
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
