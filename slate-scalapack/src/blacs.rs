//! The program's BLACS: the way from a descriptor to its grid's session.
//!
//! BLACS reuses its context numbers, and they differ between ranks. So a session is an attribute of the grid's
//! communicator, and is freed with that.

use std::ffi::c_int;

use slate_arguments::reason::Reason;
use slate_core::comm::{Attribute, Comm};
use slate_core::settings::warn_once;

use crate::arguments::FirstMatrix;
use crate::libraries::Symbol;
use crate::session::{Kept, NoSession, Position, Session, end_job_if_gpu_is_required, require_mpi};
use crate::settings::{Verbosity, is_first_in_job};

static GRIDINFO: Symbol<unsafe extern "C" fn(&c_int, &mut c_int, &mut c_int, &mut c_int, &mut c_int)> =
    Symbol::new(&["blacs_gridinfo_", "blacs_gridinfo", "BLACS_GRIDINFO"]);
static GET: Symbol<unsafe extern "C" fn(&c_int, &c_int, &mut c_int)> =
    Symbol::new(&["blacs_get_", "blacs_get", "BLACS_GET"]);
static PXERBLA: Symbol<unsafe extern "C" fn(&c_int, *const u8, &c_int, usize)> =
    Symbol::new(&["pxerbla_", "pxerbla", "PXERBLA"]);

/// What `blacs_get` is asked for a grid's communicator.
const COMMUNICATOR: c_int = 10;

/// Why the calls of a program with the ILP64 interface are forwarded.
pub const WIDE_INTEGERS: Reason = Reason::Unsupported("64-bit integers");

/// The session of a matrix's grid. Collective over the grid the first time. A rank outside it makes no MPI call.
///
/// # Safety
/// The grid is not freed while the result is in use.
pub unsafe fn session<'a>(matrix: FirstMatrix) -> Result<&'a Session, NoSession> {
    static KEPT: Attribute<Kept> = Attribute::new();
    if matrix.has_wide_integers {
        end_job_if_gpu_is_required("the program's ScaLAPACK has 64-bit integers (ILP64), so no call can be served");
        let speaks = is_first_in_job();
        if speaks {
            warn_once(
                "the program's ScaLAPACK has 64-bit integers (ILP64), and only calls with 32-bit ones are served; link the LP64 one",
            );
        }
        return Err(NoSession { reason: WIDE_INTEGERS, verbosity: Verbosity::of_rank(speaks) });
    }
    let outside =
        NoSession { reason: Reason::invalid("the context", matrix.context_position), verbosity: Verbosity::Quiet };
    let position = position_in(matrix.context).ok_or(outside)?;
    require_mpi(position)?;
    let mut handle = 0;
    // SAFETY: the context is live, and so its communicator is.
    let kept = unsafe {
        GET.require()(&matrix.context, &COMMUNICATOR, &mut handle);
        let comm = Comm::from_fortran(handle);
        KEPT.get_or_insert(&comm, || Session::open(&comm, position))
    };
    kept.as_ref().map_err(|&no_session| no_session)
}

fn position_in(context: c_int) -> Option<Position> {
    let [mut p, mut q, mut row, mut col] = [-1; 4];
    // SAFETY: BLACS answers for any context.
    unsafe { GRIDINFO.require()(&context, &mut p, &mut q, &mut row, &mut col) };
    Position::new([p, q], [row, col])
}

/// Hands an invalid argument to ScaLAPACK's error handler, which a program may have replaced.
pub fn pxerbla(context: c_int, routine: &str, position: c_int) {
    let name = routine.to_uppercase();
    // SAFETY: its documented arguments, and the string's length.
    PXERBLA.find().inspect(|handler| unsafe { handler(&context, name.as_ptr(), &position, name.len()) });
}
