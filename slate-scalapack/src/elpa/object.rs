//! Access to an ELPA object. The real ELPA creates and owns the object, so any call can still be forwarded. We only
//! read its settings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};

use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm};

use super::tuning;
use crate::arguments::Word;
use crate::libraries::Symbol;
use crate::session::{CachedSession, NoSession, Position, Session, require_mpi};
use crate::settings::{Verbosity, is_first_in_job};

static GET_INTEGER: Symbol<unsafe extern "C" fn(Word, *const c_char, &mut c_int, &mut c_int)> =
    Symbol::new(&["elpa_get_integer"]);

/// The language that the calling program is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    C,
    /// Fortran, with gfortran's calling convention.
    Fortran,
}

impl Caller {
    /// Returns the address of the ELPA object or autotuning state that `argument` refers to.
    ///
    /// # Safety
    /// `argument` must be an object or autotuning state, exactly as it was passed to an ELPA routine.
    pub unsafe fn data_of(self, argument: Word) -> Word {
        match self {
            Self::C => argument,
            // SAFETY: gfortran passes a polymorphic argument as a struct that begins with the address of the data.
            Self::Fortran => unsafe { argument.cast::<Word>().read() },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Object(Word);

/// Identifies a grid on a communicator: the grid's shape, and each rank's row-major index in the grid.
type Arrangement = ((usize, usize), Vec<usize>);

impl Object {
    /// # Safety
    /// `argument` must be the first argument of an ELPA routine.
    pub unsafe fn new(argument: Word, caller: Caller) -> Self {
        // SAFETY: the caller guarantees that `argument` is an ELPA object.
        Self(unsafe { caller.data_of(argument) })
    }

    /// Returns an integer setting, or zero if the setting is unset or this version of ELPA does not know it.
    pub fn get(self, name: &CStr) -> c_int {
        let mut value = 0;
        let mut error = 0;
        // SAFETY: the object is live during the call.
        GET_INTEGER.find().inspect(|get| unsafe { get(self.0, name.as_ptr(), &mut value, &mut error) });
        if error == 0 { value } else { 0 }
    }

    /// Fails if the object's settings ask for a feature that we do not support, beyond solving a dense eigenproblem.
    pub fn require_plain(self) -> Result<(), Reason> {
        let others = [
            (self.get(c"bandwidth") > 0, "a banded matrix"),
            (self.get(c"is_skewsymmetric") != 0, "a skew-symmetric matrix"),
            (self.get(c"check_pd") != 0, "check_pd"),
            (tuning::is_under_way(self.0.addr()), "autotuning"),
        ];
        others.into_iter().find(|&(is_asked, _)| is_asked).map_or(Ok(()), |(_, what)| Err(Reason::Unsupported(what)))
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
            let open = || Box::new(Session::open(&Comm::split(&parent, 0, number), position));
            &*std::ptr::from_ref::<CachedSession>(
                grids.entry((position.shape, parent.collect(&[number]))).or_insert_with(open),
            )
        };
        cached.as_ref().map_err(|&no_session| no_session)
    }

    /// Returns this rank's position in the grid, or `None` if the object is not set up for MPI. `elpa_setup` fills in
    /// these settings whether the program gave process coordinates or communicators. An ELPA built without MPI leaves
    /// all communicators equal.
    fn position(self) -> Option<Position> {
        let shape @ [p, q] = [c"num_process_rows", c"num_process_cols"].map(|name| self.get(name));
        let has_mpi = self.get(c"mpi_comm_rows") != self.get(c"mpi_comm_cols");
        let at = [c"process_row", c"process_col"].map(|name| self.get(name));
        Position::new(shape, at).filter(|_| has_mpi && p.checked_mul(q) == Some(self.get(c"num_processes")))
    }
}
