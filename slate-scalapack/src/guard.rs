//! Refuses, at load time, a process that has two MPI libraries.

use std::collections::BTreeSet;

use slate_core::loader::file_at;
use slate_core::settings::say;

use crate::libraries::{loaded, look_up};

/// Exits if the process has two MPI libraries. Ours would shadow the program's, and crash it.
pub extern "C" fn require_one_mpi() {
    let candidates =
        loaded().into_iter().filter(|file| file.rsplit('/').next().is_some_and(|name| name.contains("mpi")));
    let files: BTreeSet<String> =
        candidates.filter_map(|file| file_at(look_up(&file, "PMPI_Get_library_version")?)).collect();
    if files.len() > 1 {
        say(&format!(
            "fatal: this process has two MPI libraries, {}: libslate_scalapack_api.so was built for another MPI than \
             the program. Build it again for the program's: make MPICC=<that MPI's mpicc>",
            Vec::from_iter(files).join(" and ")
        ));
        // SAFETY: it only ends the process, without the exit handlers of libraries that have not started.
        unsafe { libc::_exit(1) };
    }
}

/// The one thing that happens at load time.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = require_one_mpi;
