//! The entry points for a Rust program, which links its MPI through the `mpi` crate.

use std::ffi::c_int;
use std::mem::{ManuallyDrop, transmute_copy};
use std::sync::Once;

use mpi::raw::FromRaw;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::Communicator;

use super::abi::{Constants, Family, Functions, Handle};
use super::library::{MPI, Mpi, is_inherited};
use super::queries::{Threading, admits_this_thread, is_running};
use super::runtime::finalize_on_success;
use super::{Comm, Grid, GridOrder, communicator, grid_on_any_thread, squarest};
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::layout::Span;

impl Handle {
    /// Converts a raw handle of the `mpi` crate.
    pub(super) fn of<Raw: Copy>(raw: Raw) -> Self {
        const { assert!(size_of::<Raw>() <= size_of::<Self>()) };
        let mut handle = Self::default();
        // SAFETY: the assertion above shows that `raw` fits in the handle.
        unsafe { (&raw mut handle).cast::<Raw>().write(raw) };
        handle
    }
}

/// Attaches the MPI that the program is linked with, which may be a static library.
fn attach_linked() {
    MPI.get_or_init(|| Mpi {
        family: if size_of::<mpi::ffi::MPI_Comm>() == size_of::<c_int>() { Family::Mpich } else { Family::OpenMpi },
        functions: Functions::linked(),
        constants: Constants::linked(),
        from_fortran: None,
        private_file: None,
    });
}

/// The communicator of all ranks. A program started without `mpirun` is one rank.
///
/// If MPI is not running yet, this starts it, and finalises it when the process exits successfully. If the process
/// fails, MPI is not finalised. The launcher then ends the other ranks, which would otherwise wait for ever.
pub fn world() -> SimpleCommunicator {
    static START: Once = Once::new();
    attach_linked();
    START.call_once(|| {
        if let Some((universe, _)) = without_traps(|| mpi::initialize_with_threading(mpi::Threading::Funneled)) {
            std::mem::forget(universe);
            finalize_on_success();
        }
    });
    SimpleCommunicator::world()
}

impl Grid {
    /// Arranges all ranks of `comm` in a `p` x `q` grid. Collective over `comm`.
    ///
    /// # Errors
    /// `Grid` unless `comm` has exactly `p q` ranks. `Inconsistent` if the ranks ask for different grids.
    ///
    /// `Unavailable` is returned on this rank alone. It occurs in a forked child, and on any thread other than the one
    /// that started MPI, unless MPI provides `MPI_THREAD_MULTIPLE`.
    ///
    /// # Example
    /// ```
    /// use slate::mpi::traits::Communicator;
    /// let world = slate::world();
    /// let row = slate::Grid::new(&world, 1, world.size() as usize, slate::GridOrder::RowMajor)?;
    /// assert_eq!(row.position(), (0, row.rank()));
    /// # Ok::<(), slate::Error>(())
    /// ```
    pub fn new(comm: &impl Communicator, p: usize, q: usize, order: GridOrder) -> Result<Self> {
        attach_linked();
        ensure!(!is_inherited(), Unavailable, "Grid::new: this process was forked from a rank; use Grid::world()");
        ensure!(is_running(), Unavailable, "Grid::new: MPI is not running; call slate::world() first");
        ensure!(
            admits_this_thread(Threading::Multiple),
            Unavailable,
            "Grid::new: another thread started MPI; make all grids on that one, or start MPI with MPI_THREAD_MULTIPLE"
        );
        // SAFETY: MPI is running and allows calls from this thread, as checked above. `comm` outlives the call.
        unsafe { grid_on_any_thread(&Comm::borrow(Handle::of(comm.as_raw())), p, q, order) }
    }

    /// Creates a communicator of the grid's ranks for the program's own messages. Its ranks are numbered as
    /// [`Grid::rank`] is. Collective.
    ///
    /// # Panics
    /// In a forked child, which has no MPI.
    ///
    /// # Example
    /// ```
    /// use slate::mpi::traits::Communicator;
    /// let grid = slate::Grid::world()?;
    /// assert_eq!(grid.communicator().rank() as usize, grid.rank());
    /// # Ok::<(), slate::Error>(())
    /// ```
    pub fn communicator(&self) -> SimpleCommunicator {
        assert!(!is_inherited(), "Grid::communicator: a forked child has no MPI");
        // SAFETY: the raw handle is at the start of our `Handle`. `ManuallyDrop` keeps the grid's communicator from
        // being freed.
        let own = ManuallyDrop::new(unsafe {
            SimpleCommunicator::from_raw(transmute_copy(&communicator(self, Span::All).raw))
        });
        own.split_by_color_with_key(Color::with_value(0), self.rank() as c_int).expect("every rank has a colour")
    }

    /// Creates the most nearly square grid of all ranks of [`world()`], in row-major order. Collective over those
    /// ranks. In a child process that was forked after the library's first use, the grid holds that process alone.
    ///
    /// # Errors
    /// `Unavailable` once MPI is finalised, and on another thread than the one that started it.
    pub fn world() -> Result<Self> {
        if is_inherited() {
            // SAFETY: this grid calls no MPI.
            return unsafe { grid_on_any_thread(&Comm::alone(), 1, 1, GridOrder::RowMajor) };
        }
        let world = world();
        ensure!(is_running(), Unavailable, "Grid::world: MPI has been finalised");
        ensure!(
            admits_this_thread(Threading::Multiple),
            Unavailable,
            "Grid::world: another thread started MPI; make all grids on that one"
        );
        let (p, q) = squarest(world.size() as usize);
        Self::new(&world, p, q, GridOrder::RowMajor)
    }
}
