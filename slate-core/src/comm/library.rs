//! Finds the MPI library that is already in the process. This crate links no MPI, because a second MPI would shadow the
//! program's own and crash it.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::abi::{Constants, Family, Functions, Handle};
use crate::loader::{address_in, address_of, file_at, loaded};

/// The symbol that identifies an MPI library. Every MPI defines it, but profilers and serial stubs do not.
const MARK: &str = "PMPI_Initialized";

pub(super) struct Mpi {
    pub family: Family,
    pub functions: Functions,
    pub constants: Constants,
    /// `MPI_Comm_f2c`, if Fortran handles differ from C handles in this MPI.
    pub from_fortran: Option<unsafe extern "C" fn(c_int) -> Handle>,
    /// The library's file, if the program loaded it without making its symbols global, as Python does.
    pub private_file: Option<String>,
}

pub(super) static MPI: OnceLock<Mpi> = OnceLock::new();

/// Returns the attached MPI library. One is always attached if an MPI communicator exists.
pub(super) fn mpi() -> &'static Mpi {
    MPI.get().expect("MPI has been attached")
}

/// Attaches the MPI library that is loaded in the process, so that all later calls go to it. This calls only functions
/// that are allowed before `MPI_Init`.
///
/// # Errors
/// If no MPI is loaded, or its ABI is unknown.
pub fn attach() -> Result<Family, String> {
    if MPI.get().is_none() {
        let found = Mpi::in_process()?;
        MPI.get_or_init(|| found);
    }
    Ok(mpi().family)
}

/// Whether this process was forked from one that had attached or started MPI. The child must never call that MPI, which
/// belongs to the parent.
pub fn is_inherited() -> bool {
    IS_INHERITED.load(Relaxed)
}

static IS_INHERITED: AtomicBool = AtomicBool::new(false);

/// Registers the fork handlers. It runs when this library is loaded, since a rank may fork before its first call.
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_FORKS: extern "C" fn() = {
    static HAD_MPI: AtomicBool = AtomicBool::new(false);
    extern "C" fn before_fork() {
        HAD_MPI.store(is_inherited() || MPI.get().is_some() || address_of(MARK).is_some_and(has_started), Relaxed);
    }
    extern "C" fn in_child() {
        IS_INHERITED.store(HAD_MPI.load(Relaxed), Relaxed);
    }
    extern "C" fn register() {
        // SAFETY: the child's handler only copies a flag.
        unsafe { libc::pthread_atfork(Some(before_fork), None, Some(in_child)) };
    }
    register
};

/// Whether the process has an MPI, with any ABI, that has ever been initialized.
pub fn has_started_any() -> bool {
    address_of(MARK).is_some_and(has_started) || started_privately().is_some()
}

/// Whether the process has an MPI among its global symbols.
pub(super) fn is_loaded() -> bool {
    address_of(MARK).is_some()
}

/// Returns the address of a nonstandard function of the attached MPI, if it has one called `name`.
pub fn extension(name: &str) -> Option<*mut c_void> {
    symbol(mpi().private_file.as_deref(), name)
}

/// Looks up a symbol of MPI. Global symbols take precedence, as they do for the program's own calls. They may be a
/// profiler's wrappers, or the program's copies of MPI's objects.
fn symbol(private_file: Option<&str>, name: &str) -> Option<*mut c_void> {
    address_of(name).or_else(|| address_in(private_file?, name))
}

/// Calls `PMPI_Initialized`, whose address is `mark`.
fn has_started(mark: *mut c_void) -> bool {
    let mut flag = 0;
    // SAFETY: the signature is the same in every MPI.
    unsafe { transmute::<*mut c_void, unsafe extern "C" fn(&mut c_int) -> c_int>(mark)(&mut flag) };
    flag != 0
}

/// Returns the file of a loaded MPI that has been initialized, even if its symbols are not global. An interpreter may
/// have loaded several MPIs, for different packages.
fn started_privately() -> Option<String> {
    loaded().iter().filter_map(|file| address_in(file, MARK)).find(|&mark| has_started(mark)).and_then(file_at)
}

impl Mpi {
    fn in_process() -> Result<Self, String> {
        let private_file = match is_loaded() {
            true => None,
            false => Some(started_privately().ok_or("the process has no MPI as a shared library")?),
        };
        let find = |name: &str| symbol(private_file.as_deref(), name);
        let file = find(MARK).and_then(file_at).unwrap_or_default();
        let symbols = |name: &str| find(name).ok_or_else(|| format!("{file} lacks {name}"));
        let family = family(find).ok_or_else(|| format!("{file} has neither Open MPI's interface nor MPICH's"))?;
        let from_fortran = (family == Family::OpenMpi).then(|| symbols("MPI_Comm_f2c")).transpose()?;
        // SAFETY: the library has the ABI of `family`, and stays loaded once a symbol has been looked up in it.
        unsafe {
            Ok(Self {
                family,
                functions: Functions::among(&symbols)?,
                constants: Constants::among(&symbols, family)?,
                from_fortran: from_fortran.map(|address| std::mem::transmute_copy(&address)),
                private_file,
            })
        }
    }
}

/// Identifies the ABI family by a symbol that the family's `mpi.h` refers to. Returns `None` for a library that is
/// built for the standard ABI of MPI 5, although it may still have such a symbol.
fn family(find: impl Fn(&str) -> Option<*mut c_void>) -> Option<Family> {
    let [mut major, mut minor] = [-1; 2];
    if let Some(version) = find("MPI_Abi_get_version") {
        // SAFETY: the MPI standard gives the function this signature.
        unsafe {
            transmute::<*mut c_void, unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int>(version)(
                &mut major, &mut minor,
            )
        };
    }
    let marks = [("ompi_mpi_comm_world", Family::OpenMpi), ("MPIR_Dup_fn", Family::Mpich)];
    marks.into_iter().find(|(mark, _)| major < 1 && find(mark).is_some()).map(|(_, family)| family)
}
