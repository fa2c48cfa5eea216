//! Decides whether a call is served, and reports the decision.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::LazyLock;
use std::time::Instant;

use slate::{Context, ErrorKind, GridOrder, Options, Scalar, Target};
use slate_arguments::reason::Reason;
use slate_core::comm::{Comm, abort, grid_on_any_thread, guarded};
use slate_core::context::latest;
use slate_core::settings::{Reader, host_is_forbidden, requires_gpu, say, variable, warn_once};
use slate_core::tuning::drop_in::MIN_LAPACK_ORDER;
use slate_serve::arguments::{Arguments, Words};
use slate_serve::exporting::{Original, forward};
use slate_serve::libraries::Symbol;
use slate_serve::settings::read_target;

use crate::problem::{Driver, Form, Problem};

const NOT_FINITE: Reason = Reason::Unsupported("NaN or Inf");

/// The `SLATE_LAPACK_*` variables.
struct Settings {
    target: Target,
    is_verbose: bool,
    min_size: usize,
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let reader = Reader { warns: true };
    Settings {
        target: read_target(reader, "SLATE_LAPACK_TARGET").unwrap_or(Target::Host),
        is_verbose: reader.switch("SLATE_LAPACK_VERBOSE") == Some(true),
        min_size: reader.count("SLATE_LAPACK_MIN_SIZE", 0).unwrap_or(MIN_LAPACK_ORDER),
    }
});

thread_local! {
    /// Whether this thread is in one of our routines. A call that is made there comes from LAPACK itself, or from a
    /// library that we use, and is never served.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// The body of every exported routine.
///
/// # Safety
/// `words` must be the arguments that LAPACK documents for the routine.
#[inline(never)]
pub unsafe fn serve_or_forward<T: Scalar>(
    routine: &'static str,
    form: Form,
    driver: Driver,
    words: &Words,
    original: &Original<()>,
) {
    let is_nested = IS_INSIDE.replace(true);
    let has_original = original.find().is_some();
    // SAFETY: passed on to the caller.
    let mut args = unsafe { Arguments::new(words) };
    let declined = guarded(routine, || {
        if has_wide_integers() {
            return Some(Reason::Unsupported("64-bit integers"));
        }
        let problem = Problem::<T>::read(&mut args, form, driver);
        match args.invalid {
            _ if is_nested => Some(Reason::Nested),
            Some(fault) => Some(Reason::Invalid(fault)),
            None if args.is_query || problem.n < SETTINGS.min_size.max(1) => Some(Reason::Small),
            None => serve(routine, &problem).err(),
        }
    });
    if let Some(reason) = declined {
        if !has_original {
            abort(&format!("{routine}: the program's LAPACK cannot be found; it must be a shared library"));
        }
        if SETTINGS.is_verbose && !args.is_query {
            say(&format!("{routine} forwarded: {}", reason.to_string().replace("SCALAPACK", "LAPACK")));
        }
        // SAFETY: passed on to the caller.
        unsafe { forward(original, words) };
    }
    IS_INSIDE.set(is_nested);
}

/// Returns whether the program's LAPACK has integers of 64 bits, by the size of the ones that ILAVER writes.
fn has_wide_integers() -> bool {
    static VERSION: Symbol<unsafe extern "C" fn(*mut c_int, *mut c_int, *mut c_int)> =
        Symbol::new(&["ilaver_", "ilaver"]);
    static IS_WIDE: LazyLock<bool> = LazyLock::new(|| {
        let mut numbers = [[c_int::MIN; 2]; 3];
        let [major, minor, patch] = numbers.each_mut().map(|number| number.as_mut_ptr());
        // SAFETY: each output has room for an integer of 64 bits.
        VERSION.find().inspect(|version| unsafe { version(major, minor, patch) });
        numbers[0][1] != c_int::MIN
    });
    *IS_WIDE
}

/// Solves a valid problem and sets all its outputs, or else changes nothing.
fn serve<T: Scalar>(routine: &str, problem: &Problem<T>) -> Result<(), Reason> {
    let start = Instant::now();
    let ctx = context().map_err(|_| Reason::Unsupported("no threads can be started"))?;
    if problem.has_bad_metric(&ctx) {
        return Err(NOT_FINITE);
    }
    match problem.solve(&ctx) {
        Ok(values) => problem.set_outputs(values),
        Err(failure) => match (failure.kind(), failure.index()) {
            (_, Some(index)) => problem.fail(problem.n + index + 1),
            (ErrorKind::NoConvergence, _) => problem.fail(1),
            (ErrorKind::OutOfMemory, _) => return Err(Reason::Memory),
            // The reduction by a nearly singular B has overflowed, so the arrays have changed.
            (ErrorKind::NotFinite, _) if failure.operand() == Some('B') => problem.fail(1),
            (ErrorKind::NotFinite, _) => return Err(NOT_FINITE),
            // Few programs check INFO, and none expects it to report a wrong result.
            _ => abort(&format!("{routine}: {failure}")),
        },
    }
    if SETTINGS.is_verbose {
        let (target, threads, seconds) = (latest(&ctx).target, ctx.threads(), start.elapsed().as_secs_f64());
        say(&format!("{routine} served n={} target={target} threads={threads} seconds={seconds:.6}", problem.n));
    }
    Ok(())
}

/// Makes a context of this process alone. Each call has its own, so that any threads may call at once.
fn context() -> slate::Result<Context> {
    // SAFETY: the communicator never calls MPI.
    let grid = unsafe { grid_on_any_thread(&Comm::alone(), 1, 1, GridOrder::RowMajor) }?;
    let options = threads().map_or_else(Options::new, |threads| Options::new().threads(threads));
    options.target(SETTINGS.target).context(&grid).or_else(|cause| {
        if requires_gpu(Reader { warns: false }) {
            abort(&host_is_forbidden(cause));
        }
        warn_once(&format!("running on the host: {cause}"));
        options.context(&grid)
    })
}

/// Returns the number of threads that a threaded LAPACK would use, where that differs from the library's default.
fn threads() -> Option<usize> {
    static IN_PARALLEL: Symbol<unsafe extern "C" fn() -> c_int> = Symbol::new(&["omp_in_parallel"]);
    // SAFETY: that function of OpenMP takes no argument.
    if IN_PARALLEL.find().is_some_and(|in_parallel| unsafe { in_parallel() } != 0) {
        return Some(1);
    }
    let count = |name: &str| Reader { warns: false }.count(name, 1);
    let of_blas = count("MKL_NUM_THREADS").or_else(|| count("OPENBLAS_NUM_THREADS"));
    of_blas.filter(|_| variable("SLATE_NUM_THREADS").is_none())
}
