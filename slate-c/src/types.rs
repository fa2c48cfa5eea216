//! The header's types and constants. `tests/declarations.rs` maps each type alias to a declaration in C and in Fortran.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::thread::ThreadId;

use slate::{Canceller, Context, Scalar};
use slate_core::process::Process;

/// The values of a matrix's `element` field, numbered in LAPACK's order s, d, c, z.
pub const SINGLE: c_int = 1;
pub const SINGLE_COMPLEX: c_int = 3;
pub const DOUBLE_COMPLEX: c_int = 4;

pub fn element_of<T: Scalar>() -> c_int {
    T::PRECISION as c_int + SINGLE
}

/// The values of a matrix's `memory` field, and of a context's target.
pub const HOST: c_int = 0;
pub const DEVICE: c_int = 1;

/// A flag in the `memory` field that marks a submatrix. Its array starts at the corner of its first block. Each of its
/// `sources` is then the block's owner, plus the number of owners times the submatrix's offset within the block.
pub const SUBMATRIX: c_int = 1 << 16;

/// Identifies a thread. The identifier includes the process, so the thread's copy in a forked child compares unequal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Thread(Process, ThreadId);

impl Thread {
    pub fn current() -> Self {
        Self(Process::current(), std::thread::current().id())
    }
}

/// The header's `slate_context`.
pub struct Session {
    pub ctx: Context,
    /// The only thread that may use the context, if the context has a GPU.
    pub thread: Option<Thread>,
    /// Whether MPI was running when the context was created.
    pub has_mpi: bool,
    /// `None` unless the context is cancellable.
    pub canceller: Option<Canceller>,
    /// Whether Ctrl-C cancels the next calls. Only Python sets it.
    pub is_interruptible: Cell<bool>,
}

/// The header's `slate_matrix`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor {
    pub data: *mut c_void,
    pub element: c_int,
    pub memory: c_int,
    pub shape: [c_int; 2],
    pub blocks: [c_int; 2],
    pub sources: [c_int; 2],
    pub lld: c_int,
}

/// The header's `slate_range`.
#[repr(C)]
pub struct Range {
    pub kind: u8,
    pub il: c_int,
    pub iu: c_int,
    pub vl: f64,
    pub vu: f64,
}

/// The header's `slate_options`. Zero means the default in every field.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Settings {
    pub threads: c_int,
    pub eig_stages: c_int,
    pub verify: c_int,
    pub gpu_aware_mpi: c_int,
    pub lookahead: c_int,
    pub cancellable: c_int,
}

pub type Status = c_int;
pub type Int = c_int;
pub type Letter = u8;
pub type Factor = slate::Complex<f64>;
pub type Handle<'a> = Option<&'a Session>;
pub type NewHandle<'a> = Option<&'a mut *mut Session>;
pub type OldHandle = Option<Box<Session>>;
pub type Matrix<'a> = Option<&'a Descriptor>;
pub type OptionalMatrix<'a> = Matrix<'a>;
pub type OptionalRange<'a> = Option<&'a Range>;
pub type OptionalCount<'a> = Option<&'a mut c_int>;
pub type Ints = *const c_int;
pub type NewInts = *mut c_int;
pub type OptionalNewInts = NewInts;
pub type NewDoubles = *mut f64;
pub type Real = f64;
pub type NewReal<'a> = Option<&'a mut f64>;
pub type Factors = *const Factor;
pub type NewFactors = *mut Factor;
pub type NewFactor<'a> = Option<&'a mut Factor>;
pub type GivenSettings<'a> = Option<&'a Settings>;
pub type Function = Option<extern "C" fn(f64, Opaque) -> Factor>;
pub type Opaque = *mut c_void;
pub type FileName = Text;
pub type Text = *const c_char;
pub type Singles = *mut f32;
pub type Doubles = *mut f64;
pub type SingleComplexes = *mut slate::Complex<f32>;
pub type DoubleComplexes = *mut slate::Complex<f64>;

/// Runs `$body` with `$t` as the element type of `$matrix`. If the matrix is NULL or its element type is invalid, `$t`
/// is `f64`, and the call fails when it wraps the matrix.
macro_rules! by_element {
    ($matrix:expr, |$t:ident| $body:expr) => {
        match $matrix.map(|matrix: &$crate::types::Descriptor| matrix.element) {
            Some($crate::types::SINGLE) => by_element!(@as $t = f32, $body),
            Some($crate::types::SINGLE_COMPLEX) => by_element!(@as $t = slate::Complex<f32>, $body),
            Some($crate::types::DOUBLE_COMPLEX) => by_element!(@as $t = slate::Complex<f64>, $body),
            _ => by_element!(@as $t = f64, $body),
        }
    };
    (@as $t:ident = $element:ty, $body:expr) => {{
        type $t = $element;
        $body
    }};
}
pub(crate) use by_element;
