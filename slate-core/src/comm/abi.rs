//! The two binary interfaces (ABIs) of MPI: Open MPI's, and that of the MPICH family (Cray MPICH, Intel MPI, MVAPICH).
//!
//! The functions have the same signatures in both ABIs, except for the handles. A handle is a pointer in Open MPI and
//! an `int` in MPICH. Either kind takes one register or one word of the stack, so one declaration serves both.

use std::ffi::{c_char, c_int, c_void};

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("an int must be the start of the word that holds it");

/// A handle to an MPI object. Initialize an output handle to zero, since MPICH writes only the low 32 bits.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(pub(super) usize);

/// A buffer large enough for the `MPI_Status` of either ABI.
pub(super) type Status = [u64; 4];

/// The size in bytes of a buffer that can hold any string that MPI returns.
pub(super) const LONGEST_TEXT: usize = 8192;

/// `MPI_UNEQUAL`, which `MPI_Comm_compare` returns for communicators whose members differ.
pub(super) const UNEQUAL: c_int = 3;

/// A family of MPI libraries that share one ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Open MPI, and the libraries derived from it.
    OpenMpi,
    /// MPICH, and the libraries that keep its ABI.
    Mpich,
}

impl Family {
    /// Returns the value of `MPI_IN_PLACE`.
    pub(super) fn in_place(self) -> *const c_void {
        std::ptr::without_provenance(if self == Self::OpenMpi { 1 } else { usize::MAX })
    }

    /// Returns the Fortran handle of `MPI_COMM_NULL`.
    pub fn null_communicator(self) -> c_int {
        if self == Self::OpenMpi { 2 } else { 0x0400_0000 }
    }

    /// Returns the Fortran handle of `MPI_COMM_SELF`.
    pub fn self_communicator(self) -> c_int {
        if self == Self::OpenMpi { 1 } else { 0x4400_0001 }
    }

    /// Returns the value of `MPI_COMM_TYPE_SHARED`.
    pub(super) fn shared_memory(self) -> c_int {
        (self == Self::Mpich).into()
    }
}

/// A symbol lookup. It returns the symbol's address, or a message saying that the symbol is missing.
pub(super) type Symbols<'a> = &'a dyn Fn(&str) -> Result<*mut c_void, String>;

pub(super) type CopyAttribute =
    unsafe extern "C" fn(Handle, c_int, *mut c_void, *mut c_void, *mut c_void, *mut c_int) -> c_int;
pub(super) type DeleteAttribute = unsafe extern "C" fn(Handle, c_int, *mut c_void, *mut c_void) -> c_int;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) -> $result:ty;)+) => {
        #[expect(non_snake_case, reason = "they are MPI's names")]
        pub(super) struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)+
        }

        impl Functions {
            /// Looks up every function by name.
            ///
            /// # Safety
            /// `symbols` must look in an MPI library of a known [`Family`], and that library must stay loaded.
            pub unsafe fn among(symbols: Symbols<'_>) -> Result<Self, String> {
                // SAFETY: passed on to the caller.
                Ok(unsafe { Self { $($name: std::mem::transmute_copy(&symbols(stringify!($name))?),)+ } })
            }

            #[cfg(feature = "rsmpi")]
            pub fn linked() -> Self {
                // SAFETY: the signatures differ only in the types of their handles.
                unsafe { Self { $($name: std::mem::transmute_copy(&(mpi::ffi::$name as *const c_void)),)+ } }
            }
        }
    };
}

