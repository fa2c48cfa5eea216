//! An ELPA object. It stays ELPA's own, so that any call can be forwarded, and we only ask it for its settings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};

use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm};

use super::tuning;
use crate::arguments::Word;
use crate::libraries::Symbol;
use crate::session::{Kept, NoSession, Position, Session, require_mpi};
use crate::settings::{Verbosity, is_first_in_job};

static GET_INTEGER: Symbol<unsafe extern "C" fn(Word, *const c_char, &mut c_int, &mut c_int)> =
    Symbol::new(&["elpa_get_integer"]);

/// The language of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    C,
    /// As gfortran compiles it.
    Fortran,
}

impl Caller {
    /// The address of an object or of a tuning's state.
    ///
    /// # Safety
    /// One of ELPA's routines has been given it as this `argument`.
    pub unsafe fn data_of(self, argument: Word) -> Word {
        match self {
            Self::C => argument,
            // SAFETY: a polymorphic argument begins with the address of its data.
            Self::Fortran => unsafe { argument.cast::<Word>().read() },
        }
    }
}

#[derive(Clone, Copy)]
pub struct Object(Word);

/// A grid of a communicator's ranks: its shape, and the number that each has row by row.
type Arrangement = ((usize, usize), Vec<usize>);

impl Object {
    /// # Safety
    /// `argument` is the first of one of ELPA's routines.
    pub unsafe fn new(argument: Word, caller: Caller) -> Self {
        // SAFETY: passed on to the caller.
        Self(unsafe { caller.data_of(argument) })
    }

    /// A setting. It is zero if it is unset, or unknown to this version.
    pub fn get(self, name: &CStr) -> c_int {
        let mut value = 0;
        let mut error = 0;
        // SAFETY: the object is live during the call.
        GET_INTEGER.find().inspect(|get| unsafe { get(self.0, name.as_ptr(), &mut value, &mut error) });
        if error == 0 { value } else { 0 }
    }

    /// Fails if the object asks for more than an eigenproblem's solution.
    pub fn require_plain(self) -> Result<(), Reason> {
        let others = [
            (self.get(c"bandwidth") > 0, "a banded matrix"),
            (self.get(c"is_skewsymmetric") != 0, "a skew-symmetric matrix"),
            (self.get(c"check_pd") != 0, "check_pd"),
            (tuning::is_under_way(self.0.addr()), "autotuning"),
        ];
        others.into_iter().find(|&(is_asked, _)| is_asked).map_or(Ok(()), |(_, what)| Err(Reason::Unsupported(what)))
    }

    /// The session of its grid. Collective.
    ///
    /// Codes make an object for each call, so sessions are kept with the parent communicator, which may have several grids.
    ///
    /// # Safety
    /// That communicator is not freed while the result is in use.
    pub unsafe fn session<'a>(self) -> Result<&'a Session, NoSession> {
        static KEPT: Attribute<RefCell<BTreeMap<Arrangement, Box<Kept>>>> = Attribute::new();
        let position = self.position().ok_or_else(|| NoSession {
            reason: Reason::Unsupported("an object that is not set up for MPI"),
            verbosity: Verbosity::of_rank(is_first_in_job()),
        })?;
        require_mpi(position)?;
        let Position { shape: (_, q), at: (row, col) } = position;
        let number = row * q + col;
        // SAFETY: passed on to the caller. A box is never taken out of the map.
        let kept = unsafe {
            let parent = Comm::from_fortran(self.get(c"mpi_comm_parent"));
            let mut grids = KEPT.get_or_insert(&parent, RefCell::default).borrow_mut();
            let open = || Box::new(Session::open(&Comm::split(&parent, 0, number), position));
            &*std::ptr::from_ref::<Kept>(grids.entry((position.shape, parent.collect(&[number]))).or_insert_with(open))
        };
        kept.as_ref().map_err(|&no_session| no_session)
    }

    /// ELPA's setup completes the settings, whether the program has given coordinates or communicators. Without MPI it
    /// leaves all communicators alike.
    fn position(self) -> Option<Position> {
        let shape @ [p, q] = [c"num_process_rows", c"num_process_cols"].map(|name| self.get(name));
        let has_mpi = self.get(c"mpi_comm_rows") != self.get(c"mpi_comm_cols");
        let at = [c"process_row", c"process_col"].map(|name| self.get(name));
        Position::new(shape, at).filter(|_| has_mpi && p.checked_mul(q) == Some(self.get(c"num_processes")))
    }
}
