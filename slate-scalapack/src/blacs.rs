//! Calls the program's BLACS to find the session that belongs to a descriptor's context.
//!
//! BLACS reuses context numbers, and the numbers differ between ranks, so they cannot identify a session. Instead, the
//! session is cached as an MPI attribute of the grid's communicator, and is freed with the communicator.

use std::ffi::c_int;

use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm};
use slate_core::settings::warn_once;

use crate::arguments::FirstMatrix;
use crate::libraries::Symbol;
use crate::session::{CachedSession, NoSession, Position, Session, end_job_if_gpu_is_required, require_mpi};
use crate::settings::{Verbosity, is_first_in_job};

static GRIDINFO: Symbol<unsafe extern "C" fn(&c_int, &mut c_int, &mut c_int, &mut c_int, &mut c_int)> =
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
        end_job_if_gpu_is_required("the program's ScaLAPACK has 64-bit integers (ILP64), so no call can be served");
        let prints = is_first_in_job();
        if prints {
            warn_once(
                "the program's ScaLAPACK has 64-bit integers (ILP64), and only calls with 32-bit ones are served; \
                 link the LP64 one",
            );
        }
        return Err(NoSession { reason: WIDE_INTEGERS, verbosity: Verbosity::of_rank(prints) });
    }
    let outside =
        NoSession { reason: Reason::invalid("the context", matrix.context_position), verbosity: Verbosity::Quiet };
    let position = position_in(matrix.context).ok_or(outside)?;
    require_mpi(position)?;
    let mut handle = 0;
    // SAFETY: `blacs_gridinfo` has shown that the context is valid, so its communicator is valid too.
    let cached = unsafe {
        GET.require()(&matrix.context, &COMMUNICATOR, &mut handle);
        let comm = Comm::from_fortran(handle);
        CACHE.get_or_insert(&comm, || Session::open(&comm, position))
    };
    cached.as_ref().map_err(|&no_session| no_session)
}

fn position_in(context: c_int) -> Option<Position> {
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