functions! {
    MPI_Init_thread(*mut c_void, *mut c_void, c_int, *mut c_int) -> c_int;
    MPI_Initialized(*mut c_int) -> c_int;
    MPI_Finalize() -> c_int;
    MPI_Finalized(*mut c_int) -> c_int;
    MPI_Abort(Handle, c_int) -> c_int;
    MPI_Query_thread(*mut c_int) -> c_int;
    MPI_Is_thread_main(*mut c_int) -> c_int;
    MPI_Get_library_version(*mut c_char, *mut c_int) -> c_int;
    MPI_Get_processor_name(*mut c_char, *mut c_int) -> c_int;
    MPI_Error_string(c_int, *mut c_char, *mut c_int) -> c_int;
    MPI_Wtime() -> f64;

    MPI_Comm_rank(Handle, *mut c_int) -> c_int;
    MPI_Comm_size(Handle, *mut c_int) -> c_int;
    MPI_Comm_compare(Handle, Handle, *mut c_int) -> c_int;
    MPI_Comm_split(Handle, c_int, c_int, *mut Handle) -> c_int;
    MPI_Comm_split_type(Handle, c_int, c_int, Handle, *mut Handle) -> c_int;
    MPI_Comm_set_errhandler(Handle, Handle) -> c_int;
    MPI_Comm_free(*mut Handle) -> c_int;
    MPI_Comm_create_keyval(CopyAttribute, DeleteAttribute, *mut c_int, *mut c_void) -> c_int;
    MPI_Comm_get_attr(Handle, c_int, *mut *mut c_void, *mut c_int) -> c_int;
    MPI_Comm_set_attr(Handle, c_int, *mut c_void) -> c_int;

    MPI_Isend(*const c_void, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;
    MPI_Irecv(*mut c_void, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int;
    MPI_Ibcast(*mut c_void, c_int, Handle, c_int, Handle, *mut Handle) -> c_int;
    MPI_Iallreduce(*const c_void, *mut c_void, c_int, Handle, Handle, Handle, *mut Handle) -> c_int;
    MPI_Iallgatherv(*const c_void, c_int, Handle, *mut c_void, *const c_int, *const c_int, Handle, Handle, *mut Handle) -> c_int;
    MPI_Test(*mut Handle, *mut c_int, *mut Status) -> c_int;
}

/// Defines the predefined handles. Each row gives the object that the handle points to in Open MPI, the handle's value
/// in MPICH, and its name in the `mpi` crate.
macro_rules! constants {
    ($($name:ident: $open_mpi:ident, $mpich:literal, $linked:ident;)+) => {
        pub(super) struct Constants {
            $(pub $name: Handle,)+
        }

        impl Constants {
            pub fn among(symbols: Symbols<'_>, family: Family) -> Result<Self, String> {
                Ok(match family {
                    Family::OpenMpi => Self { $($name: Handle(symbols(stringify!($open_mpi))? as usize),)+ },
                    Family::Mpich => Self { $($name: Handle($mpich),)+ },
                })
            }

            #[cfg(feature = "rsmpi")]
            pub fn linked() -> Self {
                // SAFETY: these statics of the `mpi` crate are constants, which nothing writes.
                unsafe { Self { $($name: Handle::of(mpi::ffi::$linked),)+ } }
            }
        }
    };
}

constants! {
    world: ompi_mpi_comm_world, 0x4400_0000, RSMPI_COMM_WORLD;
    no_info: ompi_mpi_info_null, 0x1c00_0000, RSMPI_INFO_NULL;
    errors_return: ompi_mpi_errors_return, 0x5400_0001, RSMPI_ERRORS_RETURN;
    max: ompi_mpi_op_max, 0x5800_0001, RSMPI_MAX;
    min: ompi_mpi_op_min, 0x5800_0002, RSMPI_MIN;
    sum: ompi_mpi_op_sum, 0x5800_0003, RSMPI_SUM;
    u8: ompi_mpi_uint8_t, 0x4c00_013b, RSMPI_UINT8_T;
    u32: ompi_mpi_uint32_t, 0x4c00_043d, RSMPI_UINT32_T;
    u64: ompi_mpi_uint64_t, 0x4c00_083e, RSMPI_UINT64_T;
    i32: ompi_mpi_int32_t, 0x4c00_0439, RSMPI_INT32_T;
    i64: ompi_mpi_int64_t, 0x4c00_083a, RSMPI_INT64_T;
    f32: ompi_mpi_float, 0x4c00_040a, RSMPI_FLOAT;
    f64: ompi_mpi_double, 0x4c00_080b, RSMPI_DOUBLE;
}
