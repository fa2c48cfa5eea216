//! Questions to the dynamic loader.

use std::ffi::{CStr, c_void};

use libloading::os::unix::Library;

/// The file of the loaded library or program that `address` lies in.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "the address is compared, not followed")]
pub fn file_at(address: *mut c_void) -> Option<String> {
    // SAFETY: `dladdr` takes any address, and on success gives a name that outlives this call.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned())
    }
}

/// What `symbol` means for the whole process.
pub fn address_of(symbol: &str) -> Option<*mut c_void> {
    // SAFETY: the symbol is only looked up.
    unsafe { Library::this().get::<*mut c_void>(symbol) }.ok().map(|address| *address)
}

/// The file that defines `symbol` for the whole process.
pub(crate) fn file_defining(symbol: &str) -> Option<String> {
    file_at(address_of(symbol)?)
}
