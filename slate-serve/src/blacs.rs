//! Calls the program's BLACS to find the session that belongs to a descriptor's context.
//!
//! BLACS reuses context numbers, and the numbers differ between ranks, so they cannot identify a session. Instead, the
//! session is cached as an MPI attribute of the grid's communicator, and is freed with the communicator.

use std::ffi::c_int;

use slate::Target;
use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm};
use slate_core::settings::{Reader, warn_once};

use crate::arguments::FirstMatrix;
use crate::libraries::Symbol;
use crate::session::{CachedSession, NoSession, Position, Session, end_job_if_gpu_is_required, require_mpi};
use crate::settings::{Settings, Verbosity, is_first_in_job};

static GRIDINFO: Symbol<unsafe extern "C" fn(*const c_int, *mut c_int, *mut c_int, *mut c_int, *mut c_int)> =
    Symbol::new(&["blacs_gridinfo_", "blacs_gridinfo", "BLACS_GRIDINFO"]);
static GET: Symbol<unsafe extern "C" fn(&c_int, &c_int, &mut c_int)> =
    Symbol::new(&["blacs_get_", "blacs_get", "BLACS_GET"]);
static PXERBLA: Symbol<unsafe extern "C" fn(&c_int, *const u8, &c_int, usize)> =
    Symbol::new(&["pxerbla_", "pxerbla", "PXERBLA"]);

/// The WHAT argument that makes `blacs_get` return a grid's communicator.
const COMMUNICATOR: c_int = 10;

/// Why the calls of a program with the ILP64 interface are forwarded.
pub const WIDE_INTEGERS: Reason = Reason::Unsupported("64-bit integers");

/// Returns the session of a matrix's grid. The first call for a grid is collective over it. A rank outside the grid
/// makes no MPI call.
///
/// # Safety
/// The grid must not be freed while the result is in use.
pub unsafe fn session<'a>(matrix: FirstMatrix) -> Result<&'a Session, NoSession> {
    static CACHE: Attribute<CachedSession> = Attribute::new();
    if matrix.has_wide_integers {
        return Err(refuse_wide_integers());
    }
    // SAFETY: passed on to the caller.
    let (comm, position) = unsafe { grid_of(matrix.context, matrix.context_position) }?;
    // SAFETY: passed on to the caller.
    unsafe { CACHE.get_or_insert(&comm, || Session::open(&comm, position, None)) }
        .as_ref()
        .map_err(|&no_session| no_session)
}

/// Returns a session on the host for a grid that only carries messages, and so needs no GPUs. Programs make such a grid
/// for a single small copy, so no session is opened if the call `is_small`, given the first rank's least size.
///
/// # Safety
/// `context` points to an integer of the program's BLACS. The grid must not be freed while the result is in use.
pub unsafe fn session_for_messages<'a>(
    context: *const c_int,
    is_small: impl FnOnce(Option<usize>) -> bool,
) -> Result<&'a Session, NoSession> {
    static SETTINGS: Attribute<Settings> = Attribute::new();
    static CACHE: Attribute<CachedSession> = Attribute::new();
    let mut outputs = [[c_int::MIN; 2]; 4];
    let [p, q, row, col] = outputs.each_mut().map(|output| output.as_mut_ptr());
    // SAFETY: each output has room for an integer of 64 bits, and only such a BLACS writes its second half. The caller
    // keeps the grid.
    unsafe {
        GRIDINFO.require()(context, p, q, row, col);
        if outputs[0][1] != c_int::MIN {
            return Err(refuse_wide_integers());
        }
        let (comm, position) = grid_of(*context, 1)?;
        let is_first = position.is_first();
        let settings =
            SETTINGS.get_or_insert(&comm, || Settings::read(Reader { warns: is_first }).of_first_rank(&comm));
        if is_small(settings.min_size) {
            let verbosity = if is_first { settings.verbosity } else { Verbosity::Quiet };
            return Err(NoSession { reason: Reason::Small, verbosity });
        }
        CACHE
            .get_or_insert(&comm, || Session::open(&comm, position, Some(Target::Host)))
            .as_ref()
            .map_err(|&no_session| no_session)
    }
}

fn refuse_wide_integers() -> NoSession {
    end_job_if_gpu_is_required("the program's ScaLAPACK has 64-bit integers (ILP64), so no call can be served");
    let prints = is_first_in_job();
    if prints {
        warn_once(
            "the program's ScaLAPACK has 64-bit integers (ILP64), and only calls with 32-bit ones are served; \
             link the LP64 one",
        );
    }
    NoSession { reason: WIDE_INTEGERS, verbosity: Verbosity::of_rank(prints) }
}

/// Returns a context's communicator, and this rank's position in its grid. `argument` is the context's position among
/// the arguments.
///
/// # Safety
/// The grid must not be freed while the result is in use.
unsafe fn grid_of(context: c_int, argument: c_int) -> Result<(Comm, Position), NoSession> {
    let outside = NoSession { reason: Reason::invalid("the context", argument), verbosity: Verbosity::Quiet };
    let position = position_in(context).ok_or(outside)?;
    require_mpi(position)?;
    let mut handle = 0;
    // SAFETY: `blacs_gridinfo` has shown that the context is valid, so its communicator is valid too.
    unsafe {
        GET.require()(&context, &COMMUNICATOR, &mut handle);
        Ok((Comm::from_fortran(handle), position))
    }
}

/// Returns this rank's position in a context's grid, or `None` if it is outside that grid.
pub fn position_in(context: c_int) -> Option<Position> {
    let [mut p, mut q, mut row, mut col] = [-1; 4];
    // SAFETY: `blacs_gridinfo` accepts any context number, valid or not.
    unsafe { GRIDINFO.require()(&context, &mut p, &mut q, &mut row, &mut col) };
    Position::new([p, q], [row, col])
}

/// Reports an invalid argument to ScaLAPACK's error handler PXERBLA, which the program may have replaced.
pub fn pxerbla(context: c_int, routine: &str, position: c_int) {
    let name = routine.to_uppercase();
    // SAFETY: these are PXERBLA's documented arguments, followed by the hidden length of the string.
    PXERBLA.find().inspect(|handler| unsafe { handler(&context, name.as_ptr(), &position, name.len()) });
}
