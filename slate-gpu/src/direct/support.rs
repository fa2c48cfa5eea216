//! Asks MPI whether it takes a GPU's addresses.

use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use mpi::ffi;
use mpi::raw::AsRaw;
use slate_core::comm::Comm;
use slate_core::loader::address_of;
use slate_core::settings::variable;

use crate::vendor::Vendor;

/// `address` is some of the GPU's memory. With `is_forced`, an MPI that cannot be asked is tried instead.
pub fn confirm(vendor: Vendor, is_forced: bool, comm: &Comm, address: *mut u8) -> Result<(), String> {
    let fix = format!(
        "for speed, use an MPI that is built and set up for {} (with Cray's, set MPICH_GPU_SUPPORT_ENABLED=1)",
        vendor.name()
    );
    match ask(vendor) {
        Some(true) => Ok(()),
        Some(false) => Err(format!("this MPI says that it does not take their addresses; {fix}")),
        None if !is_forced => {
            Err("this MPI cannot be asked whether it takes their addresses; if it does, set SLATE_GPU_AWARE_MPI=1"
                .into())
        }
        None if survives_reading(comm, address) => Ok(()),
        None => Err(format!("this MPI faults on their addresses; {fix}")),
    }
}

/// MPI's answer, if it has a way to be asked.
fn ask(vendor: Vendor) -> Option<bool> {
    let (names, code): (&[&str], c_int) = match vendor {
        Vendor::Cuda => (&["MPIX_Query_cuda_support"], 0),
        Vendor::Hip => (&["MPIX_Query_rocm_support", "MPIX_Query_hip_support"], 2),
    };
    // Cray's MPI needs both its setting and its transport library.
    if mpi::environment::library_version().is_ok_and(|version| version.contains("CRAY")) {
        let has_transport = std::fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.contains("libmpi_gtl_"));
        return Some(has_transport && variable("MPICH_GPU_SUPPORT_ENABLED").as_deref() == Some("1"));
    }
    // SAFETY: these are the extensions' signatures.
    unsafe {
        if let Some(query) = names.iter().find_map(|name| address_of(name)) {
            return Some(transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(query)() == 1);
        }
        let (query, mut answer) = (address_of("MPIX_GPU_query_support")?, 0);
        let status =
            transmute::<*mut c_void, unsafe extern "C" fn(c_int, &mut c_int) -> c_int>(query)(code, &mut answer);
        Some(status == 0 && answer == 1)
    }
}

/// Whether MPI can read a byte at `address`. It does so in a call that involves no other rank, on a stack of its
/// own, which a fault abandons.
fn survives_reading(comm: &Comm, address: *mut u8) -> bool {
    static CALLER: AtomicPtr<libc::ucontext_t> = AtomicPtr::new(null_mut());
    static ARGUMENTS: AtomicPtr<(*mut u8, ffi::MPI_Comm)> = AtomicPtr::new(null_mut());
    static SUCCEEDED: AtomicBool = AtomicBool::new(false);
    extern "C" fn read() {
        let (mut packed, mut position) = ([0u8; 64], 0);
        // SAFETY: the caller's arguments are live. A fault leads to `escape`.
        unsafe {
            let (address, comm) = *ARGUMENTS.load(SeqCst);
            let status = ffi::MPI_Pack(
                address.cast(),
                1,
                ffi::RSMPI_UINT8_T,
                packed.as_mut_ptr().cast(),
                64,
                &mut position,
                comm,
            );
            SUCCEEDED.store(status == 0, SeqCst);
        }
    }
    extern "C" fn escape(_: c_int) {
        // SAFETY: the caller is waiting in `swapcontext`. This restores its signal mask too.
        unsafe { libc::setcontext(CALLER.load(SeqCst)) };
    }

    let (mut stack, mut arguments) = (vec![0u8; 1 << 20], (address, comm.as_raw()));
    let [mut caller, mut trial] = [MaybeUninit::<libc::ucontext_t>::zeroed(); 2];
    CALLER.store(caller.as_mut_ptr(), SeqCst);
    ARGUMENTS.store(&raw mut arguments, SeqCst);
    SUCCEEDED.store(false, SeqCst);
    // SAFETY: the contexts and the stack stay where they are until control is back, and the handlers are restored.
    unsafe {
        let handler = libc::sigaction { sa_sigaction: escape as *const () as usize, ..std::mem::zeroed() };
        let earlier = [libc::SIGSEGV, libc::SIGBUS].map(|signal| {
            let mut earlier = std::mem::zeroed();
            libc::sigaction(signal, &handler, &mut earlier);
            (signal, earlier)
        });
        let trial = trial.assume_init_mut();
        libc::getcontext(trial);
        (trial.uc_stack.ss_sp, trial.uc_stack.ss_size, trial.uc_link) =
            (stack.as_mut_ptr().cast(), stack.len(), CALLER.load(SeqCst));
        libc::makecontext(trial, read, 0);
        libc::swapcontext(CALLER.load(SeqCst), trial);
        earlier.iter().for_each(|(signal, action)| _ = libc::sigaction(*signal, action, null_mut()));
    }
    SUCCEEDED.load(SeqCst)
}
