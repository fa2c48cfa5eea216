//! Symbol lookups and library loading, through the dynamic loader.

use std::error::Error;
use std::ffi::{CStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

/// The file of the loaded library or program that `address` lies in.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "the address is compared, not followed")]
pub fn file_at(address: *mut c_void) -> Option<String> {
    // SAFETY: `dladdr` takes any address, and on success gives a name that outlives this call.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned())
    }
}

/// Looks up `symbol` among the process's global symbols.
pub fn address_of(symbol: &str) -> Option<*mut c_void> {
    // SAFETY: the symbol is only looked up.
    unsafe { Library::this().get::<*mut c_void>(symbol) }.ok().map(|address| *address)
}

/// Returns the file that provides the global definition of `symbol`.
pub(crate) fn file_defining(symbol: &str) -> Option<String> {
    file_at(address_of(symbol)?)
}

/// Looks up `name` in the already loaded library `file` and in its dependencies. The library then stays loaded for
/// good.
pub fn address_in(file: &str, name: &str) -> Option<*mut c_void> {
    // SAFETY: nothing new is loaded, and the symbol is only looked up.
    unsafe {
        let library = ManuallyDrop::new(Library::open(Some(file), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?);
        library.get::<*mut c_void>(name).ok().map(|symbol| *symbol)
    }
}

/// The files of all loaded libraries.
pub fn loaded() -> Vec<String> {
    unsafe extern "C" fn visit(library: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description with a name, and `files` points to the vector below.
        unsafe {
            (*files.cast::<Vec<String>>()).push(CStr::from_ptr((*library).dlpi_name).to_string_lossy().into_owned())
        };
        0
    }
    let mut files: Vec<String> = Vec::new();
    // SAFETY: the vector outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut files).cast()) };
    files.retain(|file| !file.is_empty());
    files
}

/// Tries the `files` in order until one loads. That library stays loaded, and its symbols become global.
///
/// # Errors
/// The loader's message for the first file that exists, or else for the last file.
pub(crate) fn load_first(files: &[PathBuf]) -> Result<(), String> {
    let mut causes = Vec::new();
    for file in files {
        // SAFETY: these are libraries that a program would otherwise link.
        match unsafe { Library::open(Some(file), RTLD_LAZY | RTLD_GLOBAL) } {
            Ok(library) => {
                std::mem::forget(library);
                return Ok(());
            }
            Err(cause) => causes.push(cause.source().unwrap_or(&cause).to_string()),
        }
    }
    Err(causes.swap_remove(files.iter().position(|file| file.exists()).unwrap_or(files.len() - 1)))
}
