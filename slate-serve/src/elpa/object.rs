//! Access to an ELPA object, which belongs to the program's ELPA or to our replacement. We only read its settings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};

use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm, attach, is_running};

use super::tuning;
use crate::arguments::Word;
use crate::session::{CachedSession, NoSession, Position, Session, require_mpi};
use crate::settings::{Verbosity, is_first_in_job};

/// The settings that change a result unless they are zero, and that we lack, each with what it asks for.
pub const LACKING: [(&CStr, &str); 3] =
    [(c"bandwidth", "a banded matrix"), (c"is_skewsymmetric", "is_skewsymmetric"), (c"multiply_at_a", "multiply_at_a")];

/// Returns an object's integer setting, or `None` if it is unset or unknown. The object must be live.
pub type ReadSetting = unsafe fn(Word, &CStr) -> Option<c_int>;

#[derive(Clone, Copy)]
pub struct Object {
    address: Word,
    read: ReadSetting,
}

/// Identifies a grid on a communicator: the grid's shape, and each rank's row-major index in the grid.
type Arrangement = ((usize, usize), Vec<usize>);

impl Object {
    /// # Safety
    /// `address` must be that of an object that `read` accepts, and that outlives the result.
    pub unsafe fn new(address: Word, read: ReadSetting) -> Self {
        Self { address, read }
    }

    /// Returns an integer setting, or zero if the setting is unset or this version of ELPA does not know it.
    pub fn get(self, name: &CStr) -> c_int {
        // SAFETY: the object is live.
        unsafe { (self.read)(self.address, name) }.unwrap_or(0)
    }

    /// Fails if the object's settings ask for a feature that we lack.
    pub fn require_plain(self) -> Result<(), Reason> {
        let lacking = LACKING.into_iter().find(|(name, _)| self.get(name) > 0).map(|(_, what)| what);
        let tuning = tuning::is_under_way(self.address.addr()).then_some("autotuning");
        lacking.or(tuning).map_or(Ok(()), |what| Err(Reason::Unsupported(what)))
    }

    /// Returns the session of the object's grid. Collective.
    ///
    /// Applications create a new object for each call, so sessions are cached on the parent communicator. One
    /// communicator may have several grids.
    ///
    /// # Safety
    /// The parent communicator must not be freed while the result is in use.
    pub unsafe fn session<'a>(self) -> Result<&'a Session, NoSession> {
        static CACHE: Attribute<RefCell<BTreeMap<Arrangement, Box<CachedSession>>>> = Attribute::new();
        let position = self.position().ok_or_else(|| NoSession {
            reason: Reason::Unsupported("an object that is not set up for MPI"),
            verbosity: Verbosity::of_rank(is_first_in_job()),
        })?;
        require_mpi(position)?;
        let Position { shape: (_, q), at: (row, col) } = position;
        let number = row * q + col;
        // SAFETY: the caller keeps the communicator, and so the map, alive. The session is boxed and is never removed
        // from the map, so its address stays valid.
        let cached = unsafe {
            let parent = Comm::from_fortran(self.get(c"mpi_comm_parent"));
            let mut grids = CACHE.get_or_insert(&parent, RefCell::default).borrow_mut();
            let open = || Box::new(Session::open(&Comm::split(&parent, 0, number), position, None));
            &*std::ptr::from_ref::<CachedSession>(
                grids.entry((position.shape, parent.collect(&[number]))).or_insert_with(open),
            )
        };
        cached.as_ref().map_err(|&no_session| no_session)
    }

    /// Returns this rank's position in the grid, or `None` if the object is not set up for MPI. `elpa_setup` fills in
    /// these settings whether the program gave process coordinates or communicators. An ELPA built without MPI leaves
    /// all communicators equal, and so does a program that gives `MPI_COMM_SELF` for all of them.
    fn position(self) -> Option<Position> {
        let shape @ [p, q] = [c"num_process_rows", c"num_process_cols"].map(|name| self.get(name));
        let [parent, rows, cols] = [c"mpi_comm_parent", c"mpi_comm_rows", c"mpi_comm_cols"].map(|name| self.get(name));
        let is_self = || attach().is_ok_and(|family| is_running() && [parent, rows] == [family.self_communicator(); 2]);
        let has_mpi = rows != cols || is_self();
        let at = [c"process_row", c"process_col"].map(|name| self.get(name));
        Position::new(shape, at).filter(|_| has_mpi && p.checked_mul(q) == Some(self.get(c"num_processes")))
    }
}
