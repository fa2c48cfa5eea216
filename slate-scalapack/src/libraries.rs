//! The other libraries in the process: where ScaLAPACK, BLACS and ELPA are.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use slate_core::comm::abort;
use slate_core::loader::{address_in, file_at, loaded};

/// A function of one of them, under the first of some names that is found.
pub struct Symbol<F> {
    names: &'static [&'static str],
    function: OnceLock<Option<F>>,
}

impl<F: Copy> Symbol<F> {
    pub const fn new(names: &'static [&'static str]) -> Self {
        Self { names, function: OnceLock::new() }
    }

    /// The function. A static link leaves out those that we define.
    pub fn find(&self) -> Option<F> {
        *self.function.get_or_init(|| {
            let address = self.names.iter().find_map(|name| find(name))?;
            // SAFETY: `F` is the type of a pointer to the function of that name.
            Some(unsafe { std::mem::transmute_copy(&address) })
        })
    }

    /// The same, without which the job ends.
    pub fn require(&self) -> F {
        self.find().unwrap_or_else(|| {
            abort(&format!(
                "cannot find {}; link a static ScaLAPACK behind the flags of `pkg-config --libs slate-scalapack`",
                self.names[0]
            ))
        })
    }
}

/// A definition of `name` that is not ours. An interpreter loads its libraries privately, so that only a search
/// from within them finds it: from those that called us first, and then from any.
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

/// The files of the functions on the stack, nearest first.
fn callers() -> Vec<String> {
    let mut frames = [std::ptr::null_mut(); 32];
    // SAFETY: the array has that many entries.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    frames[..depth as usize].iter().filter_map(|&address| file_at(address)).collect()
}
