//! Finds the functions of ScaLAPACK, BLACS and ELPA in the other libraries of the process.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use slate_core::comm::abort;
use slate_core::loader::{address_in, file_at, loaded};

/// A function in another library. It is looked up on first use, under each of `names` in turn.
pub struct Symbol<F> {
    names: &'static [&'static str],
    function: OnceLock<Option<F>>,
}

impl<F: Copy> Symbol<F> {
    pub const fn new(names: &'static [&'static str]) -> Self {
        Self { names, function: OnceLock::new() }
    }

    /// Returns the function, or `None` if the process does not contain it. A static link omits the original of every
    /// routine that we define.
    pub fn find(&self) -> Option<F> {
        *self.function.get_or_init(|| {
            let address = self.names.iter().find_map(|name| find(name))?;
            // SAFETY: `F` is the type of a pointer to the function of that name.
            Some(unsafe { std::mem::transmute_copy(&address) })
        })
    }

    /// Returns the function, or aborts the job if the process does not contain it.
    pub fn require(&self) -> F {
        self.find().unwrap_or_else(|| {
            abort(&format!(
                "cannot find {}; link a static ScaLAPACK behind the flags of `pkg-config --libs slate-scalapack`",
                self.names[0]
            ))
        })
    }
}

/// Returns the address of a definition of `name` outside this library.
///
/// An interpreter loads its libraries with `RTLD_LOCAL`, so the global search misses them. In that case the libraries
/// on the call stack are searched, and then all loaded libraries.
fn find(name: &str) -> Option<*mut c_void> {
    let ours = file_at(find as *mut c_void);
    let is_theirs = |address: &*mut c_void| !address.is_null() && file_at(*address) != ours;
    let name_in_c = std::ffi::CString::new(name).ok()?;
    // SAFETY: the name is a C string.
    let global = [libc::RTLD_NEXT, libc::RTLD_DEFAULT].map(|scope| unsafe { libc::dlsym(scope, name_in_c.as_ptr()) });
    global
        .into_iter()
        .find(is_theirs)
        .or_else(|| callers().into_iter().chain(loaded()).filter_map(|file| address_in(&file, name)).find(is_theirs))
}

/// Returns the file that contains each function on the call stack, innermost first.
fn callers() -> Vec<String> {
    let mut frames = [std::ptr::null_mut(); 32];
    // SAFETY: `backtrace` writes at most `frames.len()` entries.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    frames[..depth as usize].iter().filter_map(|&address| file_at(address)).collect()
}
