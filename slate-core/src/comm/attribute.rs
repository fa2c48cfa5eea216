//! MPI attribute caching: values that are attached to a program's communicator, and dropped when it is freed.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::sync::OnceLock;

use super::Comm;
use super::abi::Handle;
use super::call::call;

/// An attribute key, under which each communicator can cache one value.
pub struct Attribute<V> {
    key: OnceLock<c_int>,
    values: PhantomData<fn() -> V>,
}

impl<V> Attribute<V> {
    /// Creates a key for which no communicator has a value yet. This does not call MPI.
    #[expect(clippy::new_without_default, reason = "keys are statics")]
    pub const fn new() -> Self {
        Self { key: OnceLock::new(), values: PhantomData }
    }

    /// Returns the value cached on `comm`. If there is none, `make` creates it.
    ///
    /// # Safety
    /// The communicator must not be freed while the result is in use. The value must be safe to use and drop on any
    /// thread that calls MPI.
    pub unsafe fn get_or_insert<'a>(&self, comm: &Comm, make: impl FnOnce() -> V) -> &'a V {
        let mut value = std::ptr::null_mut();
        let mut found = 0;
        // SAFETY: the callbacks have MPI's signatures. A value is a box, which `release` frees.
        unsafe {
            let key = *self.key.get_or_init(|| {
                let mut key = 0;
                call!(MPI_Comm_create_keyval(never_copy, release::<V>, &mut key, std::ptr::null_mut()));
                key
            });
            call!(MPI_Comm_get_attr(comm.raw, key, &mut value, &mut found));
            if found == 0 {
                value = Box::into_raw(Box::new(make())).cast();
                call!(MPI_Comm_set_attr(comm.raw, key, value));
            }
            &*value.cast()
        }
    }
}

unsafe extern "C" fn never_copy(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copy: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a flag to set.
    unsafe { *copy = 0 };
    0
}

unsafe extern "C" fn release<V>(_: Handle, _: c_int, value: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: `value` is the box that `get_or_insert` made, and MPI calls this function once for it.
    drop(unsafe { Box::from_raw(value.cast::<V>()) });
    0
}
